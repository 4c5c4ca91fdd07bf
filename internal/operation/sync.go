package operation

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// forcedJobGrace is how long a forced move waits for sync Jobs: a pod's default grace period, and some.
const forcedJobGrace = 40 * time.Second

// schedule lets run what the rules allow, and returns the Jobs that have yet to stop.
func (p *pass) schedule(ctx context.Context) ([]string, error) {
	var allowed []string
	for _, job := range p.instance.Sync.CronJobs {
		if rules.Scheduled(p.instance, job) {
			allowed = append(allowed, job.Name)
		}
	}
	var syncing types.UID
	for _, op := range p.operations {
		if step := op.Status.CurrentStep; p.holds(op.UID) && (step == v1.StepSync || step == v1.StepFinalSync) {
			syncing = op.UID
		}
	}
	return p.world.Schedule(ctx, allowed, syncing)
}

func (p *pass) suspendSync(ctx context.Context, op *v1.DisasterOperation) result {
	stopping, err := p.schedule(ctx)
	switch {
	case err == nil && len(stopping) == 0:
		return done("no sync is running")
	case op.Spec.Force && p.world.Now().Sub(current(op).StartTime.Time) > forcedJobGrace:
		return done("not waiting any longer for sync to stop")
	case err != nil:
		return retrying(err)
	default:
		return waiting("waiting for Jobs to stop: %s", rules.List(stopping))
	}
}

// sync runs the operation's CronJobs once, each only if the rules allow it on a live read.
func (p *pass) sync(ctx context.Context, op *v1.DisasterOperation, samples drift.Samples) result {
	cronJobs := p.instance.CronJobs(op.Spec.OperationType)
	if len(cronJobs) == 0 {
		return failed(v1.ReasonNoSyncConfigured, "spec.sync.cronJobs has none for %s from %s", op.Spec.OperationType, p.instance.PrimaryCluster)
	}
	if primary := p.instance.PrimaryCluster; op.Status.Began(v1.StepScaleDown) && samples.Of(primary).Role() == drift.Active {
		return failed(v1.ReasonSyncFailed, "%s has been started again, so the final sync would miss writes", primary)
	}
	d := rules.Sync(p.instance, samples)
	if op.Status.CurrentStep == v1.StepFinalSync {
		d = rules.FinalSync(p.instance, samples)
	}
	var unfinished []string
	for _, job := range cronJobs {
		state, err := p.world.Job(ctx, op, job.Name)
		switch {
		case err != nil:
			return retrying(err)
		case state == jobSucceeded:
			continue
		case state == jobUnknown:
			return failed(v1.ReasonSyncFailed, "the CronJob %s does not exist", job.Name)
		case state == jobFailed:
			return failed(v1.ReasonSyncFailed, "the Job %s failed", jobName(op, job.Name))
		case d.Reason == v1.ReasonSecondaryStopping && state != jobRunning:
			return waiting("waiting, as %s", d.Why)
		// Losing sight of a member keeps a Job from starting, but is no reason to kill one.
		case d.Answer == rules.Reject && (state != jobRunning || d.Reason != v1.ReasonMemberUnreadable):
			return failed(d.Reason, "%s must not run: %s", job.Name, d.Why)
		case state == jobDue:
			if err := p.world.StartJob(ctx, op, job.Name); err != nil {
				return retrying(err)
			}
		}
		unfinished = append(unfinished, job.Name)
	}
	if len(unfinished) > 0 {
		return waiting("waiting for the Jobs of %s", rules.List(unfinished))
	}
	return done("%d Job(s) succeeded", len(cronJobs))
}
