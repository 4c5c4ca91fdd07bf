package plugin

import (
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/engine"
)

// showPlan says what an operation will do, and what that can cost.
func (s *session) showPlan(i rules.Instance, spec v1.DisasterOperationSpec) {
	t, to := spec.OperationType, i.Target(spec)
	from, steps := i.Other(to), engine.Plan(i, spec)
	s.say("Plan: %s of %s, which is %s on %s", t, i.Name, i.FSMState, i.PrimaryCluster)
	for n, step := range steps {
		s.say("  %d. %s", n+1, step.Does)
	}
	switch {
	case t == v1.OperationPause:
		s.say("  2. suspend sync, and stop its Jobs")
	case (t == v1.OperationResume || t == v1.OperationReprotect) && i.OneWay():
		s.say("  2. keep %s as the primary, with no data copied to %s", to, from)
	case t == v1.OperationResume || t == v1.OperationReprotect:
		s.say("  2. protect %s, with sync toward %s", to, from)
		if i.SyncHeld() {
			s.say("Sync will overwrite whatever only %s holds.", from)
		}
	case t.IsMove() && !slices.ContainsFunc(steps, func(step engine.PlannedStep) bool { return step.Name == v1.StepFinalSync }):
		s.say("No sync runs first: whatever only %s holds does not move to %s.", from, to)
	}
	if t.IsMove() && (spec.Force || spec.SkipScaleDownSource) {
		s.say("%s may still be running when %s starts.", from, to)
	}
}
