package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// maxSkew keeps one wrong time in a status from silencing every trigger.
const maxSkew = 5 * time.Minute

// scale passes once the counts are set, and tries again after a refusal.
func (t *turn) scale(scale Scale) result {
	action, err := t.seen.scale(scale)
	if action != nil {
		return need(action)
	}
	if err != nil {
		return retrying(err)
	}
	return passed
}

// stop zeroes the cluster being left, for a move that must leave nothing running there.
func (t *turn) stop() result {
	from, leaving := t.move().From, t.leaving()
	if leaving.Err != nil {
		return retrying(leaving.Err)
	}
	safe, unsafe := leaving.Zeroable()
	if len(unsafe) > 0 {
		return failed(v1.ReasonDeletesClaims, "%s", rules.WhyUnstoppable(from, unsafe))
	}
	if r := t.planLatecomers(); !r.passed() {
		return r
	}
	for _, action := range stops(from, safe) {
		if r := t.scale(action); !r.passed() {
			return r
		}
	}
	return done("%s is scaled to zero", from)
}

func (t *turn) scaleDown() result {
	if !t.op.Spec.Force {
		return t.stop()
	}
	move, leaving := t.move(), t.leaving()
	safe, unsafe := leaving.Zeroable()
	if !move.Fence && leaving.Err == nil {
		if r := t.planLatecomers(); !r.passed() {
			return r
		}
		action, err := t.seen.scale(stops(move.From, safe)...)
		if action != nil {
			return need(action)
		}
		if err == nil && len(unsafe) == 0 {
			return done("%s is scaled to zero", move.From)
		}
	}
	if r := t.recordFence(); !r.passed() {
		return r
	}
	if len(unsafe) > 0 {
		return done("%s is not zeroed, as that would delete its claims; the fence on %s stays until it stops", rules.List(unsafe), move.From)
	}
	return done("%s could not be stopped, and is to be fenced", move.From)
}

// recordFence waits for the fence to be on the instance, since it has to outlive the operation.
func (t *turn) recordFence() result {
	move := t.move()
	move.Fence = true
	if t.Instance.FencedCluster != move.From {
		return waiting("recording a fence on %s", move.From)
	}
	return passed
}

func (t *turn) waitStopped() result {
	move, leaving := t.move(), t.leaving()
	// Warn mode and overrides let somebody raise it again meanwhile.
	if r := t.stop(); !r.passed() {
		return r
	}
	pods := leaving.PodsOf(slices.Concat(toStop(move), leaving.PodOwners()))
	// These come first, as they can make more Jobs.
	if live := drift.Triggers(leaving.Unstopped); len(live) > 0 {
		return waiting("waiting for the owners of %s on %s to stop them. To stop the first by hand, run: %s",
			rules.List(drift.Refs(live)), move.From, t.Instance.Kinds.Named(live[0].Kind).Command(move.From, drift.Zeroes(live)[0]))
	}
	if jobs := slices.DeleteFunc(slices.Clone(pods), func(pod drift.Pod) bool { return !pod.Job }); len(jobs) > 0 {
		return waiting("waiting for %d Job(s) on %s to end: %s. To go on without the first, run: kubectl --context %[2]s -n %[4]s delete job %[5]s --cascade=foreground",
			len(jobs), move.From, rules.List(jobs), jobs[0].Namespace, jobs[0].Name)
	}
	// The status leaves out terminating pods, which still write.
	if len(pods) > 0 {
		return waiting("waiting for %d pod(s) on %s to stop: %s", len(pods), move.From, rules.List(pods))
	}
	// Until its controller has seen the zero, a workload may be about to get a pod.
	if unsettled := slices.Concat(leaving.Unsettled, drift.Refs(leaving.Unstopped)); len(unsettled) > 0 {
		return waiting("waiting for %d workload(s) on %s to stop: %s", len(unsettled), move.From, rules.List(withCauses(leaving, unsettled)))
	}
	if leaving.Live() {
		return waiting("%s was running again, and is scaled to zero", move.From)
	}
	return done("no pods of the workloads are left on %s", move.From)
}

func (t *turn) scaleUp() result {
	move := t.move()
	if r := t.keepStopped(); !r.passed() {
		return r
	}
	if r := t.checkTarget(); !r.passed() {
		return r
	}
	// The members get the hold and the fence before the target runs. If that fails, the move goes on and the hub alone has them for now.
	if !t.seen.Persisted {
		return need(Persist{t.seen.Samples.Readable()})
	}
	if r := t.scale(Scale{Cluster: move.To, Workloads: drift.Proper(toRaise(move, t.target()))}); !r.passed() {
		return r
	}
	return done("%s is scaled up", move.To)
}

