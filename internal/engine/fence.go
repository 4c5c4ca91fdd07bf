package engine

import (
	"fmt"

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
	action, err := seen.scale(fenced, zeroes(safe))
	if action != nil {
		return action
	}
	if err != nil {
		return ReportFence{Refusal: err}
	}
	message := fmt.Sprintf("%s was running, and is scaled to zero", fenced)
	if len(unsafe) > 0 {
		message += fmt.Sprintf(" but for %s, which may still be writing", rules.List(unsafe))
	}
	return ReportFence{Done: message}
}
