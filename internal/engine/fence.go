package engine

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// NextFence returns the next action toward zeroing a cluster that a forced move or a promotion left running.
func NextFence(state State, seen Observation) Action {
	fenced := state.Instance.FencedCluster
	if fenced == "" || state.restores(fenced) {
		return ReportFence{}
	}
	if seen.Samples == nil {
		return Sample{}
	}
	safe, unsafe := seen.Samples.Of(fenced).Zeroable()
	if !state.Instance.FenceActs(seen.Samples) || len(safe) == 0 {
		return ReportFence{}
	}
	noted := notedForLater(state.Instance, seen.Samples, safe)
	action, err := seen.scale(stops(fenced, noted)...)
	if action != nil {
		return action
	}
	if err != nil || len(noted) < len(safe) {
		return ReportFence{Refusal: err}
	}
	message := fmt.Sprintf("%s was running, and is scaled to zero", fenced)
	if len(unsafe) > 0 {
		message += fmt.Sprintf(" but for %s, which may still be writing", rules.List(unsafe))
	}
	return ReportFence{Done: message}
}

// restores reports whether a move is rolling back to a cluster. Its fence is about to be dropped, and must not undo that.
func (s State) restores(cluster v1.ClusterName) bool {
	return slices.ContainsFunc(s.Operations, func(op *v1.DisasterOperation) bool {
		return s.holds(op.UID) && op.Status.Began(v1.StepRollback) && op.Status.Outcome != v1.OutcomeBroken && op.Status.Move.From == cluster
	})
}

// notedForLater returns the workloads that can be stopped without being forgotten. The instance notes the rest at its next turn.
func notedForLater(i rules.Instance, samples drift.Samples, workloads []v1.Workload) []v1.Workload {
	if i.Invalid() {
		return workloads
	}
	known := samples.Of(i.Other(i.FencedCluster)).Started().Insert(drift.Refs(i.Unstarted)...)
	return slices.DeleteFunc(slices.Clone(workloads), func(w v1.Workload) bool { return !known.Has(w.WorkloadRef) })
}
