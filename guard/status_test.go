package guard

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/record"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
)

func side(counts ...int32) (sample drift.Sample) {
	for n, replicas := range counts {
		sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: v1.WorkloadRef{Name: fmt.Sprintf("w%03d", n)}, Replicas: replicas})
	}
	return sample
}

// after returns the instance as a reconcile with these samples would store it.
func after(di *v1.DisasterInstance, east, west drift.Sample) *v1.DisasterInstance {
	samples, next := drift.Samples{"east": east, "west": west}, di.DeepCopy()
	next.Namespace, next.Name = v1.DefaultNamespace, "shop"
	instance := rules.Of(next).Seed(v1.DisasterConfigSpec{SourceCluster: "east", TargetCluster: "west"})
	render(next, rules.Advance(instance, nil, samples), samples)
	return next
}

var protected = after(&v1.DisasterInstance{}, side(3), side(0))

func TestRemediesComeFromEveryWorkloadAndNotTheListedOnes(t *testing.T) {
	// The one that runs sorts last, behind 60 that are at zero on both sides.
	g, counts := NewWithT(t), make([]int32, 61)
	west := side(counts...)
	counts[60] = 3
	status := after(protected, side(counts...), west).Status
	g.Expect(status.Workloads).To(And(HaveLen(maxWorkloads), HaveEach(HaveField("Primary", HaveValue(BeZero())))))
	g.Expect(status.WorkloadsOmitted).To(BeEquivalentTo(11))
	g.Expect(status.Remedies).To(BeEmpty())
}

func TestALostPrimaryIsNamedWithItsRemedy(t *testing.T) {
	g, status := NewWithT(t), after(protected, drift.Sample{Err: errors.New("timeout")}, side(0)).Status
	g.Expect(status.UnreadableClusters).To(ConsistOf(HaveField("Name", v1.ClusterName("east"))))
	g.Expect(status.Remedies).To(HaveExactElements(
		HaveField("Command", "kubectl driftguard failover shop --force"), HaveField("Command", "kubectl describe membercluster east")))
	g.Expect(meta.IsStatusConditionTrue(status.Conditions, v1.ConditionReady)).To(BeFalse())
}

func TestOnlyOtherCountsCanWait(t *testing.T) {
	g := NewWithT(t)
	g.Expect(onlyCountsDiffer(protected.Status, after(protected, side(5), side(0)).Status)).To(BeTrue())
	g.Expect(onlyCountsDiffer(protected.Status, after(protected, side(0), side(0)).Status)).To(BeFalse())
}

func TestEachChangeIsAnnouncedOnce(t *testing.T) {
	events := record.NewFakeRecorder(10)
	r := &Reconciler{Events: events, Pool: member.NewPool(t.Context(), v1.DefaultNamespace)}
	di := protected
	for _, east := range []int32{0, 0, 3, 4} {
		next := after(di, side(east), side(0))
		r.announce(t.Context(), di, next)
		di = next
	}
	g := NewWithT(t)
	g.Expect(events.Events).To(Receive(HavePrefix("Warning RoleDriftDetected BothStandby")))
	g.Expect(events.Events).To(Receive(HavePrefix("Normal RoleDriftRecovered")))
	g.Expect(events.Events).NotTo(Receive())
}
