package operation

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/remember"
)

// toStop returns what the move has to stop, as Preflight found it.
func toStop(move *v1.Move) []v1.PodOwner {
	if move.Found != nil && len(move.Found.Stop) > 0 {
		return move.Found.Stop
	}
	return withoutSelectors(move.Restore)
}

func withoutSelectors(workloads []v1.Workload) []v1.PodOwner {
	found := make([]v1.PodOwner, len(workloads))
	for n, w := range workloads {
		found[n].WorkloadRef = w.WorkloadRef
	}
	return found
}

// targets returns what the move has to leave running. An older release did not record which of them existed.
func targets(move *v1.Move) []v1.WorkloadRef {
	if move.Found == nil {
		return nil
	}
	return slices.DeleteFunc(refsOf(move.Raise), sets.New(move.Found.Absent...).Has)
}

// focus keeps the planned workloads in sight, whatever becomes of their labels.
func focus(move *v1.Move, podsOn v1.ClusterName) remember.Focus {
	var stopped []v1.WorkloadRef
	for _, source := range toStop(move) {
		stopped = append(stopped, source.WorkloadRef)
	}
	return remember.Focus{Planned: map[v1.ClusterName][]v1.WorkloadRef{move.From: stopped, move.To: targets(move)}, PodsOn: podsOn}
}

// checkTargets fails once a workload that was to run has been deleted.
func checkTargets(move *v1.Move, target drift.Sample) result {
	if target.Err != nil {
		return retrying(target.Err)
	}
	if gone := missing(targets(move), target); len(gone) > 0 {
		return failed(v1.ReasonWorkloadsGone, "%s no longer has %s", move.To, rules.List(gone))
	}
	if len(target.Workloads) == 0 {
		return failed(v1.ReasonWorkloadsGone, "%s no longer has any workload in scope", move.To)
	}
	return done("")
}

// missing includes what is in a namespace that is being deleted, where no pod can start.
func missing(refs []v1.WorkloadRef, sample drift.Sample) []v1.WorkloadRef {
	present := sets.New(refsOf(sample.Workloads)...)
	return slices.DeleteFunc(refs, func(ref v1.WorkloadRef) bool {
		uid, read := sample.Namespaces[ref.Namespace]
		return present.Has(ref) && (!read || uid != "")
	})
}

func refsOf(workloads []v1.Workload) []v1.WorkloadRef {
	refs := make([]v1.WorkloadRef, len(workloads))
	for n, w := range workloads {
		refs[n] = w.WorkloadRef
	}
	return refs
}

func (p *pass) zero(ctx context.Context, cluster v1.ClusterName, refs []v1.WorkloadRef) error {
	zeroes := make([]v1.Workload, len(refs))
	for n, ref := range refs {
		zeroes[n].WorkloadRef = ref
	}
	return p.world.Scale(ctx, cluster, zeroes)
}

func (p *pass) raise(ctx context.Context, cluster v1.ClusterName, sample drift.Sample, counts []v1.Workload) error {
	if sample.Err != nil {
		return sample.Err
	}
	return p.world.Scale(ctx, cluster, sample.Raises(drift.Counts(counts)))
}

// stop zeroes the cluster being left, for a move that must leave nothing running there.
func (p *pass) stop(ctx context.Context, from v1.ClusterName, source drift.Sample) result {
	if source.Err != nil {
		return retrying(source.Err)
	}
	safe, unsafe := source.Zeroable()
	if len(unsafe) > 0 {
		return failed(v1.ReasonDeletesClaims, "%s", rules.WhyUnstoppable(from, unsafe))
	}
	if err := p.zero(ctx, from, safe); err != nil {
		return retrying(err)
	}
	return done("%s is scaled to zero", from)
}

func (p *pass) scaleDown(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	move := op.Status.Move
	source := samples.Of(move.From)
	if !op.Spec.Force {
		return p.stop(ctx, move.From, source)
	}
	safe, unsafe := source.Zeroable()
	if !move.Fence {
		err := source.Err
		if err == nil {
			err = p.zero(ctx, move.From, safe)
		}
		if err == nil && len(unsafe) == 0 {
			return done("%s is scaled to zero", move.From)
		}
	}
	if r := p.recordFence(move); r.state != v1.Completed {
		return r
	}
	if len(unsafe) > 0 {
		return done("%s is not zeroed, as that would delete its claims; the fence on %s stays until it stops", rules.List(unsafe), move.From)
	}
	return done("%s could not be stopped, and is to be fenced", move.From)
}

// recordFence waits for the fence to be on the instance, since it has to outlive the operation.
func (p *pass) recordFence(move *v1.Move) result {
	move.Fence = true
	if p.instance.FencedCluster != move.From {
		return waiting("recording a fence on %s", move.From)
	}
	return done("")
}

