// Command generate writes the rights for every workload kind into the members' role, between its two markers.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"driftguard.io/driftguard/internal/workload"
)

const (
	path  = "config/member/roles.yaml"
	begin = "  # From internal/workload/kinds.go, by make generate.\n"
	end   = "  # End of the generated rules.\n"
	rule  = "  - apiGroups: [%q]\n    resources: [%s]\n    verbs: [%s]\n"
)

func main() {
	text, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	head, rest, _ := strings.Cut(string(text), begin)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		log.Fatalf("%s lacks the markers of the generated rules", path)
	}
	var rules string
	for _, kinds := range workload.ByGroup() {
		var read, patched []string
		for _, kind := range kinds {
			read, patched = append(read, kind.Resource.Resource), append(patched, kind.Patched())
		}
		group := kinds[0].Resource.Group
		rules += fmt.Sprintf(rule, group, strings.Join(read, ", "), "get, list, watch") + fmt.Sprintf(rule, group, strings.Join(patched, ", "), "patch")
	}
	if err := os.WriteFile(path, []byte(head+begin+rules+end+tail), 0o600); err != nil { //nolint:gosec // The path is fixed.
		log.Fatal(err)
	}
}
