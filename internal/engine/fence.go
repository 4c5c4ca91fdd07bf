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
	if fenced == "" {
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
	action, err := seen.scale(fenced, zeroes(noted))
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

// notedForLater returns the workloads that can be stopped without being forgotten. The instance notes the rest at its next turn.
func notedForLater(i rules.Instance, samples drift.Samples, refs []v1.WorkloadRef) []v1.WorkloadRef {
	if i.Invalid() {
		return refs
	}
	known := drift.Counts(slices.Concat(i.Unstarted, samples.Of(i.Other(i.FencedCluster)).Running()))
	return slices.DeleteFunc(slices.Clone(refs), func(ref v1.WorkloadRef) bool { return known[ref] == 0 })
}
