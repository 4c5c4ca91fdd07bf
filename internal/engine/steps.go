package engine

import (
	"fmt"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// step is all that there is to know of one step. To add one, add a row to steps. Its attempt
// can stand in the row; the longer ones are in preflight.go, move.go and sync.go.
type step struct {
	name v1.StepName
	// planned says whether an operation has the step from the start. It is nil for one that is only added later.
	planned func(request) bool
	// does is the step's line in a plan that the user confirms.
	does func(request) string
	// looks says what to read of the members before each attempt. It is nil if the step needs no sample.
	looks func(*turn) Sample
	// attempt runs the step once. It must be safe to repeat.
	attempt func(*turn) result
}

// steps are in the order in which an operation runs them.
var steps = []step{{
	name:    v1.StepCancel,
	planned: func(r request) bool { return r.OperationType == v1.OperationCancel },
	does:    describeCancel,
}, {
	name:    v1.StepPreflight,
	planned: func(r request) bool { return r.OperationType != v1.OperationCancel },
	does:    says("check on a live read that it can go ahead"),
	looks: func(t *turn) Sample {
		return Sample{PodsOn: t.ifPlanned(v1.StepFinalSync, t.Instance.SecondaryCluster)}
	},
	attempt: (*turn).preflight,
}, {
	name:    v1.StepSync,
	planned: func(r request) bool { return r.OperationType.IsSync() },
	does:    func(r request) string { return fmt.Sprintf("sync from %s to %s", r.to, r.from) },
	looks:   func(t *turn) Sample { return Sample{PodsOn: t.Instance.SecondaryCluster} },
	attempt: func(t *turn) result { return t.sync(rules.Sync) },
}, {
	name:    v1.StepSuspendSync,
	planned: func(r request) bool { return r.moves() && len(r.instance.Sync.CronJobs) > 0 },
	does:    says("suspend sync, and stop its Jobs"),
	attempt: (*turn).suspendSync,
}, finalSync(true), {
	name:    v1.StepScaleDown,
	planned: func(r request) bool { return r.moves() && !r.SkipScaleDownSource },
	does:    describeScaleDown,
	looks:   func(t *turn) Sample { return t.sampleOfPlan("") },
	attempt: (*turn).scaleDown,
}, {
	name:    v1.StepWaitStopped,
	planned: func(r request) bool { return r.moves() && !r.SkipScaleDownSource && !r.Force },
	does:    func(r request) string { return fmt.Sprintf("wait until the pods on %s are gone", r.from) },
	looks:   func(t *turn) Sample { return t.sampleOfPlan(t.move().From) },
	attempt: (*turn).waitStopped,
}, finalSync(false), {
	name:    v1.StepScaleUp,
	planned: request.moves,
	does:    func(r request) string { return fmt.Sprintf("raise the workloads on %s", r.to) },
	looks:   func(t *turn) Sample { return t.sampleOfPlan(t.ifPlanned(v1.StepWaitStopped, t.move().From)) },
	attempt: (*turn).scaleUp,
}, {
	name:    v1.StepSwapRoles,
	planned: request.moves,
	does:    func(r request) string { return fmt.Sprintf("record %s as the primary", r.to) },
	attempt: (*turn).swapRoles,
}, {
	name:    v1.StepWaitReady,
	planned: func(r request) bool { return r.moves() && !r.SkipPodReadyCheck },
	does:    says("wait until they are ready"),
	looks:   func(t *turn) Sample { return t.sampleOfPlan(t.move().To) },
	attempt: (*turn).waitReady,
}, {
	name:    v1.StepStartTriggers,
	planned: func(r request) bool { return r.moves() && r.instance.Kinds.Find(mayTrigger) != nil },
	does:    func(r request) string { return fmt.Sprintf("start the triggers on %s", r.to) },
	looks:   func(t *turn) Sample { return t.sampleOfPlan("") },
	attempt: (*turn).startTriggers,
}, {
	name:    v1.StepRollback,
	looks:   func(t *turn) Sample { return t.sampleOfPlan(t.move().To) },
	attempt: (*turn).rollback,
}}

// finalSync has two places in the order, of which spec.sync.finalSync picks one.
func finalSync(beforeStop bool) step {
	return step{
		name: v1.StepFinalSync,
		planned: func(r request) bool {
			wanted := r.OperationType == v1.OperationFailover && !r.SkipFinalSync && !r.Force && len(r.instance.CronJobs(r.OperationType)) > 0
			return wanted && beforeStop == (r.instance.Sync.FinalSync == v1.FinalSyncBeforeStop)
		},
		does:    func(r request) string { return fmt.Sprintf("sync from %s to %s", r.from, r.to) },
		looks:   func(t *turn) Sample { return t.sampleOfPlan(t.move().To) },
		attempt: func(t *turn) result { return t.sync(rules.FinalSync) },
	}
}

// mayTrigger covers a WorkloadKind that has not been read, too.
func mayTrigger(kind *workload.Kind) bool { return kind.Trigger || kind.Err != nil }

func says(text string) func(request) string { return func(request) string { return text } }

func describeCancel(r request) string {
	if running := r.instance.ActiveOperation; running != nil {
		return fmt.Sprintf("stop the %s %s", running.Type, running.Name)
	}
	return "stop the operations that are waiting to start"
}

func describeScaleDown(r request) string {
	if r.Force {
		return fmt.Sprintf("scale %s to zero, or fence it if it does not answer", r.from)
	}
	return fmt.Sprintf("scale %s to zero", r.from)
}
