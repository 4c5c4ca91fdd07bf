package plugin

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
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

// showMove lists what a rehearsed move stops and starts, and how old the data is that the last sync copied.
func (s *session) showMove(di *v1.DisasterInstance, spec v1.DisasterOperationSpec, r engine.Rehearsal) {
	if move := r.Move; move != nil {
		var rows []row
		add := func(c colour, action string, cluster v1.ClusterName, ref v1.WorkloadRef, change string) {
			rows = append(rows, row{c, []string{action, string(cluster), ref.String(), change}})
		}
		if !spec.SkipScaleDownSource {
			for _, w := range move.Restore {
				add(plain, "stop", move.From, w.WorkloadRef, change(w, "%d -> 0", "running -> stopped"))
			}
		}
		for _, w := range r.Start {
			add(plain, "start", move.To, w.WorkloadRef, change(w, "0 -> %d", "stopped -> running"))
		}
		counts := drift.Counts(move.Raise)
		for _, ref := range move.Found.Absent {
			add(red, "cannot start", move.To, ref, fmt.Sprintf("absent, wants %d", counts[ref]))
		}
		for _, ref := range move.Found.Idle {
			add(yellow, "leave stopped", move.To, ref, "0")
		}
		s.table("  ", []string{"ACTION", "CLUSTER", "WORKLOAD", "REPLICAS"}, rows)
		if len(move.Found.Absent) > 0 {
			s.say("Unless %s gets what it lacks before it is raised, the move ends as Partial.", move.To)
		}
	}
	s.say("%s", describeLastSync(di))
}

func change(w v1.Workload, counted, switched string) string {
	if w.Value != "" {
		return switched
	}
	return fmt.Sprintf(counted, w.Replicas)
}

func describeLastSync(di *v1.DisasterInstance) string {
	switch i := rules.Of(di); {
	case di.Status.LastSyncTime != nil:
		return fmt.Sprintf("The last sync from %s succeeded %s ago.", i.PrimaryCluster, age(*di.Status.LastSyncTime))
	case len(i.CronJobs(v1.OperationSyncOnce)) > 0:
		return fmt.Sprintf("No sync from %s is on record.", i.PrimaryCluster)
	default:
		return fmt.Sprintf("No CronJob syncs from %s, so the age of the data on %s is unknown.", i.PrimaryCluster, i.SecondaryCluster)
	}
}
