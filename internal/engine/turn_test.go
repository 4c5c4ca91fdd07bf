package engine

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"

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
