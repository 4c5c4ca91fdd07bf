package readiness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// These cover what a sandbox cannot stage. The rest is planted on real API servers, in test/readiness.

func emptySnapshot() *snapshot {
	return &snapshot{primary: site{cluster: &cluster{name: "east"}}, standby: site{cluster: &cluster{name: "west"}}, hub: &cluster{name: hubName}}
}

func TestFailingEtcdIsAFailOnlyOnTheStandby(t *testing.T) {
	s := emptySnapshot()
	s.primary.readyz.value = "[+]ping ok\n[-]etcd failed: reason withheld"
	NewWithT(t).Expect(evaluate(s).With(v1.ResultWarn)).To(ConsistOf(HaveField("Object", "etcd of east")))
	s.standby.readyz = s.primary.readyz
	NewWithT(t).Expect(evaluate(s).With(v1.ResultFail)).To(ConsistOf(HaveField("Object", "etcd of west")))
}

func TestLikelyCausesComeInOrder(t *testing.T) {
	g, s, evidence := NewWithT(t), emptySnapshot(), "Apply failed with 1 conflict"
	full := corev1.ResourceList{"pods": resource.MustParse("5")}
	s.sync.Window, s.standby.latency = &metav1.Duration{Duration: 10 * time.Second}, 3*time.Second
	s.primary.operators.value = []workload.Workload{{Replicas: 1}}
	s.standby.quotas.value = []corev1.ResourceQuota{{Spec: corev1.ResourceQuotaSpec{Hard: full}, Status: corev1.ResourceQuotaStatus{Used: full}}}
	for _, step := range []struct {
		want string
		mend func()
	}{
		{"network latency", func() { s.standby.latency = time.Second }},
		{"configuration conflict", func() { evidence = "" }},
		{"operator that is down", func() { s.primary.operators.value = nil }},
		{"exhausted quota", func() { s.standby.quotas.value = nil }},
		{"no cause", func() {}},
	} {
		cause, _ := likelyCause(s, evidence)
		g.Expect(cause).To(ContainSubstring(step.want))
		step.mend()
	}
}
