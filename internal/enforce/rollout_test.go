package enforce

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAProbeProvesTheNewestWriteThatBothPoliciesHaveReached(t *testing.T) {
	var r rollout
	for _, pair := range []string{"a x", "b y", "a y", "c z"} {
		r.written = append(r.written, written{revisions: strings.Fields(pair)})
	}
	for answers, want := range map[string]int{"c z": 3, "c y": 2, "a y": 2, "b z": 1, "c x": 0, "c other": -1, "c": -1, "": -1} {
		NewWithT(t).Expect(r.loaded(strings.Fields(answers))).To(Equal(want), answers)
	}
}
