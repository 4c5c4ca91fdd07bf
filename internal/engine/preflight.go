package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

const (
	// patience is how long Preflight reads a member again. One that has hung is known to be lost well before.
	patience = 30 * time.Second
	// maxPlanBytes leaves room below the 1.5 MiB that etcd allows an object.
	maxPlanBytes = 1 << 20
)

// preflight finds what would stop the operation while nothing has changed yet, and freezes a move's plan.
func (t *turn) preflight() result {
	instance, spec := t.Instance.Unclaimed(), t.op.Spec
	if d := rules.Operation(instance, spec, t.seen.Samples); d.Answer == rules.Reject {
		return failed(d.Reason, "%s", t.refusal(d))
	}
	if !spec.OperationType.IsMove() {
		return done("the instance is %s", instance.FSMState)
	}

	to := instance.Target(spec)
	move := &v1.Move{From: instance.Other(to), To: to}
	// What no option can skip comes first, so that advice to skip the rest leads somewhere.
	for _, part := range []func(*v1.Move) result{
		t.checkReadable, t.freeze, t.checkSomethingRuns, t.checkStoppable, t.checkUnpaused, checkSize, t.checkFinalSync, t.checkHazards, t.checkReadiness,
		t.awaitEnforced,
	} {
		if r := part(move); !r.passed() {
			return r
		}
	}

	target := t.seen.Samples.Of(to)
	note := fmt.Sprintf("%d workload(s) to raise on %s", len(toRaise(move, target)), to)
	if absent := move.Found.Absent; len(absent) > 0 {
		note += ", which lacks " + rules.List(absent)
	}
	if paused := pausedTargets(move, target); len(paused) > 0 {
		note += "; " + whyPaused(to, paused)
	}
	if found := t.hazards(move); len(found) > 0 {
		note += "; " + rules.List(found)
	}
	t.op.Status.Move = move
	return done("%s", note)
}

// awaitEnforced keeps anybody else from scaling once the move does. A rehearsal holds no claim to be enforced.
func (t *turn) awaitEnforced(*v1.Move) result {
	if !t.holds(t.op.UID) || t.seen.Enforced {
		return passed
	}
	return need(AwaitEnforced{Clusters: t.seen.Samples.Readable(), Running: true, Patience: enforceWithin})
}

// checkSomethingRuns keeps a move from stopping one side for nothing.
func (t *turn) checkSomethingRuns(move *v1.Move) result {
	target := t.seen.Samples.Of(move.To)
	if target.After(move.Raise).InService() {
		return passed
	}
	why := fmt.Sprintf("nothing would run on %s: none of its %d workload(s) has a known count above zero", move.To, len(drift.Proper(target.Workloads)))
	if _, known := t.seen.Samples.Remembered(); !known && target.Memory != nil {
		why += fmt.Sprintf(" (the remembered replicas cannot be read: %.500s)", target.Memory.Err)
	}
	if absent := move.Found.Absent; len(absent) > 0 {
		return failed(v1.ReasonNothingToRun, "%s, and it lacks %s. Create those there with replicas: 0, or set the counts by hand and repair toward %s, after: %s",
			why, rules.List(absent), move.To, rules.Remedy{Override: true}.Command(t.Instance))
	}
	return failed(v1.ReasonNothingToRun, "%s. Set the counts by hand, after: %s", why, rules.Remedy{Override: true}.Command(t.Instance))
}

// checkReadable advises force only for a member that is lost. One slow read is no reason to leave data behind.
func (t *turn) checkReadable(move *v1.Move) result {
	needed := []v1.ClusterName{move.To}
	if !t.op.Spec.Force && !t.op.Spec.SkipScaleDownSource {
		needed = append(needed, move.From)
	}
	for _, cluster := range needed {
		switch sample := t.seen.Samples.Of(cluster); {
		case sample.Err == nil:
		case sample.Transient && t.inStep() < patience:
			return waiting("reading %s again after: %.500s", cluster, sample.Err)
		case sample.Transient:
			return failed(v1.ReasonMemberUnreadable, "%s is connected, but cannot be read: %.500s. Once that is mended, run: %s",
				cluster, sample.Err, t.again(func(*v1.DisasterOperationSpec) {}))
		case cluster == move.To:
			return failed(v1.ReasonMemberUnreadable, "%s cannot be read: %.500s", cluster, sample.Err)
		default:
			return failed(v1.ReasonMemberUnreadable, "%s is lost, so it cannot be stopped. If the move is forced, %s. To do that, run: %s",
				cluster, rules.CostOfForce(cluster), t.again(func(spec *v1.DisasterOperationSpec) { spec.Force = true }))
		}
	}
	return passed
}

func (t *turn) checkStoppable(move *v1.Move) result {
	if _, unsafe := t.seen.Samples.Of(move.From).Zeroable(); len(unsafe) > 0 && t.op.Status.Plans(v1.StepScaleDown) && !t.op.Spec.Force {
		return failed(v1.ReasonPreflightFailed, "%s", rules.WhyUnstoppable(move.From, unsafe))
	}
	return passed
}

