package operation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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

// preflight finds what would stop the operation while nothing has changed yet, and fixes a move's counts.
func (p *pass) preflight(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	instance := p.instance.Unclaimed()
	if d := rules.Operation(instance, op.Spec, samples); d.Answer == rules.Reject {
		return failed(d.Reason, "%s", p.refusal(op, d))
	}
	if !op.Spec.OperationType.IsMove() {
		return done("the instance is %s", instance.FSMState)
	}

	to := instance.Target(op.Spec)
	move := &v1.Move{From: instance.Other(to), To: to}
	note := p.plan(ctx, op, move, samples)
	// What no option can skip comes first, so that advice to skip the rest leads somewhere.
	for _, check := range []func(context.Context, *v1.DisasterOperation, *v1.Move, drift.Samples) result{
		p.checkReadable, p.checkStoppable, p.checkUnpaused, p.checkSize, p.checkFinalSync, p.checkReadiness,
	} {
		if r := check(ctx, op, move, samples); r.state != v1.Completed {
			return r
		}
	}

	target := samples.Of(to)
	raises := len(target.Raises(drift.Counts(move.Raise)))
	if raises == 0 && !move.TargetWasActive {
		return failed(v1.ReasonNothingToRun, "nothing would run on %s: none of its %d workload(s) has a known count above zero%s. Set the counts by hand, after: %s",
			to, len(target.Workloads), note, rules.Remedy{Override: true}.Command(instance))
	}
	if paused := pausedTargets(move, target); len(paused) > 0 {
		note += "; " + whyPaused(to, paused)
	}
	op.Status.Move = move
	return done("%d workload(s) to raise on %s%s", raises, to, note)
}

// checkReadable advises force only for a member that is lost. One slow read is no reason to leave data behind.
func (p *pass) checkReadable(_ context.Context, op *v1.DisasterOperation, move *v1.Move, samples drift.Samples) result {
	needed := []v1.ClusterName{move.To}
	if !op.Spec.Force && !op.Spec.SkipScaleDownSource {
		needed = append(needed, move.From)
	}
	for _, cluster := range needed {
		switch sample := samples.Of(cluster); {
		case sample.Err == nil:
		case sample.Transient && p.world.Now().Sub(current(op).StartTime.Time) < patience:
			return waiting("reading %s again after: %.500s", cluster, sample.Err)
		case sample.Transient:
			return failed(v1.ReasonMemberUnreadable, "%s is connected, but cannot be read: %.500s. Once that is mended, run: %s",
				cluster, sample.Err, p.again(op, func(*v1.DisasterOperationSpec) {}))
		case cluster == move.To:
			return failed(v1.ReasonMemberUnreadable, "%s cannot be read: %.500s", cluster, sample.Err)
		default:
			return failed(v1.ReasonMemberUnreadable, "%s is lost, so it cannot be stopped. If the move is forced, %s. To do that, run: %s",
				cluster, rules.CostOfForce(cluster), p.again(op, func(spec *v1.DisasterOperationSpec) { spec.Force = true }))
		}
	}
	return done("")
}

func (p *pass) checkStoppable(_ context.Context, op *v1.DisasterOperation, move *v1.Move, samples drift.Samples) result {
	if _, unsafe := samples.Of(move.From).Zeroable(); len(unsafe) > 0 && op.Status.Plans(v1.StepScaleDown) && !op.Spec.Force {
		return failed(v1.ReasonPreflightFailed, "%s", rules.WhyUnstoppable(move.From, unsafe))
	}
	return done("")
}

// checkUnpaused lets a forced move go on if it stops nothing, since some of the application is then better than none.
func (p *pass) checkUnpaused(_ context.Context, op *v1.DisasterOperation, move *v1.Move, samples drift.Samples) result {
	stops := op.Status.Plans(v1.StepScaleDown) && len(move.Restore) > 0
	if paused := pausedTargets(move, samples.Of(move.To)); len(paused) > 0 && (stops || !op.Spec.Force) {
		return failed(v1.ReasonPreflightFailed, "%s", whyPaused(move.To, paused))
	}
	return done("")
}

