// Package engine decides what operations, fences and the sync schedule do next. It is pure:
// the state and an observation go in, and one action comes out. internal/operation carries it out.
//
// An operation moves in turns. A turn starts with an empty Observation. Next asks for one read or write
// at a time, and is called again with the result added, until it answers with the status to save. Nothing
// else is kept between calls. Each step is saved before it acts and is safe to repeat, so a crash only ends a turn.
package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// State is what the hub holds of one instance.
type State struct {
	// Instance has only its name if it does not exist.
	Instance rules.Instance
	Exists   bool
	// Operations are the unfinished ones, oldest first.
	Operations []*v1.DisasterOperation
}

// Observation holds the results of one turn's actions so far.
type Observation struct {
	// Began is when the turn did, and Now when its last action ended.
	Began, Now time.Time

	Samples    drift.Samples
	Scaled     map[batch]error
	Persisted  bool
	Enforced   bool
	Schedule   *Answer[[]string]
	Jobs       map[string]Answer[JobState]
	Started    map[string]error
	Obstacles  *Answer[[]v1.Finding]
	Leftovers  *Answer[Leftovers]
	HandedOver *Answer[struct{}]
}

// batch names a Scale. A turn has at most one for a cluster's triggers, and one for its other workloads.
type batch struct {
	cluster  v1.ClusterName
	triggers bool
}

// Leftovers is what runs in an instance's namespaces in one cluster, covered or not.
type Leftovers struct {
	Running []v1.WorkloadRef
	// Unseen are the kinds that could not be listed.
	Unseen []v1.Kind
}

// Answer is the result of an action.
type Answer[T any] struct {
	Value T
	Err   error
}

// JobState is how far an operation's run of a CronJob has got.
type JobState int

// The states of a Job.
const (
	// JobUnknown means that there is no such CronJob.
	JobUnknown JobState = iota
	// JobBlocked means that a scheduled run is still going, and the CronJob allows no second one.
	JobBlocked
	JobDue
	JobRunning
	JobSucceeded
	JobFailed
)

// Action is one of the types below.
type Action interface{ isAction() }

type (
	// Sample reads both members live, with their copies of the record and the counts.
	Sample struct {
		// Planned are read even if they have left the scope.
		Planned map[v1.ClusterName][]v1.WorkloadRef
		// PodsOn is the cluster whose pods are read, if any.
		PodsOn v1.ClusterName
	}
	// Scale stops or starts workloads in one member. Either all of them are triggers, or none is.
	Scale struct {
		Cluster   v1.ClusterName
		Workloads []v1.Workload
		// MadeUntil is the time up to which the triggers must leave their runs out, as the other side may have made them.
		MadeUntil time.Time
	}
	// HandOver tells triggers that stay stopped which runs to leave out, for when the user resumes them.
	HandOver struct {
		Cluster   v1.ClusterName
		Triggers  []v1.Workload
		MadeUntil time.Time
	}
	// Survey looks for all that runs in the instance's namespaces in one member.
	Survey struct{ Cluster v1.ClusterName }
	// Persist copies the record to those of the clusters that answer. It waits for no other.
	Persist struct{ Clusters []v1.ClusterName }
	// AwaitEnforced waits until the clusters enforce that the move is running, or that it has ended. It gives up after Patience.
	AwaitEnforced struct {
		Clusters []v1.ClusterName
		Running  bool
		Patience time.Duration
	}
	// Schedule lets the named CronJobs and one operation's Jobs run, and stops all the
	// instance's others. Its answer is the Jobs that have yet to stop.
	Schedule struct {
		CronJobs  []string
		Operation types.UID
	}
	// ReadJob asks for the state of the operation's run of a CronJob.
	ReadJob struct{ CronJob string }
	// StartJob starts that run.
	StartJob struct{ CronJob string }
	// CheckReadiness runs the readiness checks. Its answer is the findings that are Fail.
	CheckReadiness struct {
		// FinalSync is set if the move has one, which needs its CronJobs and may create what is missing.
		FinalSync bool
	}

	// Save ends an operation's turn. Again says that another can follow at once.
	Save struct {
		Status v1.DisasterOperationStatus
		Again  bool
	}
	// ReportFence ends the fence's turn, with what was zeroed or else why that failed. Both are empty if there was nothing to do.
	ReportFence struct {
		Done    string
		Refusal error
	}
)

func (Sample) isAction()         {}
func (Scale) isAction()          {}
func (HandOver) isAction()       {}
func (Survey) isAction()         {}
func (Persist) isAction()        {}
func (AwaitEnforced) isAction()  {}
func (Schedule) isAction()       {}
func (ReadJob) isAction()        {}
func (StartJob) isAction()       {}
func (CheckReadiness) isAction() {}
func (Save) isAction()           {}
func (ReportFence) isAction()    {}

// Next returns the next action of an operation's turn. It changes none of its arguments.
func Next(state State, op *v1.DisasterOperation, seen Observation) Action {
	t := &turn{State: state, op: op.DeepCopy(), seen: seen}
	return t.next()
}
