package engine

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// forcedJobGrace is how long a forced move waits for sync Jobs: a pod's default grace period, and some.
const forcedJobGrace = 40 * time.Second

// JobName names the Job that an operation runs from a CronJob. It is the same on
// every attempt, so a repeated step starts no second Job.
func JobName(operation types.UID, cronJob string) string {
	sum := sha256.Sum256([]byte(operation))
	return fmt.Sprintf("%s-%x", strings.ReplaceAll(cronJob, ".", "-"), sum[:4])
}

// schedule lets run what the rules allow.
func (s State) schedule() (allowed Schedule) {
	for _, job := range s.Instance.Sync.CronJobs {
		if rules.Scheduled(s.Instance, job) {
			allowed.CronJobs = append(allowed.CronJobs, job.Name)
		}
	}
	for _, op := range s.Operations {
		if step := op.Status.CurrentStep; s.holds(op.UID) && (step == v1.StepSync || step == v1.StepFinalSync) {
			allowed.Operation = op.UID
		}
	}
	return allowed
}

func (t *turn) suspendSync() result {
	switch stopping := t.seen.Schedule; {
	case stopping == nil:
		return need(t.schedule())
	case stopping.Err == nil && len(stopping.Value) == 0:
		return done("no sync is running")
	case t.op.Spec.Force && t.inStep() > forcedJobGrace:
		return done("not waiting any longer for sync to stop")
	case stopping.Err != nil:
		return retrying(stopping.Err)
	default:
		return waiting("waiting for Jobs to stop: %s", rules.List(stopping.Value))
	}
}

// job returns the state of the operation's run of a CronJob, if the result has passed.
func (t *turn) job(cronJob string) (JobState, result) {
	state, read := t.seen.Jobs[cronJob]
	if !read {
		return JobUnknown, need(ReadJob{cronJob})
	}
	if state.Err != nil {
		return JobUnknown, retrying(state.Err)
	}
	return state.Value, passed
}

// sync runs the operation's CronJobs once, each only if gate allows it on a live read.
func (t *turn) sync(gate func(rules.Instance, drift.Samples) rules.Decision) result {
	kind, primary := t.op.Spec.OperationType, t.Instance.PrimaryCluster
	cronJobs := t.Instance.CronJobs(kind)
	if len(cronJobs) == 0 {
		return failed(v1.ReasonNoSyncConfigured, "spec.sync.cronJobs has none for %s from %s", kind, primary)
	}
	if t.op.Status.Began(v1.StepScaleDown) && t.seen.Samples.Of(primary).Role() == drift.Active {
		return failed(v1.ReasonSyncFailed, "%s has been started again, so the final sync would miss writes", primary)
	}
	d := gate(t.Instance, t.seen.Samples)
	var unfinished []string
	for _, job := range cronJobs {
		state, r := t.job(job.Name)
		startErr, started := t.seen.Started[job.Name]
		switch {
		case !r.passed():
			return r
		case state == JobSucceeded:
			continue
		case state == JobUnknown:
			return failed(v1.ReasonSyncFailed, "the CronJob %s does not exist", job.Name)
		case state == JobFailed:
			return failed(v1.ReasonSyncFailed, "the Job %s failed", JobName(t.op.UID, job.Name))
		case d.Reason == v1.ReasonSecondaryStopping && state != JobRunning:
			return waiting("waiting, as %s", d.Why)
		// Losing sight of a member keeps a Job from starting, but is no reason to kill one.
		case d.Answer == rules.Reject && (state != JobRunning || d.Reason != v1.ReasonMemberUnreadable):
			return failed(d.Reason, "%s must not run: %s", job.Name, d.Why)
		case state == JobDue && !started:
			return need(StartJob{job.Name})
		case startErr != nil:
			return retrying(startErr)
		}
		unfinished = append(unfinished, job.Name)
	}
	if len(unfinished) > 0 {
		return waiting("waiting for the Jobs of %s", rules.List(unfinished))
	}
	return done("%d Job(s) succeeded", len(cronJobs))
}
