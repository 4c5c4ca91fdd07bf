package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// These read the plan that Preflight froze in the operation's status.

func (t *turn) move() *v1.Move { return t.op.Status.Move }

// leaving is the sample of the cluster being left, and target that of the one being raised.
func (t *turn) leaving() drift.Sample { return t.seen.Samples.Of(t.move().From) }
func (t *turn) target() drift.Sample  { return t.seen.Samples.Of(t.move().To) }

// sampleOfPlan keeps the plan's workloads in sight, whatever becomes of their labels.
func (t *turn) sampleOfPlan(podsOn v1.ClusterName) Sample {
	move := t.move()
	var stopped []v1.WorkloadRef
	for _, owner := range toStop(move) {
		stopped = append(stopped, owner.WorkloadRef)
	}
	return Sample{Planned: map[v1.ClusterName][]v1.WorkloadRef{move.From: stopped, move.To: toRun(move)}, PodsOn: podsOn}
}

// ifPlanned returns the cluster if the operation has the step, and else none.
func (t *turn) ifPlanned(name v1.StepName, cluster v1.ClusterName) v1.ClusterName {
	if t.op.Status.Plans(name) {
		return cluster
	}
	return ""
}

// toStop returns what the move has to stop.
func toStop(move *v1.Move) []v1.PodOwner {
	if move.Found != nil && len(move.Found.Stop) > 0 {
		return move.Found.Stop
	}
	return withoutSelectors(move.Restore)
}

// toRun returns what the move has to leave running. An older release did not record which of them existed.
func toRun(move *v1.Move) []v1.WorkloadRef {
	if move.Found == nil {
		return nil
	}
	return slices.DeleteFunc(drift.Refs(move.Raise), sets.New(move.Found.Absent...).Has)
}

// toRaise returns those of the plan's workloads that are at zero on the target, with their counts.
func toRaise(move *v1.Move, target drift.Sample) []v1.Workload {
	return target.Starts(move.Raise)
}

func unplanned(move *v1.Move, workloads []v1.Workload) []v1.Workload {
	planned := drift.Counts(move.Raise)
	return slices.DeleteFunc(slices.Clone(workloads), func(w v1.Workload) bool { return planned[w.WorkloadRef] > 0 })
}

// planLatecomers adds what was started on the primary after Preflight. It waits until that is saved, so that none is stopped and forgotten.
func (t *turn) planLatecomers() result {
	move := t.move()
	late := unplanned(move, t.leaving().Running())
	if len(late) == 0 || move.From != t.Instance.PrimaryCluster {
		return passed
	}
	move.Raise, move.Restore = append(move.Raise, late...), append(move.Restore, late...)
	if move.Found != nil {
		move.Found.Absent = append(move.Found.Absent, missing(drift.Refs(late), t.target())...)
	}
	return waiting("adding %s to the plan", rules.List(drift.Refs(late)))
}

// checkTarget fails once a workload that was to run has been deleted.
func (t *turn) checkTarget() result {
	move, target := t.move(), t.target()
	if target.Err != nil {
		return retrying(target.Err)
	}
	if gone := missing(toRun(move), target); len(gone) > 0 {
		return failed(v1.ReasonWorkloadsGone, "%s no longer has %s", move.To, rules.List(gone))
	}
	if target.Empty() {
		return failed(v1.ReasonWorkloadsGone, "%s no longer has any workload in scope", move.To)
	}
	return passed
}

// missing includes what is in a namespace that is being deleted, where no pod can start.
func missing(refs []v1.WorkloadRef, sample drift.Sample) []v1.WorkloadRef {
	present := sets.New(drift.Refs(sample.Workloads)...)
	return slices.DeleteFunc(refs, func(ref v1.WorkloadRef) bool {
		uid, read := sample.Namespaces[ref.Namespace]
		return present.Has(ref) && (!read || uid != "")
	})
}

func withoutSelectors(workloads []v1.Workload) []v1.PodOwner {
	owners := make([]v1.PodOwner, len(workloads))
	for n, w := range workloads {
		owners[n].WorkloadRef = w.WorkloadRef
	}
	return owners
}
