package engine

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
)

func TestNextIsAFunctionOfItsArguments(t *testing.T) {
	g, m := NewWithT(t), newModel(t, 0, map[string]int{})
	m.settle()
	m.submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, Force: true}, false)
	op := &m.operations[0]
	state, before := State{Instance: m.instance, Exists: true, Operations: []*v1.DisasterOperation{op}}, op.DeepCopy()

	g.Expect(Next(state, op, Observation{Began: m.now})).To(Equal(Sample{}))
	g.Expect(Next(state, op, Observation{Began: m.now, Samples: m.sample()})).To(Equal(Save{Status: v1.DisasterOperationStatus{State: v1.Pending}}))
	g.Expect(op).To(Equal(before))
}

func TestARollbackDoesNotStartBesideATargetThatMayBeRunning(t *testing.T) {
	m := newModel(t, 0, map[string]int{})
	m.settle()
	m.clusters["east"].replicas, m.clusters["west"].lost = [3]int32{}, true
	m.instance.ActiveOperation = &v1.ActiveOperation{UID: "op", ToCluster: "west"}
	op := &v1.DisasterOperation{ObjectMeta: metav1.ObjectMeta{UID: "op"}, Status: v1.DisasterOperationStatus{
		State: v1.Running, Reason: v1.ReasonCancelled, CurrentStep: v1.StepRollback,
		Steps: []v1.Step{{Name: v1.StepScaleUp, StartTime: &metav1.Time{}}, {Name: v1.StepRollback, State: v1.Running}},
		Move:  &v1.Move{From: "east", To: "west", Restore: []v1.Workload{{WorkloadRef: refs[0], Replicas: 1}}},
	}}
	action := Next(State{Instance: m.instance, Exists: true}, op, Observation{Samples: m.sample()})
	NewWithT(t).Expect(action).To(HaveField("Status.Outcome", v1.OutcomeBroken))
}

func TestAnOperationThatHasWaitedTooLongNeverStarts(t *testing.T) {
	for name, before := range map[string]func(*model){
		"unseen":  func(*model) {},
		"Pending": func(m *model) { m.runner(math.MaxInt) },
		"claimed": func(m *model) { m.runner(math.MaxInt); m.guard() },
	} {
		g, m := NewWithT(t), newModel(t, 0, map[string]int{})
		m.settle()
		g.Expect(m.submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, Force: true}, false)).To(BeTrue())
		before(m)
		m.tick(startWithin+time.Second, JobSucceeded)
		m.settle()
		g.Expect(m.last).To(And(HaveField("Reason", v1.ReasonTimedOut), HaveField("Steps", BeEmpty())), name)
		g.Expect(m.instance.FSMState).To(Equal(v1.StateProtected), name)
	}
}
