// Package docs holds the manual against the code.
package docs

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const module = "driftguard.io/driftguard/"

// undrawn are imported by too many, or too small, to be worth their arrows.
var undrawn = []string{"api/v1", "config/member", "scheme", "topic", "version"}

func imports(t *testing.T) map[string][]string {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/...", "./drift", "./guard/...", "./internal/...", "./webhook")
	list.Dir = "../.."
	out, err := list.Output()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	graph := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		var ours []string
		for _, path := range strings.Fields(line) {
			name, ok := strings.CutPrefix(path, module)
			if name = strings.TrimPrefix(name, "internal/"); ok && !slices.Contains(undrawn, name) {
				ours = append(ours, name)
			}
		}
		if len(ours) > 0 {
			graph[ours[0]] = ours[1:]
		}
	}
	return graph
}

func reaches(graph map[string][]string, from, to string) bool {
	return slices.ContainsFunc(graph[from], func(next string) bool { return next == to || reaches(graph, next, to) })
}

func TestTheDiagramHasEveryImportThatNoLongerPathImplies(t *testing.T) {
	graph := imports(t)
	var want, drawn []string
	for from, tos := range graph {
		for _, to := range tos {
			if !slices.ContainsFunc(tos, func(via string) bool { return reaches(graph, via, to) }) {
				want = append(want, fmt.Sprintf("%s --> %s", from, to))
			}
		}
	}
	page, err := os.ReadFile("../../docs/architecture.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, match := range regexp.MustCompile(`(?m)^ +(\S+) --> (.+)$`).FindAllStringSubmatch(string(page), -1) {
		for to := range strings.SplitSeq(match[2], " & ") {
			drawn = append(drawn, fmt.Sprintf("%s --> %s", match[1], to))
		}
	}
	NewWithT(t).Expect(drawn).To(ConsistOf(want))
}
