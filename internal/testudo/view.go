package testudo

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

const stateConfigError v1.State = "ConfigError"

// syncFailures are the reasons for which Testudo fails an instance with no operation involved, and recovers it after a good sync.
var syncFailures = []v1.Reason{
	"DataSyncFailed", "ResourceSyncFailed", "BackupFailed", "BuildRestoreSpecFailed", "RestoreFailed", "DependencyFailed", "StorageUnavailable",
}

// View returns one of Testudo's instances in the shape of ours. It exists only in memory.
func View(object *unstructured.Unstructured) (*v1.DisasterInstance, error) {
	t, err := decode[instance](object)
	return t.view(), err
}

func (t *instance) view() *v1.DisasterInstance {
	return &v1.DisasterInstance{
		ObjectMeta: t.ObjectMeta,
		Spec:       v1.DisasterInstanceSpec{Config: t.Spec.Config, Namespaces: t.Spec.Namespaces, LabelSelector: t.Spec.LabelSelector, Mode: v1.ModeEnforce},
		Status:     v1.DisasterInstanceStatus{AvailableOperations: t.Status.AvailableOperations, Conditions: t.Status.Conditions, Record: t.record(t.Status.Standing)},
	}
}

func (t *instance) record(standing v1.Standing) v1.Record {
	r := v1.Record{
		Standing: standing, PrimaryCluster: t.Status.PrimaryCluster, SecondaryCluster: t.Status.SecondaryCluster,
		BaseCluster: t.Status.PrimaryCluster, Paused: standing.FSMState == v1.StatePaused, LockedBy: t.reportedLock(),
	}
	// Testudo has no base: it is whichever side makes the state come out as Testudo has it.
	if standing.FSMState == v1.StateActive {
		r.BaseCluster = t.Status.SecondaryCluster
	}
	return r
}

// reportedLock returns the drift that Testudo itself has seen.
func (t *instance) reportedLock() v1.Reason {
	verdict := meta.FindStatusCondition(t.Status.Conditions, v1.ConditionRoleDrift)
	// In a state that Testudo does not poll, its condition is left over, and nothing would clear it.
	switch {
	case !t.failedByDrift() && (!t.polled() || verdict == nil || verdict.Status != metav1.ConditionTrue):
		return ""
	case verdict != nil && v1.Reason(verdict.Reason) == v1.ReasonBothStandby:
		return v1.ReasonBothStandby
	default:
		// Without a reason, the lock that admits least is the safe one.
		return v1.ReasonRoleReversed
	}
}

func (t *instance) polled() bool {
	return t.Status.FSMState == v1.StateProtected || t.Status.FSMState == v1.StateActive
}

func (t *instance) failedByDrift() bool {
	return t.Status.FSMState == v1.StateFailed && t.Status.Reason == v1.ReasonRoleDriftDetected
}

func (t *instance) failedBySync() bool {
	return t.Status.FSMState == v1.StateFailed && slices.Contains(syncFailures, t.Status.Reason)
}

// broken reports whether Testudo has given up in the middle of an operation. It then expects people to scale by hand.
func (t *instance) broken() bool {
	return t.Status.FSMState == v1.StateFailed && !t.failedByDrift() && !t.failedBySync() && t.Status.LastStableFSMState == ""
}

// recoversTo returns the state that Testudo gives the instance when a drift or a sync error ends.
func (t *instance) recoversTo(config v1.DisasterConfigSpec) v1.State {
	if t.Status.PrimaryCluster == config.TargetCluster {
		return v1.StateActive
	}
	return v1.StateProtected
}

// standing looks past an error that has changed no role. Testudo keeps the earlier state only for a ConfigError.
func (t *instance) standing(config v1.DisasterConfigSpec) v1.Standing {
	inError := t.Status.FSMState == stateConfigError || t.Status.FSMState == v1.StateFailed && !t.failedByDrift()
	switch {
	case inError && t.Status.LastStableFSMState != "":
		return v1.Standing{FSMState: t.Status.LastStableFSMState}
	case t.failedBySync():
		return v1.Standing{FSMState: t.recoversTo(config)}
	default:
		return t.Status.Standing
	}
}

// surroundings is what bears on an instance besides its own object.
type surroundings struct {
	config v1.DisasterConfigSpec
	// flying are its operations that have not ended.
	flying []*Operation
	// lock is the drift that this replica has seen.
	lock        v1.Reason
	overrideEnd time.Time
}

// rules reads the instance for the rules.
func (t *instance) rules(around surroundings) rules.Instance {
	i := rules.Instance{Record: t.record(t.standing(around.config)), Namespace: t.Namespace, Name: t.Name, Mode: v1.ModeEnforce}
	i.Pinned = i.Locked()
	i.LockedBy = cmp.Or(around.lock, i.LockedBy)

	var moving *Operation
	var leftBehind bool
	for _, op := range around.flying {
		switch {
		case op.Spec.OperationType.IsSync() && op.Spec.GroupName != "":
			// A group's comes before its child, which it would make again.
			i.Waiting = slices.Insert(i.Waiting, 0, op.Name)
		case op.Spec.OperationType.IsSync():
			i.Waiting = append(i.Waiting, op.Name)
		case !op.moves(t):
		case op.ofGroup() && i.Locked() && !around.overrideEnd.After(op.CreationTimestamp.Time):
			// It was admitted only so that its group can go on, and must not get past the lock.
			leftBehind = true
		case moving == nil || moving.Spec.GroupName != "":
			moving = op
		}
	}

	switch {
	case moving != nil:
		i.Standing = v1.Standing{FSMState: v1.StateFailingOver}
		i.ActiveOperation = &v1.ActiveOperation{Name: moving.Name, UID: moving.UID, Type: moving.Spec.OperationType}
	case i.Locked() && (t.broken() || leftBehind && i.Moving()):
		i.Standing = v1.Standing{FSMState: v1.StateFailed, Reason: v1.ReasonRoleDriftDetected}
	case i.Moving():
		// Its operation has ended or is gone, and the state alone keeps hands off.
	case !i.Steady() && !t.failedByDrift():
		// Testudo is setting the instance up, or has given up on it, and the roles say nothing yet.
		i.LockedBy = ""
		i.Standing = v1.Standing{
			FSMState: v1.StatePending, Reason: v1.ReasonNotAvailable,
			Message: fmt.Sprintf("Testudo has it in the state %s, where drift is not judged", cmp.Or(t.Status.FSMState, v1.StatePending)),
		}
	}
	return i
}
