package engine

import (
	"fmt"
	"slices"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// step makes one attempt for the operation that holds the instance, and moves on by at most one step.
func (t *turn) step() Action {
	status := &t.op.Status
	if status.State != v1.Running && t.stale() {
		status.Reason, status.Message, status.Outcome = v1.ReasonTimedOut, whyStale, v1.OutcomeUnchanged
		return t.wait()
	}
	if status.State != v1.Running {
		t.start()
		return t.goOn()
	}

	r := t.attempt()
	if r.needs != nil {
		return r.needs
	}
	if r.state == v1.Running {
		t.current().Message = r.message
		if !t.givingUp() {
			status.Message = r.message
		}
		return t.wait()
	}
	t.endStep(r.state, r.message)
	if r.state == v1.Failed {
		return t.giveUp(r)
	}
	return t.nextStep()
}

func (t *turn) attempt() result {
	status := &t.op.Status
	// Once an operation is giving up, the few steps that leave things tidy cannot be stopped.
	switch stopper, givingUp := t.stopper(), t.givingUp(); {
	case !givingUp && stopper != nil:
		return failed(v1.ReasonCancelled, "stopped by the %s %s", stopper.Spec.OperationType, stopper.Name)
	case !givingUp && t.expired():
		return failed(v1.ReasonTimedOut, "timed out after %d min in %s (%s)", t.op.Spec.TimeoutMinutes, status.CurrentStep, status.Message)
	}

	at := slices.IndexFunc(steps, func(s step) bool { return s.name == status.CurrentStep && s.attempt != nil })
	switch {
	case at < 0:
		return failed(v1.ReasonOrphaned, "this version of driftguard has no step %q", status.CurrentStep)
	case steps[at].looks != nil && t.seen.Samples == nil:
		return need(steps[at].looks(t))
	case t.Instance.Behind(t.seen.Samples):
		return waiting("waiting for the hub to take in a newer record from the members")
	default:
		return steps[at].attempt(t)
	}
}

func (t *turn) start() {
	status := &t.op.Status
	status.State, status.StartTime = v1.Running, t.now()
	for _, planned := range Plan(t.Instance, t.op.Spec) {
		status.Steps = append(status.Steps, v1.Step{Name: planned.Name, State: v1.Pending})
	}
	t.begin(&status.Steps[0])
}

func (t *turn) begin(step *v1.Step) {
	step.State, step.StartTime, t.op.Status.CurrentStep = v1.Running, t.now(), step.Name
}

// nextStep begins the first pending step, or sets the outcome if there is none.
func (t *turn) nextStep() Action {
	status := &t.op.Status
	if at := slices.IndexFunc(status.Steps, func(s v1.Step) bool { return s.State == v1.Pending }); at >= 0 {
		t.begin(&status.Steps[at])
		return t.goOn()
	}
	if status.Began(v1.StepRollback) {
		status.Outcome = v1.OutcomeUnchanged
		return t.wait()
	}
	moved := t.move() != nil
	if moved && t.seen.Samples == nil {
		return t.sampleOfPlan("")
	}
	if moved && t.leaving().Err == nil && t.seen.Leftovers == nil {
		return Survey{t.move().From}
	}
	status.Outcome = v1.OutcomeApplied
	if !t.givingUp() {
		status.Message = t.success()
	}
	if moved {
		t.account()
	}
	return t.wait()
}

func (t *turn) success() string {
	switch i, kind := t.Instance, t.op.Spec.OperationType; {
	case kind.IsMove() && i.FencedCluster != "":
		return fmt.Sprintf("%s is the primary; %s", i.PrimaryCluster, t.fenceNote())
	case kind.IsMove():
		return fmt.Sprintf("%s is the primary", i.PrimaryCluster)
	case kind.IsSync():
		return fmt.Sprintf("synced from %s to %s", i.PrimaryCluster, i.SecondaryCluster)
	case kind == v1.OperationPause:
		return "sync is paused"
	case i.OneWay():
		return fmt.Sprintf("%s is the primary, but %s", i.PrimaryCluster, i.WhyOneWay())
	default:
		return fmt.Sprintf("protected from %s to %s", i.PrimaryCluster, i.SecondaryCluster)
	}
}

// fenceNote repeats what ScaleDown could not stop.
func (t *turn) fenceNote() string {
	note := fmt.Sprintf("%s may still be writing", t.Instance.FencedCluster)
	for _, step := range t.op.Status.Steps {
		if step.Name == v1.StepScaleDown && t.op.Spec.Force && t.move().Fence {
			note += " (" + step.Message + ")"
		}
	}
	return note
}

// givingUp reports whether a step has failed, so that only those that tidy up are left.
func (t *turn) givingUp() bool { return t.op.Status.Reason != "" }

// giveUp decides what a failed step means for the operation.
func (t *turn) giveUp(r result) Action {
	status := &t.op.Status
	if t.givingUp() {
		status.Message, status.Outcome = r.message+", after: "+status.Message, v1.OutcomeBroken
		return t.wait()
	}
	status.Reason, status.Message = r.reason, r.message
	t.skipRest()

	raised := status.Began(v1.StepScaleUp)
	switch {
	case !raised && !status.Began(v1.StepScaleDown):
		status.Outcome = v1.OutcomeUnchanged
		return t.wait()
	case t.op.Spec.OperationType != v1.OperationFailover:
		status.Outcome = v1.OutcomeBroken
		return t.wait()
	case raised && t.seen.Samples == nil:
		return t.sampleOfPlan("")
	}

	target := t.seen.Samples.Of(t.move().To)
	seenStopped := target.Err == nil && target.Role() != drift.Active
	if !raised || (seenStopped && !status.Began(v1.StepSwapRoles)) {
		status.Steps = append(status.Steps, v1.Step{Name: v1.StepRollback, State: v1.Pending})
		return t.nextStep()
	}
	// The secondary may be the only survivor by now, so the roles swap all the same.
	status.Message += "; " + whyNoRollback(t.move(), target)
	if t.Instance.PrimaryCluster != t.move().To {
		at := slices.IndexFunc(status.Steps, func(s v1.Step) bool { return s.Name == v1.StepSwapRoles })
		status.Steps[at].State, status.Steps[at].CompletionTime = v1.Pending, nil
	}
	return t.nextStep()
}

// current returns the running step, or a stray one if there is none.
func (t *turn) current() *v1.Step {
	if at := slices.IndexFunc(t.op.Status.Steps, func(s v1.Step) bool { return s.State == v1.Running }); at >= 0 {
		return &t.op.Status.Steps[at]
	}
	return &v1.Step{}
}

// inStep returns how long the running step has taken.
func (t *turn) inStep() time.Duration { return t.seen.Now.Sub(t.current().StartTime.Time) }

func (t *turn) endStep(state v1.Progress, message string) {
	step := t.current()
	step.State, step.Message, step.CompletionTime = state, message, t.now()
	t.op.Status.CurrentStep = ""
}

func (t *turn) skipRest() {
	for n, step := range t.op.Status.Steps {
		if step.State == v1.Pending {
			t.op.Status.Steps[n].State = v1.Skipped
		}
	}
}