// checkUnpaused lets a forced move go on if it stops nothing, since some of the application is then better than none.
func (t *turn) checkUnpaused(move *v1.Move) result {
	stops := t.op.Status.Plans(v1.StepScaleDown) && len(move.Restore) > 0
	if paused := pausedTargets(move, t.seen.Samples.Of(move.To)); len(paused) > 0 && (stops || !t.op.Spec.Force) {
		return failed(v1.ReasonPreflightFailed, "%s", whyPaused(move.To, paused))
	}
	return passed
}

func pausedTargets(move *v1.Move, target drift.Sample) (paused []v1.WorkloadRef) {
	for _, w := range toRaise(move, target) {
		if slices.Contains(target.Paused, w.WorkloadRef) {
			paused = append(paused, w.WorkloadRef)
		}
	}
	return paused
}

func whyPaused(cluster v1.ClusterName, paused []v1.WorkloadRef) string {
	return fmt.Sprintf("%s is paused on %s, so it would start no pod, or those of an old template. Resume it with: %s",
		rules.List(paused), cluster, rules.UnpauseCommand(cluster, paused[0]))
}

func checkSize(move *v1.Move) result {
	if encoded, _ := json.Marshal(move); len(encoded) > maxPlanBytes {
		return failed(v1.ReasonPreflightFailed, "the plan to raise %d workloads takes %d KiB, and an operation holds at most %d KiB. Split the instance into smaller ones",
			len(move.Raise), len(encoded)>>10, maxPlanBytes>>10)
	}
	return passed
}

// checkFinalSync keeps a final sync that cannot run from costing an outage first.
func (t *turn) checkFinalSync(move *v1.Move) result {
	if !t.op.Status.Plans(v1.StepFinalSync) {
		return passed
	}
	without := t.again(func(spec *v1.DisasterOperationSpec) { spec.SkipFinalSync = true })
	switch d := rules.FinalSync(t.Instance, t.seen.Samples); {
	case d.Reason == v1.ReasonSecondaryStopping:
		return waiting("waiting, as %s", d.Why)
	case len(d.Remedies) > 0 && d.Remedies[0].Stop != nil:
		return failed(d.Reason, "the final sync cannot run: %s. %s", d.Why, rules.Advise(t.Instance, d.Remedies))
	case d.Answer == rules.Reject:
		return failed(d.Reason, "the final sync cannot run: %s. To go without it, run: %s", d.Why, without)
	case !t.seen.Samples.Of(move.From).InService():
		return failed(v1.ReasonSyncFailed, "%s is not seen running, so a final sync could copy its loss. To go without it, run: %s", move.From, without)
	}
	for _, job := range t.Instance.CronJobs(t.op.Spec.OperationType) {
		state, r := t.job(job.Name)
		if !r.passed() {
			return r
		}
		if state == JobUnknown {
			return failed(v1.ReasonSyncFailed, "the CronJob %s does not exist. To go without a final sync, run: %s", job.Name, without)
		}
	}
	return passed
}

func (t *turn) checkReadiness(_ *v1.Move) result {
	if t.op.Spec.OperationType != v1.OperationFailover || t.op.Spec.Force || t.op.Spec.SkipPreflight {
		return passed
	}
	if t.seen.Obstacles == nil {
		return need(CheckReadiness{FinalSync: t.op.Status.Plans(v1.StepFinalSync)})
	}
	if obstacles := t.seen.Obstacles.Value; len(obstacles) > 0 {
		return failed(v1.ReasonPreflightFailed, "%s. To go ahead all the same, run: %s",
			rules.List(obstacles), t.again(func(spec *v1.DisasterOperationSpec) { spec.SkipPreflight = true }))
	}
	return passed
}

// freeze fills in what the move stops and starts.
func (t *turn) freeze(move *v1.Move) result {
	samples := t.seen.Samples
	instance, leaving, target := t.Instance.Unclaimed().Observe(samples), samples.Of(move.From), samples.Of(move.To)
	move.Raise, move.Restore = instance.ToRun(t.op.Spec, samples), leaving.Running()
	move.TargetWasActive, move.Found = target.Role() == drift.Active, &v1.Found{Idle: idle(instance, move, samples)}
	if t.op.Status.Plans(v1.StepWaitStopped) {
		move.Found.Stop = leaving.PodOwners()
	}
	counts := drift.Counts(target.Workloads)
	for _, w := range move.Raise {
		if _, exists := counts[w.WorkloadRef]; !exists {
			move.Found.Absent = append(move.Found.Absent, w.WorkloadRef)
		}
	}
	return passed
}

// again returns the command for the same operation with one option changed.
func (t *turn) again(change func(*v1.DisasterOperationSpec)) string {
	spec := t.op.Spec
	change(&spec)
	return rules.Remedy{Operation: &spec}.Command(t.Instance)
}
