package engine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// Rehearsal is what a move's Preflight comes to.
type Rehearsal struct {
	// State is Completed if the move would go ahead, and Running if Preflight would wait and try again.
	State   v1.Progress `json:"state"`
	Reason  v1.Reason   `json:"reason,omitempty"`
	Message string      `json:"message"`
	// Move is set if it would go ahead, and Start is then the part of Move.Raise that is at zero on the target.
	Move  *v1.Move      `json:"move,omitempty"`
	Start []v1.Workload `json:"start,omitempty"`
}

// Rehearse makes one attempt at the Preflight of a move that has not been asked for. Preflight only reads, so nothing changes.
func Rehearse(ctx context.Context, world World, instance rules.Instance, spec v1.DisasterOperationSpec) Rehearsal {
	op := &v1.DisasterOperation{Spec: spec, ObjectMeta: metav1.ObjectMeta{Namespace: instance.Namespace, CreationTimestamp: metav1.NewTime(world.Now())}}
	return play[Rehearsal](ctx, world, op, func(seen Observation) Action {
		t := &turn{State: State{Instance: instance, Exists: true}, op: op.DeepCopy(), seen: seen}
		t.start()
		r := t.attempt()
		if r.needs != nil {
			return r.needs
		}
		rehearsal := Rehearsal{State: r.state, Reason: r.reason, Message: r.message, Move: t.move()}
		if rehearsal.Move != nil {
			rehearsal.Start = toRaise(t.move(), t.target())
		}
		return rehearsal
	})
}

func (Rehearsal) isAction() {}
