package operation

import (
	"context"
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/remember"
)

// result is what one attempt at a step came to.
type result struct {
	// state is Running if the step is to be tried again.
	state   v1.Progress
	reason  v1.Reason
	message string
}

func done(format string, args ...any) result {
	return result{state: v1.Completed, message: fmt.Sprintf(format, args...)}
}

func waiting(format string, args ...any) result {
	return result{state: v1.Running, message: fmt.Sprintf(format, args...)}
}

func failed(reason v1.Reason, format string, args ...any) result {
	return result{state: v1.Failed, reason: reason, message: fmt.Sprintf(format, args...)}
}

func retrying(err error) result { return waiting("retrying after: %.500s", err) }

// attempt runs the current step once. Each step that looks at the members gets one fresh sample.
func (p *pass) attempt(ctx context.Context, op *v1.DisasterOperation) result {
	sampled := func(focus remember.Focus, step func(context.Context, *v1.DisasterOperation, drift.Samples) result) result {
		samples := p.world.Sample(ctx, focus)
		if p.instance.Behind(samples) {
			return waiting("waiting for the hub to take in a newer record from the members")
		}
		return step(ctx, op, samples)
	}
	move := op.Status.Move
	switch op.Status.CurrentStep {
	case v1.StepPreflight:
		if op.Status.Plans(v1.StepFinalSync) {
			return sampled(remember.Focus{PodsOn: p.instance.SecondaryCluster}, p.preflight)
		}
		return sampled(remember.Focus{}, p.preflight)
	case v1.StepSuspendSync:
		return p.suspendSync(ctx, op)
	case v1.StepScaleDown:
		return sampled(focus(move, ""), p.scaleDown)
	case v1.StepWaitStopped:
		return sampled(focus(move, move.From), p.waitStopped)
	case v1.StepFinalSync:
		return sampled(focus(move, move.To), p.sync)
	case v1.StepScaleUp:
		if op.Status.Plans(v1.StepWaitStopped) {
			return sampled(focus(move, move.From), p.scaleUp)
		}
		return sampled(focus(move, ""), p.scaleUp)
	case v1.StepSwapRoles:
		return p.swapRoles(op)
	case v1.StepWaitReady:
		return sampled(focus(move, ""), p.waitReady)
	case v1.StepRollback:
		return sampled(focus(move, move.To), p.rollback)
	case v1.StepSync:
		return sampled(remember.Focus{PodsOn: p.instance.SecondaryCluster}, p.sync)
	default:
		return failed(v1.ReasonOrphaned, "this version of driftguard has no step %q", op.Status.CurrentStep)
	}
}

// step makes one attempt for the operation that holds the instance.
func (p *pass) step(ctx context.Context, op *v1.DisasterOperation) bool {
	status := &op.Status
	if status.State != v1.Running && p.stale(op) {
		status.Reason, status.Message, status.Outcome = v1.ReasonTimedOut, whyStale, v1.OutcomeUnchanged
		return false
	}
	if status.State != v1.Running {
		p.start(op)
		return true
	}

	var r result
	// Once an operation is giving up, the few steps that leave things tidy cannot be stopped.
	switch stopper, givingUp := p.stopper(op), status.Reason != ""; {
	case !givingUp && stopper != nil:
		r = failed(v1.ReasonCancelled, "stopped by the %s %s", stopper.Spec.OperationType, stopper.Name)
	case !givingUp && p.expired(op):
		r = failed(v1.ReasonTimedOut, "timed out after %d min in %s (%s)", op.Spec.TimeoutMinutes, status.CurrentStep, status.Message)
	default:
		r = p.attempt(ctx, op)
	}

	if r.state == v1.Running {
		if current(op).Message = r.message; status.Reason == "" {
			status.Message = r.message
		}
		return false
	}
	p.endStep(op, r.state, r.message)
	if r.state == v1.Failed {
		p.giveUp(ctx, op, r)
	}
	return status.Outcome == "" && p.nextStep(op)
}

func (p *pass) start(op *v1.DisasterOperation) {
	op.Status.State, op.Status.StartTime = v1.Running, p.now()
	for _, name := range rules.Plan(p.instance, op.Spec) {
		op.Status.Steps = append(op.Status.Steps, v1.Step{Name: name, State: v1.Pending})
	}
	p.nextStep(op)
}

