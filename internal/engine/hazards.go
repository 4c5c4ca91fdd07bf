package engine

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// hazard is one that bears on this move.
type hazard struct {
	workload.Hazard

	cluster v1.ClusterName
}

func (h hazard) String() string { return fmt.Sprintf("%s on %s %s", h.WorkloadRef, h.cluster, h.Why) }

func (t *turn) hazards(move *v1.Move) (found []hazard) {
	for _, h := range t.seen.Samples.Of(move.From).Hazards {
		if h.OnStop && t.op.Status.Plans(v1.StepScaleDown) {
			found = append(found, hazard{h, move.From})
		}
	}
	planned := drift.Counts(move.Raise)
	for _, h := range t.seen.Samples.Of(move.To).Hazards {
		if h.OnStart && planned[h.WorkloadRef] > 0 {
			found = append(found, hazard{h, move.To})
		}
	}
	return found
}

// checkHazards keeps a move from beginning an outage that it could not end. One that is told to go ahead only names them.
func (t *turn) checkHazards(move *v1.Move) result {
	found := slices.DeleteFunc(t.hazards(move), func(h hazard) bool { return h.Risk })
	if len(found) == 0 || t.op.Spec.Force || t.op.Spec.SkipPreflight {
		return passed
	}
	return failed(v1.ReasonPreflightFailed, "%s. To mend the first: %s", rules.List(found), found[0].Remedy(found[0].cluster))
}
