package testudo

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// View returns one of Testudo's instances in the shape of ours. It exists only in memory.
func View(object *unstructured.Unstructured) (*v1.DisasterInstance, error) {
	t, err := decode[instance](object)
	di := &v1.DisasterInstance{
		ObjectMeta: t.ObjectMeta,
		Spec:       v1.DisasterInstanceSpec{Config: t.Spec.Config, Namespaces: t.Spec.Namespaces, LabelSelector: t.Spec.LabelSelector, Mode: v1.ModeEnforce},
		Status: v1.DisasterInstanceStatus{
			AvailableOperations: t.Status.AvailableOperations, Conditions: t.Status.Conditions,
			Record: v1.Record{
				Standing: t.Status.Standing, PrimaryCluster: t.Status.PrimaryCluster, SecondaryCluster: t.Status.SecondaryCluster,
				BaseCluster: t.Status.PrimaryCluster, Paused: t.Status.FSMState == v1.StatePaused,
			},
		},
	}
	// Testudo has no base: it is whichever side makes the state come out as Testudo has it.
	if t.Status.FSMState == v1.StateActive {
		di.Status.BaseCluster = t.Status.SecondaryCluster
	}

	verdict := meta.FindStatusCondition(t.Status.Conditions, v1.ConditionRoleDrift)
	// In a state that Testudo does not poll, its condition is left over, and nothing would clear it.
	polled := t.Status.FSMState == v1.StateProtected || t.Status.FSMState == v1.StateActive
	if polled && verdict != nil && verdict.Status == metav1.ConditionTrue || t.Status.FSMState == v1.StateFailed && t.Status.Reason == v1.ReasonRoleDriftDetected {
		// Without a reason, the lock that admits least is the safe one.
		di.Status.LockedBy = v1.ReasonRoleReversed
		if verdict != nil && v1.Reason(verdict.Reason) == v1.ReasonBothStandby {
			di.Status.LockedBy = v1.ReasonBothStandby
		}
	}
	return di, err
}

// Rules reads a view, and its operations in flight, for the rules.
func Rules(di *v1.DisasterInstance, flying []*Operation) rules.Instance {
	at := slices.IndexFunc(flying, func(op *Operation) bool { return op.moves(di) })
	i := rules.Of(di)
	i.Pinned = i.Locked()
	switch {
	case at >= 0:
		moving := flying[at]
		i.Standing = v1.Standing{FSMState: v1.StateFailingOver}
		i.ActiveOperation = &v1.ActiveOperation{Name: moving.Name, UID: moving.UID, Type: moving.Spec.OperationType}
	case i.Moving():
		// Its operation has ended or is gone, and the state alone keeps hands off.
	case !i.Steady() && !i.Locked():
		// Testudo is setting the instance up, or has given up on it, and the roles say nothing yet.
		i.Standing = v1.Standing{
			FSMState: v1.StatePending, Reason: v1.ReasonNotAvailable,
			Message: fmt.Sprintf("Testudo has it in the state %s, where drift is not judged", cmp.Or(i.FSMState, v1.StatePending)),
		}
	}
	return i
}