func (p *pass) waitStopped(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	move := op.Status.Move
	source := samples.Of(move.From)
	// Warn mode and overrides let somebody raise it again meanwhile.
	if r := p.stop(ctx, move.From, source); r.state != v1.Completed {
		return r
	}
	// The status leaves out terminating pods, which still write.
	if pods := source.PodsOf(slices.Concat(toStop(move), source.PodOwners())); len(pods) > 0 {
		return waiting("waiting for %d pod(s) on %s to stop: %s", len(pods), move.From, rules.List(pods))
	}
	// Until its controller has seen the zero, a workload may be about to get a pod.
	if len(source.Unsettled) > 0 {
		return waiting("waiting for %d workload(s) on %s to stop: %s", len(source.Unsettled), move.From, rules.List(source.Unsettled))
	}
	if source.Role() == drift.Active {
		return waiting("%s was running again, and is scaled to zero", move.From)
	}
	return done("no pods of the workloads are left on %s", move.From)
}

func (p *pass) scaleUp(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	move := op.Status.Move
	if r := p.checkStopped(ctx, op, samples); r.state != v1.Completed {
		return r
	}
	target := samples.Of(move.To)
	if r := checkTargets(move, target); r.state != v1.Completed {
		return r
	}
	// The hold and the fence must not depend on the hub once the target runs.
	p.world.Persist(ctx, samples.Readable())
	if err := p.raise(ctx, move.To, target, move.Raise); err != nil {
		return retrying(err)
	}
	return done("%s is scaled up", move.To)
}

// checkStopped looks at the cluster being left once more, since a final sync or a restart can lie between its stop and now.
func (p *pass) checkStopped(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	move := op.Status.Move
	switch source := samples.Of(move.From); {
	case !p.instance.SecondaryHasRun && move.To != p.instance.PrimaryCluster:
		return waiting("recording that %s is about to run", move.To)
	case !op.Status.Plans(v1.StepScaleDown):
		return done("")
	case source.Err == nil && op.Status.Plans(v1.StepWaitStopped):
		return p.waitStopped(ctx, op, samples)
	case source.Err != nil || source.Role() == drift.Active:
		return p.recordFence(move)
	}
	return done("")
}

// swapRoles only waits: the instance reconciler swaps when it sees that this step has begun.
func (p *pass) swapRoles(op *v1.DisasterOperation) result {
	if to := op.Status.Move.To; p.instance.PrimaryCluster != to {
		return waiting("recording %s as the primary", to)
	}
	return done("%s is the primary", p.instance.PrimaryCluster)
}

func (p *pass) waitReady(_ context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	move := op.Status.Move
	target := samples.Of(move.To)
	if r := checkTargets(move, target); r.state != v1.Completed {
		return r
	}
	if zeroed := target.Raises(drift.Counts(move.Raise)); len(zeroed) > 0 {
		return failed(v1.ReasonWorkloadsGone, "%s was to run on %s, but is at zero", rules.List(refsOf(zeroed)), move.To)
	}
	if target.Role() != drift.Active {
		return failed(v1.ReasonWorkloadsGone, "nothing is running on %s any more", move.To)
	}
	if len(target.Unready) > 0 {
		return waiting("waiting for %d workload(s) on %s to be ready: %s", len(target.Unready), move.To, rules.List(target.Unready))
	}
	return done("every workload on %s is ready", move.To)
}

// rollback gets one attempt. If that fails, a prompt repair serves better than more waiting.
func (p *pass) rollback(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	move := op.Status.Move
	target := samples.Of(move.To)
	hasPods := op.Status.Began(v1.StepScaleUp) && len(target.PodsOf(withoutSelectors(move.Raise))) > 0
	if !move.TargetWasActive && (target.Role() == drift.Active || hasPods) {
		return failed(v1.ReasonOperationFailed, "no rollback, as %s has been started meanwhile", move.To)
	}
	if err := p.raise(ctx, move.From, samples.Of(move.From), move.Restore); err != nil {
		return failed(v1.ReasonOperationFailed, "no rollback on %s: %.500s", move.From, err)
	}
	if gone := missing(refsOf(move.Restore), samples.Of(move.From)); len(gone) > 0 {
		return failed(v1.ReasonOperationFailed, "the rollback is incomplete, as %s no longer has %s", move.From, rules.List(gone))
	}
	return done("%s is back at its counts", move.From)
}

// whyNoRollback is for a failover that gives up when its target is running, or may be.
func whyNoRollback(move *v1.Move, target drift.Sample) string {
	if target.Err != nil {
		return fmt.Sprintf("there is no rollback, as %s cannot be read and may be running", move.To)
	}
	if target.Role() != drift.Active {
		return fmt.Sprintf("there is no rollback, as %s is the primary by now, though nothing runs there", move.To)
	}
	why := fmt.Sprintf("there is no rollback, as %s is running", move.To)
	if unready := slices.Concat(target.Unready, refsOf(target.Raises(drift.Counts(move.Raise)))); len(unready) > 0 {
		why += "; not ready there: " + rules.List(unready)
	}
	return why
}
