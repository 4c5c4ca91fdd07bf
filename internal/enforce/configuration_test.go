package enforce

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
)

func instance(t *testing.T, lockedBy v1.Reason, namespace string, keys ...string) intercept.Instance {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for _, key := range keys {
		selector.MatchLabels[key] = "x"
	}
	scope, err := drift.NewScope([]string{namespace}, selector)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return intercept.Instance{Scope: scope, Rules: rules.Instance{Record: v1.Record{PrimaryCluster: "east", SecondaryCluster: "west", LockedBy: lockedBy}}}
}

func TestHowAPlanIsWritten(t *testing.T) {
	pool := member.NewPool(t.Context(), v1.DefaultNamespace)
	pool.Set([]member.Endpoint{{Name: "west", Fault: member.Faultf(v1.ReasonUnreachable, "lost")}})
	healthy, locked := instance(t, "", "blog"), instance(t, v1.ReasonRoleReversed, "shop")
	strict := instance(t, "", "bank")
	strict.Rules.Mode = v1.ModeStrict
	revisions := map[string]bool{}
	for want, m := range map[string]intercept.Member{
		"probe:Fail":                                              {},
		"workloads:Ignore probe:Fail":                             {Instances: []intercept.Instance{healthy}},
		"workloads:Ignore locked:Fail probe:Fail":                 {Instances: []intercept.Instance{healthy, locked}},
		"workloads:Ignore locked:Fail operator:Ignore probe:Fail": {Instances: []intercept.Instance{healthy, locked}, Operator: "other"},
		"primary-workloads:Ignore probe:Fail":                     {Name: "east", Instances: []intercept.Instance{healthy, strict}},
		"secondary-workloads:Ignore waking:Fail probe:Fail":       {Name: "west", Instances: []intercept.Instance{strict}},
	} {
		hooks, revision := (&Enforcer{URL: "https://hub"}).webhooks(pool.Get("west"), intercept.For(m), nil)
		var entries []string
		for _, hook := range hooks {
			name, _, _ := strings.Cut(hook.Name, ".")
			entries = append(entries, name+":"+string(*hook.FailurePolicy))
		}
		NewWithT(t).Expect(strings.Join(entries, " ")).To(Equal(want))
		revisions[revision] = true
	}
	NewWithT(t).Expect(revisions).To(HaveLen(6))
}

func TestNoNumberOfInstancesOverflowsTheExpression(t *testing.T) {
	g := NewWithT(t)
	instances := []intercept.Instance{instance(t, "", "modest", "tier")}
	for n := range 1000 {
		var keys []string
		for k := range drift.MaxSelectorKeys {
			keys = append(keys, fmt.Sprintf("%s.example.com/key-%d-%d", strings.Repeat("a", 60), n, k))
		}
		instances = append(instances, instance(t, "", fmt.Sprintf("%s-%d", strings.Repeat("n", 55), n), keys...))
		if n != 100 && n != 999 {
			continue
		}
		expression := relabels(intercept.For(intercept.Member{Instances: instances}).Levels[intercept.Open])
		g.Expect(len(expression)).To(BeNumerically("<", 90_000))
		slices.Reverse(instances)
		g.Expect(relabels(intercept.For(intercept.Member{Instances: instances}).Levels[intercept.Open])).To(Equal(expression))
		if n == 100 {
			g.Expect(expression).To(And(ContainSubstring(`"tier"`), Not(ContainSubstring(`"modest"`))))
		}
	}
}
