package engine

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// startWithin keeps a request from acting long after it was wanted, as when no manager was leading.
const startWithin = 5 * time.Minute

// enforceWithin bounds the wait for the members to enforce a move. A member that cannot must not block a failover.
const enforceWithin = 5 * time.Second

const whyStale = "it did not start within 5 min of its creation, or within its timeout; send it again if it is still wanted"

// turn is one call of Next. op is a copy, whose changes count only if the turn ends in Save.
type turn struct {
	State

	op   *v1.DisasterOperation
	seen Observation
}

// next is an operation's life: the first row that applies wins.
func (t *turn) next() Action {
	op, status := t.op, &t.op.Status
	switch stopper := t.stopper(); {
	case op.Restored():
		return t.finish(v1.ReasonRestored, "this is a record from a backup, and does not run again")
	case !t.Exists:
		return t.finish(v1.ReasonInstanceNotFound, fmt.Sprintf("%s does not exist", t.Instance))
	case t.holds(op.UID) && status.Outcome == "":
		return t.step()
	case t.holds(op.UID):
		return t.wait()
	case status.Outcome != "" && !t.seen.Persisted:
		return Persist{t.unfenced()}
	case status.Outcome != "" && t.movesRoles() && !t.seen.Enforced:
		// Whoever sees the end may scale at once, or lose the hub.
		return AwaitEnforced{Clusters: t.unfenced(), Patience: enforceWithin}
	case status.Outcome != "":
		// The instance has taken the outcome in, so the next operation will find it free.
		return t.finish(status.Reason, status.Message)
	case status.State == v1.Running && isCancel(op) && t.hasStopped():
		return t.finish("", fmt.Sprintf("the operation has stopped, and the instance is %s", t.Instance.FSMState))
	case status.State == v1.Running && isCancel(op):
		return t.wait()
	case status.State == v1.Running:
		return t.finish(v1.ReasonOrphaned, "the instance no longer names this operation, as after a restore of the hub")
	case stopper != nil:
		return t.finish(v1.ReasonCancelled, fmt.Sprintf("stopped by the cancel %s before it began", stopper.Name))
	case t.stale():
		return t.finish(v1.ReasonTimedOut, whyStale)
	default:
		return t.admit()
	}
}

// unfenced leaves out a cluster that may hang without being known to be lost yet.
func (t *turn) unfenced() []v1.ClusterName {
	return slices.DeleteFunc(t.Instance.Clusters(), func(c v1.ClusterName) bool { return c == t.Instance.FencedCluster })
}

// movesRoles reports whether the operation keeps everybody else from scaling while it runs.
func (t *turn) movesRoles() bool {
	return t.op.Spec.OperationType.IsMove() || t.op.Spec.OperationType == v1.OperationReprotect
}

// wait ends the turn, and the operation's part in this pass.
func (t *turn) wait() Action { return Save{Status: t.op.Status} }

// goOn ends the turn, and asks for another.
func (t *turn) goOn() Action { return Save{Status: t.op.Status, Again: true} }

// admit asks the rules again, since admission does not serialize. Pending asks the instance for its claim.
func (t *turn) admit() Action {
	op, instance, running := t.op, t.Instance, t.Instance.ActiveOperation
	if isCancel(op) {
		for _, other := range t.Operations {
			if instance.Awaits(other) && !op.CreationTimestamp.Before(&other.CreationTimestamp) {
				instance.Waiting, op.Status.Withdraws = append(instance.Waiting, other.Name), append(op.Status.Withdraws, other.UID)
			}
		}
	} else if t.seen.Samples == nil && (running == nil || rules.Preempts(op.Spec.OperationType, running.Type)) {
		return Sample{}
	}
	if d := rules.Operation(instance, op.Spec, t.seen.Samples); d.Answer == rules.Reject {
		return t.finish(d.Reason, t.refusal(d))
	}
	op.Status.State = v1.Pending
	if running != nil {
		op.Status.Stops, op.Status.Message = running.UID, fmt.Sprintf("stopping the %s %s", running.Type, running.Name)
	}
	if isCancel(op) {
		t.start()
	}
	return t.wait()
}

func (t *turn) refusal(d rules.Decision) string {
	return d.Refusal(fmt.Sprintf("%s of %s", t.op.Spec.OperationType, t.Instance.Name), rules.Advise(t.Instance, d.Remedies))
}

// finish ends an operation. With no reason it has succeeded.
func (t *turn) finish(reason v1.Reason, message string) Action {
	state := v1.Completed
	if reason != "" {
		state = v1.Failed
	}
	t.endStep(state, message)
	t.skipRest()
	status := &t.op.Status
	status.State, status.Reason, status.Message, status.CompletionTime = state, reason, message, t.now()
	return t.wait()
}

func (t *turn) now() *metav1.Time { return new(metav1.NewTime(t.seen.Now)) }

// age counts from the creation, so that a request that an old snapshot of the hub brings back does not start.
// It stands still during a turn, which must not change its mind between an action and its result.
func (t *turn) age() time.Duration { return t.seen.Began.Sub(t.op.CreationTimestamp.Time) }

func (t *turn) expired() bool { return t.age() > time.Duration(t.op.Spec.TimeoutMinutes)*time.Minute }

func (t *turn) stale() bool { return t.expired() || t.age() > startWithin }

func (s State) holds(uid types.UID) bool {
	return s.Instance.ActiveOperation != nil && s.Instance.ActiveOperation.UID == uid
}

// stopper returns the operation that has asked this one to stop, or nil.
func (t *turn) stopper() *v1.DisasterOperation {
	for _, other := range t.Operations {
		if !other.Status.Finished() && (other.Status.Stops == t.op.UID || slices.Contains(other.Status.Withdraws, t.op.UID)) {
			return other
		}
	}
	return nil
}

// hasStopped reports whether the instance is free of all that this cancel applies to.
func (t *turn) hasStopped() bool {
	withdrawn := t.op.Status.Withdraws
	unfinished := func(op *v1.DisasterOperation) bool {
		return slices.Contains(withdrawn, op.UID) && !op.Status.Finished()
	}
	return !t.holds(t.op.Status.Stops) && !slices.ContainsFunc(withdrawn, t.holds) && !slices.ContainsFunc(t.Operations, unfinished)
}

func isCancel(op *v1.DisasterOperation) bool { return op.Spec.OperationType == v1.OperationCancel }
