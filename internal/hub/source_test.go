package hub

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
)

var roles = v1.DisasterInstanceStatus{Record: v1.Record{PrimaryCluster: "east", SecondaryCluster: "west"}}

func TestASpecThatCannotBeGuardedCoversNothing(t *testing.T) {
	s := &Source{Hub: fleet.Hub{Namespace: "dr"}}
	for cause, spec := range map[string]v1.DisasterInstanceSpec{
		"holds dr,":                {Namespaces: []string{"shop", "dr"}},
		"holds kube-system,":       {Namespaces: []string{"kube-system"}},
		"labelSelector is invalid": {Namespaces: []string{"shop"}, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}},
	} {
		// An instance that has its roles needs no config.
		entry, err := s.Compile(t.Context(), &v1.DisasterInstance{Spec: spec, Status: roles}, nil)
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(entry.SpecError).To(MatchError(ContainSubstring(cause)))
		g.Expect(entry.Scope.Keys()).To(BeEmpty())
	}
}

func TestExplainEchoesTheManagersAnswer(t *testing.T) {
	di := &v1.DisasterInstance{Status: roles}
	di.Status.Remedies, di.Status.UnreadableClusters = []v1.Remedy{{Purpose: "p", Command: "c"}}, []v1.UnreadableCluster{{Name: "east"}}
	di.Status.Workloads = []v1.WorkloadStatus{{Secondary: new(int32(2))}}
	g, e := NewWithT(t), (&Source{}).Explain(t.Context(), di, nil)
	g.Expect(e.Remedies).To(Equal(di.Status.Remedies))
	g.Expect(e.Samples.Readable()).To(ConsistOf(v1.ClusterName("west")))
	g.Expect(e.Samples.Of("west").Running()).To(HaveLen(1))
}