// nextStep begins the first pending step, or sets the outcome if there is none.
func (p *pass) nextStep(op *v1.DisasterOperation) bool {
	status := &op.Status
	if at := slices.IndexFunc(status.Steps, func(s v1.Step) bool { return s.State == v1.Pending }); at >= 0 {
		status.Steps[at].State, status.Steps[at].StartTime, status.CurrentStep = v1.Running, p.now(), status.Steps[at].Name
		return true
	}
	status.Outcome = v1.OutcomeApplied
	if status.Began(v1.StepRollback) {
		status.Outcome = v1.OutcomeUnchanged
	}
	if status.Reason == "" {
		status.Message = p.success(op)
	}
	return false
}

func (p *pass) success(op *v1.DisasterOperation) string {
	switch t := op.Spec.OperationType; {
	case t.IsMove() && p.instance.FencedCluster != "":
		return fmt.Sprintf("%s is the primary; %s", p.instance.PrimaryCluster, fenceNote(op, p.instance.FencedCluster))
	case t.IsMove():
		return fmt.Sprintf("%s is the primary", p.instance.PrimaryCluster)
	case t.IsSync():
		return fmt.Sprintf("synced from %s to %s", p.instance.PrimaryCluster, p.instance.SecondaryCluster)
	case t == v1.OperationPause:
		return "sync is paused"
	case p.instance.OneWay():
		return fmt.Sprintf("%s is the primary, but %s", p.instance.PrimaryCluster, p.instance.WhyOneWay())
	default:
		return fmt.Sprintf("protected from %s to %s", p.instance.PrimaryCluster, p.instance.SecondaryCluster)
	}
}

// fenceNote repeats what ScaleDown could not stop.
func fenceNote(op *v1.DisasterOperation, fenced v1.ClusterName) string {
	note := fmt.Sprintf("%s may still be writing", fenced)
	for _, step := range op.Status.Steps {
		if step.Name == v1.StepScaleDown && op.Spec.Force && op.Status.Move.Fence {
			note += " (" + step.Message + ")"
		}
	}
	return note
}

// giveUp decides what a failed step means for the operation.
func (p *pass) giveUp(ctx context.Context, op *v1.DisasterOperation, r result) {
	status := &op.Status
	if status.Reason != "" {
		status.Message = r.message + ", after: " + status.Message
		status.Outcome = v1.OutcomeBroken
		return
	}
	status.Reason, status.Message = r.reason, r.message
	skipRest(op)

	raised := status.Began(v1.StepScaleUp)
	switch {
	case !raised && !status.Began(v1.StepScaleDown):
		status.Outcome = v1.OutcomeUnchanged
		return
	case op.Spec.OperationType != v1.OperationFailover:
		status.Outcome = v1.OutcomeBroken
		return
	}

	var target drift.Sample
	if raised {
		target = p.world.Sample(ctx, focus(status.Move, "")).Of(status.Move.To)
	}
	if !status.Began(v1.StepSwapRoles) && target.Err == nil && target.Role() != drift.Active {
		status.Steps = append(status.Steps, v1.Step{Name: v1.StepRollback, State: v1.Pending})
		return
	}
	// The secondary may be the only survivor by now, so the roles swap all the same.
	status.Message += "; " + whyNoRollback(status.Move, target)
	if p.instance.PrimaryCluster != status.Move.To {
		at := slices.IndexFunc(status.Steps, func(s v1.Step) bool { return s.Name == v1.StepSwapRoles })
		status.Steps[at].State, status.Steps[at].CompletionTime = v1.Pending, nil
	}
}

// current returns the running step, or a stray one if there is none.
func current(op *v1.DisasterOperation) *v1.Step {
	if at := slices.IndexFunc(op.Status.Steps, func(s v1.Step) bool { return s.State == v1.Running }); at >= 0 {
		return &op.Status.Steps[at]
	}
	return &v1.Step{}
}

func (p *pass) endStep(op *v1.DisasterOperation, state v1.Progress, message string) {
	step := current(op)
	step.State, step.Message, step.CompletionTime = state, message, p.now()
	op.Status.CurrentStep = ""
}

func skipRest(op *v1.DisasterOperation) {
	for n, step := range op.Status.Steps {
		if step.State == v1.Pending {
			op.Status.Steps[n].State = v1.Skipped
		}
	}
}
