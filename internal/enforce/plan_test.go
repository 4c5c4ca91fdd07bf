package enforce

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
)

func entry(t *testing.T, lockedBy v1.Reason, keys []string, namespaces ...string) *fleet.Entry {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for _, key := range keys {
		selector.MatchLabels[key] = "x"
	}
	scope, err := drift.NewScope(namespaces, selector)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return &fleet.Entry{Scope: scope, Instance: rules.Instance{Record: v1.Record{PrimaryCluster: "east", SecondaryCluster: "west", LockedBy: lockedBy}}}
}

func TestANamespaceWithALockFailsClosedAsAWhole(t *testing.T) {
	g := NewWithT(t)
	p := newPlan("west", []*fleet.Entry{entry(t, v1.ReasonRoleReversed, []string{"a"}, "shared"), entry(t, "", []string{"b"}, "shared", "own")}, time.Now())
	g.Expect(sets.List(p.closed.namespaces)).To(ConsistOf("shared"))
	g.Expect(sets.List(p.open.namespaces)).To(ConsistOf("own"))
	g.Expect(p.closed.relabels()).To(HavePrefix(`["a", "b", "driftguard.io/ignore"].exists(`))
	g.Expect(p.open.relabels()).To(HavePrefix(`["b", "driftguard.io/ignore"].exists(`))
}

func TestNoNumberOfInstancesOverflowsTheExpression(t *testing.T) {
	g := NewWithT(t)
	entries := []*fleet.Entry{entry(t, "", []string{"tier"}, "modest")}
	for n := range 1000 {
		var keys []string
		for k := range drift.MaxSelectorKeys {
			keys = append(keys, fmt.Sprintf("%s.example.com/key-%d-%d", strings.Repeat("a", 60), n, k))
		}
		entries = append(entries, entry(t, "", keys, fmt.Sprintf("%s-%d", strings.Repeat("n", 55), n)))
		if n != 100 && n != 999 {
			continue
		}
		expression := newPlan("west", entries, time.Now()).open.relabels()
		g.Expect(len(expression)).To(BeNumerically("<", 90_000))
		slices.Reverse(entries)
		g.Expect(newPlan("west", entries, time.Now()).open.relabels()).To(Equal(expression))
		if n == 100 {
			g.Expect(expression).To(And(ContainSubstring(`"tier"`), Not(ContainSubstring(`"modest"`))))
		}
	}
}
