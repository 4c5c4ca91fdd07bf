package intercept

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

func instance(lockedBy v1.Reason, key string, namespaces ...string) Instance {
	scope, _ := drift.NewScope(namespaces, &metav1.LabelSelector{MatchLabels: map[string]string{key: "x"}})
	return Instance{Scope: scope, Rules: rules.Instance{Record: v1.Record{PrimaryCluster: "east", SecondaryCluster: "west", LockedBy: lockedBy}}}
}

func keys(s Selection) []string {
	listed, _ := s.LabelKeys(1000)
	return listed
}

func TestANamespaceWithALockFailsClosedAsAWhole(t *testing.T) {
	g := NewWithT(t)
	p := For(Member{Name: "west", Instances: []Instance{instance(v1.ReasonRoleReversed, "a", "shared"), instance("", "b", "shared", "own")}})
	g.Expect(sets.List(p.Levels[Closed].Namespaces)).To(ConsistOf("shared"))
	g.Expect(sets.List(p.Levels[Open].Namespaces)).To(ConsistOf("own"))
	g.Expect(keys(p.Levels[Closed])).To(ConsistOf("a", "b", v1.LabelIgnore))
	g.Expect(keys(p.Levels[Open])).To(ConsistOf("b", v1.LabelIgnore))
}

func TestAScopeOfEveryNamespaceLeavesOutTheLockedAndTheUnguarded(t *testing.T) {
	g := NewWithT(t)
	p := For(Member{Name: "west", Unguarded: []string{"kube-system"}, Instances: []Instance{instance("", "all"), instance(v1.ReasonBothStandby, "a", "shop")}})
	g.Expect(sets.List(p.Levels[Open].Namespaces)).To(ConsistOf(metav1.NamespaceAll))
	g.Expect(p.Levels[Open].Except).To(ConsistOf("shop", "kube-system"))
	g.Expect(keys(p.Levels[Closed])).To(ContainElements("a", "all"))
}

func TestAPlanExpiresWithTheFirstOverride(t *testing.T) {
	early, late := instance("", "a", "one"), instance("", "a", "two")
	early.OverrideEnd, late.OverrideEnd = time.Unix(1, 0), time.Unix(2, 0)
	NewWithT(t).Expect(Member{Instances: []Instance{late, instance("", "a", "three"), early}}.Expires()).To(Equal(early.OverrideEnd))
}

func TestANamespaceGetsTheFirmestLevelOfItsInstances(t *testing.T) {
	steady, strict, reversed := instance("", "a", "steady", "both"), instance("", "a", "strict"), instance("", "b", "both")
	strict.Rules.Mode = v1.ModeStrict
	reversed.Rules.PrimaryCluster, reversed.Rules.SecondaryCluster = "west", "east"
	for cluster, want := range map[v1.ClusterName]string{"east": "[[steady strict] [both] [] []]", "west": "[[] [both steady] [strict] []]"} {
		var levels [][]string
		for _, s := range For(Member{Name: cluster, Instances: []Instance{steady, strict, reversed}}).Levels {
			levels = append(levels, sets.List(s.Namespaces))
		}
		NewWithT(t).Expect(fmt.Sprint(levels)).To(Equal(want))
	}
}
