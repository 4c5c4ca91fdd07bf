package operation

import (
	"context"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/rehearsal"
)

// planTimeout is short, because a real move waits for its plan to be shown.
const planTimeout = 5 * time.Second

// Rehearse answers a question about a move. It only reads, so any replica can, beside any pass.
func (r *Runner) Rehearse(ctx context.Context, entry *fleet.Entry, question rehearsal.Question, spec v1.DisasterOperationSpec) rehearsal.Answer {
	if question == rehearsal.Readiness {
		return rehearsal.Answer{Report: r.Gatherer.Run(ctx, entry.Instance, entry.Scope)}
	}
	_, world := r.newPass(entry.Key(), entry, true)
	if question == rehearsal.Plan {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, planTimeout)
		defer cancel()
		world.gatherer = nil
	}
	result := engine.Rehearse(ctx, world, entry.Instance, spec)
	if ctx.Err() != nil {
		// What was cut short may have passed for a lost member, or for a check with no finding.
		result = engine.Rehearsal{State: v1.Running, Message: "the members could not be read in the time that a dry run has"}
	}
	return rehearsal.Answer{Rehearsal: result}
}