func pausedTargets(move *v1.Move, target drift.Sample) (paused []v1.WorkloadRef) {
	for _, w := range target.Raises(drift.Counts(move.Raise)) {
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

func (p *pass) checkSize(_ context.Context, _ *v1.DisasterOperation, move *v1.Move, _ drift.Samples) result {
	if encoded, _ := json.Marshal(move); len(encoded) > maxPlanBytes {
		return failed(v1.ReasonPreflightFailed, "the plan to raise %d workloads takes %d KiB, and an operation holds at most %d KiB. Split the instance into smaller ones",
			len(move.Raise), len(encoded)>>10, maxPlanBytes>>10)
	}
	return done("")
}

// checkFinalSync keeps a final sync that cannot run from costing an outage first.
func (p *pass) checkFinalSync(ctx context.Context, op *v1.DisasterOperation, move *v1.Move, samples drift.Samples) result {
	if !op.Status.Plans(v1.StepFinalSync) {
		return done("")
	}
	without := p.again(op, func(spec *v1.DisasterOperationSpec) { spec.SkipFinalSync = true })
	switch d := rules.FinalSync(p.instance, samples); {
	case d.Reason == v1.ReasonSecondaryStopping:
		return waiting("waiting, as %s", d.Why)
	case d.Answer == rules.Reject:
		return failed(d.Reason, "the final sync cannot run: %s. To go without it, run: %s", d.Why, without)
	case samples.Of(move.From).Role() != drift.Active:
		return failed(v1.ReasonSyncFailed, "%s is not seen running, so a final sync could copy its loss. To go without it, run: %s", move.From, without)
	}
	for _, job := range p.instance.CronJobs(op.Spec.OperationType) {
		if state, err := p.world.Job(ctx, op, job.Name); err != nil {
			return retrying(err)
		} else if state == jobUnknown {
			return failed(v1.ReasonSyncFailed, "the CronJob %s does not exist. To go without a final sync, run: %s", job.Name, without)
		}
	}
	return done("")
}

func (p *pass) checkReadiness(ctx context.Context, op *v1.DisasterOperation, _ *v1.Move, _ drift.Samples) result {
	if op.Spec.OperationType != v1.OperationFailover || op.Spec.Force || op.Spec.SkipPreflight {
		return done("")
	}
	if obstacles := p.world.Obstacles(ctx); len(obstacles) > 0 {
		return failed(v1.ReasonPreflightFailed, "%s. To go ahead all the same, run: %s",
			rules.List(obstacles), p.again(op, func(spec *v1.DisasterOperationSpec) { spec.SkipPreflight = true }))
	}
	return done("")
}

// plan fills in what the move stops and starts. It returns a remark if some counts may be missing.
func (p *pass) plan(ctx context.Context, op *v1.DisasterOperation, move *v1.Move, samples drift.Samples) (note string) {
	source, target := samples.Of(move.From), samples.Of(move.To)
	wanted, note := p.wanted(ctx, op, move, samples)
	move.Restore, move.TargetWasActive, move.Found = source.Running(), target.Role() == drift.Active, &v1.Found{}
	if op.Status.Plans(v1.StepWaitStopped) {
		move.Found.Stop = source.PodOwners()
	}
	counts := drift.Counts(target.Workloads)
	for _, ref := range slices.SortedFunc(maps.Keys(wanted), drift.Compare) {
		move.Raise = append(move.Raise, v1.Workload{WorkloadRef: ref, Replicas: wanted[ref]})
		if _, exists := counts[ref]; !exists {
			move.Found.Absent = append(move.Found.Absent, ref)
		}
	}
	return note
}

// wanted takes the live counts of the cluster being left, unless it may have lost some.
func (p *pass) wanted(ctx context.Context, op *v1.DisasterOperation, move *v1.Move, samples drift.Samples) (counts map[v1.WorkloadRef]int32, note string) {
	source := samples.Of(move.From)
	counts = drift.Counts(source.Running())
	if op.Spec.OperationType != v1.OperationRepair && source.Role() != drift.Unknown && !p.instance.Observe(samples).PrimaryReplaced {
		return counts, ""
	}
	remembered, err := p.world.Remembered(ctx, samples.Readable())
	if err != nil {
		return counts, fmt.Sprintf(" (the remembered replicas cannot be read: %.500s)", err)
	}
	maps.Copy(counts, drift.Counts(remembered))
	return counts, ""
}

// again returns the command for the same operation with one option changed.
func (p *pass) again(op *v1.DisasterOperation, change func(*v1.DisasterOperationSpec)) string {
	spec := op.Spec
	change(&spec)
	return rules.Remedy{Operation: &spec}.Command(p.instance)
}
