package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/remember"
)

// pass is one look at an instance.
type pass struct {
	world world
	// instance has only its name if it does not exist.
	instance rules.Instance
	exists   bool
	// operations are the unfinished ones, oldest first.
	operations []*v1.DisasterOperation
}

// run does all that can be done without waiting.
func (p *pass) run(ctx context.Context) error {
	// The schedule comes first, so that an operation is Completed only once its effect on sync shows.
	_, err := p.schedule(ctx)
	err = errors.Join(err, p.fence(ctx))
	// A cancel goes first, so that it finds what it is to stop still waiting.
	for _, cancels := range []bool{true, false} {
		for _, op := range p.operations {
			if isCancel(op) == cancels {
				err = errors.Join(err, p.drive(ctx, op))
			}
		}
	}
	return err
}

func (p *pass) drive(ctx context.Context, op *v1.DisasterOperation) error {
	for again := true; again && !op.Status.Finished(); {
		before := op.Status.DeepCopy()
		again = p.turn(ctx, op)
		if !equality.Semantic.DeepEqual(before, &op.Status) {
			if err := p.world.Save(ctx, op); err != nil {
				// What could not be saved has not happened, also for the rest of this pass.
				op.Status = *before
				return err
			}
		}
	}
	return nil
}

// turn moves an operation's status on by at most one step. It reports whether another turn can follow at once.
func (p *pass) turn(ctx context.Context, op *v1.DisasterOperation) bool {
	status := &op.Status
	switch {
	case op.Restored():
		p.finish(op, v1.ReasonRestored, "this is a record from a backup, and does not run again")
	case !p.exists:
		p.finish(op, v1.ReasonInstanceNotFound, fmt.Sprintf("%s does not exist", p.instance))
	case p.holds(op.UID):
		return status.Outcome == "" && p.step(ctx, op)
	case status.Outcome != "":
		// The instance has taken the outcome in, so the next operation will find it free.
		p.world.Persist(ctx, p.unfenced())
		p.finish(op, status.Reason, status.Message)
	case status.State == v1.Running && isCancel(op):
		if p.hasStopped(op) {
			p.finish(op, "", fmt.Sprintf("the operation has stopped, and the instance is %s", p.instance.FSMState))
		}
	case status.State == v1.Running:
		p.finish(op, v1.ReasonOrphaned, "the instance no longer names this operation, as after a restore of the hub")
	case p.stopper(op) != nil:
		p.finish(op, v1.ReasonCancelled, fmt.Sprintf("stopped by the cancel %s before it began", p.stopper(op).Name))
	case p.stale(op):
		p.finish(op, v1.ReasonTimedOut, whyStale)
	default:
		p.admit(ctx, op)
	}
	return false
}

// hasStopped reports whether the instance is free of all that a cancel applies to.
func (p *pass) hasStopped(cancel *v1.DisasterOperation) bool {
	unfinished := func(op *v1.DisasterOperation) bool {
		return slices.Contains(cancel.Status.Withdraws, op.UID) && !op.Status.Finished()
	}
	return !p.holds(cancel.Status.Stops) && !slices.ContainsFunc(cancel.Status.Withdraws, p.holds) && !slices.ContainsFunc(p.operations, unfinished)
}

func (p *pass) holds(uid types.UID) bool {
	return p.instance.ActiveOperation != nil && p.instance.ActiveOperation.UID == uid
}

// expired counts from the creation, so that a request that an old snapshot of the hub brings back does not start.
func (p *pass) expired(op *v1.DisasterOperation) bool {
	return p.world.Now().Sub(op.CreationTimestamp.Time) > time.Duration(op.Spec.TimeoutMinutes)*time.Minute
}

// startWithin keeps a request from acting long after it was wanted, as when no manager was leading.
const startWithin = 5 * time.Minute

const whyStale = "it did not start within 5 min of its creation, or within its timeout; send it again if it is still wanted"

func (p *pass) stale(op *v1.DisasterOperation) bool {
	return p.expired(op) || p.world.Now().Sub(op.CreationTimestamp.Time) > startWithin
}

// unfenced leaves out a cluster that a move could not stop, which may hang without being known to be lost yet.
func (p *pass) unfenced() []v1.ClusterName {
	return slices.DeleteFunc(p.instance.Clusters(), func(c v1.ClusterName) bool { return c == p.instance.FencedCluster })
}

// admit asks the rules again, since admission does not serialize. Pending asks the instance for its claim.
func (p *pass) admit(ctx context.Context, op *v1.DisasterOperation) {
	running, t := p.instance.ActiveOperation, op.Spec.OperationType
	instance := p.instance
	var samples drift.Samples
	if t == v1.OperationCancel {
		for _, other := range p.operations {
			if p.instance.Awaits(other) && !op.CreationTimestamp.Before(&other.CreationTimestamp) {
				instance.Waiting, op.Status.Withdraws = append(instance.Waiting, other.Name), append(op.Status.Withdraws, other.UID)
			}
		}
	} else if running == nil || rules.Preempts(t, running.Type) {
		samples = p.world.Sample(ctx, remember.Focus{})
	}
	if d := rules.Operation(instance, op.Spec, samples); d.Answer == rules.Reject {
		p.finish(op, d.Reason, p.refusal(op, d))
		return
	}
	op.Status.State = v1.Pending
	if running != nil {
		op.Status.Stops, op.Status.Message = running.UID, fmt.Sprintf("stopping the %s %s", running.Type, running.Name)
	}
	if t == v1.OperationCancel {
		p.start(op)
	}
}

func (p *pass) refusal(op *v1.DisasterOperation, d rules.Decision) string {
	return d.Refusal(fmt.Sprintf("%s of %s", op.Spec.OperationType, p.instance.Name), rules.Advise(p.instance, d.Remedies))
}

// finish ends an operation. With no reason it has succeeded.
func (p *pass) finish(op *v1.DisasterOperation, reason v1.Reason, message string) {
	state := v1.Completed
	if reason != "" {
		state = v1.Failed
	}
	p.endStep(op, state, message)
	skipRest(op)
	op.Status.State, op.Status.Reason, op.Status.Message, op.Status.CompletionTime = state, reason, message, p.now()
}

func (p *pass) now() *metav1.Time { return new(metav1.NewTime(p.world.Now())) }

// stopper returns the operation that has asked this one to stop, or nil.
func (p *pass) stopper(op *v1.DisasterOperation) *v1.DisasterOperation {
	at := slices.IndexFunc(p.operations, func(other *v1.DisasterOperation) bool {
		return !other.Status.Finished() && (other.Status.Stops == op.UID || slices.Contains(other.Status.Withdraws, op.UID))
	})
	if at < 0 {
		return nil
	}
	return p.operations[at]
}

func isCancel(op *v1.DisasterOperation) bool { return op.Spec.OperationType == v1.OperationCancel }
