// Package operation runs DisasterOperations, and keeps up what they leave
// behind: the sync schedule and fences.
//
// All work on one instance happens in passes that never overlap. A pass keeps
// nothing: it reads the instance and its operations, and does what their
// statuses call for. Each step is saved before it acts and is safe to repeat, so
// a crash is only the end of a pass.
package operation

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/remember"
)

// world is all that a pass does to the clusters of one instance. Every read is live.
type world interface {
	members
	jobs

	Now() time.Time
	// Save stores an operation's status.
	Save(ctx context.Context, op *v1.DisasterOperation) error
	// Announce records an event on the instance.
	Announce(reason v1.Reason, message string)
	// ShowFence passes on how the last attempt to fence ended.
	ShowFence(refusal error)
}

type members interface {
	Sample(ctx context.Context, focus remember.Focus) drift.Samples
	Scale(ctx context.Context, cluster v1.ClusterName, workloads []v1.Workload) error
	// Persist copies the instance's record to those of the clusters that answer. It waits for no other.
	Persist(ctx context.Context, clusters []v1.ClusterName)
	Remembered(ctx context.Context, clusters []v1.ClusterName) ([]v1.Workload, error)
	// Obstacles runs the readiness checks, and returns the findings that are Fail.
	Obstacles(ctx context.Context) []v1.Finding
}

type jobs interface {
	// Schedule lets the named CronJobs and one operation's Jobs run, and stops all
	// the instance's others. It returns the Jobs that have yet to stop.
	Schedule(ctx context.Context, cronJobs []string, operation types.UID) ([]string, error)
	// Job returns the state of the operation's run of a CronJob.
	Job(ctx context.Context, op *v1.DisasterOperation, cronJob string) (jobState, error)
	StartJob(ctx context.Context, op *v1.DisasterOperation, cronJob string) error
}

type jobState int

const (
	// jobUnknown means that there is no such CronJob.
	jobUnknown jobState = iota
	// jobBlocked means that a scheduled run is still going, and the CronJob allows no second one.
	jobBlocked
	jobDue
	jobRunning
	jobSucceeded
	jobFailed
)