// keepStopped zeroes or fences the cluster being left once more if need be, since a final sync or a restart can lie between its stop and now.
func (t *turn) keepStopped() result {
	switch to, leaving := t.move().To, t.leaving(); {
	case !t.Instance.SecondaryHasRun && to != t.Instance.PrimaryCluster:
		return waiting("recording that %s is about to run", to)
	case !t.op.Status.Plans(v1.StepScaleDown):
		return passed
	case leaving.Err == nil && t.op.Status.Plans(v1.StepWaitStopped):
		return t.waitStopped()
	case leaving.Err != nil || leaving.Live():
		return t.recordFence()
	}
	return passed
}

// swapRoles only waits: the instance reconciler swaps when it sees that this step has begun.
func (t *turn) swapRoles() result {
	if to := t.move().To; t.Instance.PrimaryCluster != to {
		return waiting("recording %s as the primary", to)
	}
	return done("%s is the primary", t.Instance.PrimaryCluster)
}

// startTriggers comes last, so that what they start finds the rest running.
func (t *turn) startTriggers() result {
	move := t.move()
	if r := t.checkTarget(); !r.passed() {
		return r
	}
	triggers := drift.Triggers(toRaise(move, t.target()))
	if !t.target().After(triggers).InService() {
		return failed(v1.ReasonWorkloadsGone, "nothing is running on %s any more", move.To)
	}
	if r := t.scale(Scale{Cluster: move.To, Workloads: triggers, MadeUntil: t.madeUntil()}); !r.passed() {
		return r
	}
	if len(triggers) > 0 {
		// The move is accounted for on a sample, which has to come after this write.
		return waiting("starting %s", rules.List(drift.Refs(triggers)))
	}
	if resting := t.target().Resting(); len(resting) > 0 {
		if t.seen.HandedOver == nil {
			return need(HandOver{move.To, resting, t.madeUntil()})
		}
		if err := t.seen.HandedOver.Err; err != nil {
			return retrying(err)
		}
	}
	return done("%d trigger(s) are live on %s", len(drift.Triggers(t.target().Running())), move.To)
}

// madeUntil is the time up to which the side that was left may have made its triggers' runs.
// If it was seen to stop, a run that fell due since then is the target's to make.
func (t *turn) madeUntil() time.Time {
	until, leaving := t.seen.Now, t.leaving()
	seenStopped := !t.move().Fence && leaving.Err == nil && !leaving.Live()
	for _, step := range t.op.Status.Steps {
		if step.Name == v1.StepScaleDown && seenStopped {
			until = step.CompletionTime.Time
		}
	}
	// That cluster's clock may be ahead of the hub's.
	if last := leaving.LastRun; last.After(until) && last.Sub(t.seen.Now) < maxSkew {
		return last
	}
	return until
}

// rollback gets one attempt. If that fails, a prompt repair serves better than more waiting.
func (t *turn) rollback() result {
	move, leaving, target := t.move(), t.leaving(), t.target()
	raised := t.op.Status.Began(v1.StepScaleUp)
	if raised && target.Err != nil {
		return failed(v1.ReasonOperationFailed, "no rollback, as %s cannot be read and may be running", move.To)
	}
	hasPods := raised && len(target.PodsOf(withoutSelectors(move.Raise))) > 0
	if !move.TargetWasActive && (target.Role() == drift.Active || hasPods) {
		return failed(v1.ReasonOperationFailed, "no rollback, as %s has been started meanwhile", move.To)
	}
	starts := leaving.Starts(move.Restore)
	action, err := t.seen.scale(Scale{Cluster: move.From, Workloads: drift.Proper(starts)}, Scale{Cluster: move.From, Workloads: drift.Triggers(starts)})
	if action != nil {
		return need(action)
	}
	if err := cmp.Or(leaving.Err, err); err != nil {
		return failed(v1.ReasonOperationFailed, "no rollback on %s: %.500s", move.From, err)
	}
	if gone := missing(drift.Refs(move.Restore), leaving); len(gone) > 0 {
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
	if len(target.Unready) > 0 {
		why += "; not ready there: " + rules.List(target.Unready)
	}
	return why
}
