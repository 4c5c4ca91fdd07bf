package plugin

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// showPlan says what an operation will do, and what that can cost.
func (s *session) showPlan(i rules.Instance, spec v1.DisasterOperationSpec) {
	t, to := spec.OperationType, i.Target(spec)
	from, steps := i.Other(to), rules.Plan(i, spec)
	does := map[v1.StepName]string{
		v1.StepPreflight:   "check on a live read that it can go ahead",
		v1.StepSuspendSync: "suspend sync, and stop its Jobs",
		v1.StepScaleDown:   fmt.Sprintf("scale %s to zero", from),
		v1.StepWaitStopped: fmt.Sprintf("wait until the pods on %s are gone", from),
		v1.StepFinalSync:   fmt.Sprintf("sync from %s to %s", from, to),
		v1.StepScaleUp:     fmt.Sprintf("raise the workloads on %s", to),
		v1.StepSwapRoles:   fmt.Sprintf("record %s as the primary", to),
		v1.StepWaitReady:   "wait until they are ready",
		v1.StepCancel:      "stop the operations that are waiting to start",
		v1.StepSync:        fmt.Sprintf("sync from %s to %s", to, from),
	}
	if spec.Force {
		does[v1.StepScaleDown] += ", or fence it if it does not answer"
	}
	if running := i.ActiveOperation; running != nil {
		does[v1.StepCancel] = fmt.Sprintf("stop the %s %s", running.Type, running.Name)
	}

	s.say("Plan: %s of %s, which is %s on %s", t, i.Name, i.FSMState, i.PrimaryCluster)
	for n, step := range steps {
		s.say("  %d. %s", n+1, does[step])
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
	case t.IsMove() && !slices.Contains(steps, v1.StepFinalSync):
		s.say("No sync runs first: whatever only %s holds does not move to %s.", from, to)
	}
	if t.IsMove() && (spec.Force || spec.SkipScaleDownSource) {
		s.say("%s may still be running when %s starts.", from, to)
	}
}
