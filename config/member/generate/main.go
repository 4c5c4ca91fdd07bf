// Command generate writes the rights for the built-in kinds into the members' roles, between their two markers.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"driftguard.io/driftguard/internal/workload"
)

const (
	begin = "  # From internal/workload, by make generate.\n"
	end   = "  # End of the generated rules.\n"
)

func main() {
	var guard, coverage []rbacv1.PolicyRule
	for _, kind := range workload.Defaults {
		guard = append(guard, kind.Rights(kind.Resource.Resource)...)
	}
	for _, kind := range workload.BuiltIn.Extra() {
		coverage = append(coverage, rbacv1.PolicyRule{APIGroups: []string{kind.Resource.Group}, Resources: []string{kind.Resource.Resource}, Verbs: []string{"list"}})
	}
	for path, rules := range map[string][]rbacv1.PolicyRule{"config/member/roles.yaml": guard, "config/member/readiness.yaml": coverage} {
		if err := write(path, rules); err != nil {
			log.Fatal(err)
		}
	}
}

func write(path string, rules []rbacv1.PolicyRule) error {
	text, err := os.ReadFile(path) //nolint:gosec // The paths are fixed.
	if err != nil {
		return err
	}
	head, rest, _ := strings.Cut(string(text), begin)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the markers of the generated rules", path)
	}
	var lines string
	for _, r := range rules {
		lines += fmt.Sprintf("  - {apiGroups: [%s], resources: [%s], verbs: [%s]}\n", r.APIGroups[0], strings.Join(r.Resources, ", "), strings.Join(r.Verbs, ", "))
	}
	return os.WriteFile(path, []byte(head+begin+lines+end+tail), 0o600) //nolint:gosec // The paths are fixed.
}
