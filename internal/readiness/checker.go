package readiness

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/topic"
)

// maxFindings bounds what is kept, and so the size of a status.
const maxFindings = 20

// Checker runs the checks on each instance from time to time, and holds the last reports.
type Checker struct {
	Gatherer *Gatherer
	Fleet    *fleet.Index
	Pool     *member.Pool
	// Interval is 0 to run no checks in the background.
	Interval time.Duration

	// Changes announces a new report.
	Changes topic.Topic[member.Change]

	mu   sync.Mutex
	runs map[types.NamespacedName]run
}

// run is an instance's last report, what it speaks of, and when the next is due.
type run struct {
	Summary

	subject subject
	due     time.Time
}

// subject is what makes a report obsolete when it changes.
type subject struct {
	uid        types.UID
	generation int64
	primary    v1.ClusterName
	// readable makes a member's return start a new run.
	readable int
	// hazards counts the workloads that a move would trip over, so that a fix shows at once.
	hazards int
}

// Setup registers the controller with a manager.
func (c *Checker) Setup(mgr manager.Manager) error {
	c.runs = map[types.NamespacedName]run{}
	if c.Interval == 0 {
		return nil
	}
	return builder.ControllerManagedBy(mgr).
		Named("readiness").
		// Few workers, since admission and detection come first.
		WithOptions(controller.Options{MaxConcurrentReconciles: 2}).
		WatchesRawSource(c.Fleet.Wake(&c.Pool.Changes)).
		Complete(c)
}

// Last returns the latest report for the instance's present direction.
func (c *Checker) Last(entry *fleet.Entry) (Summary, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runs[entry.Key()]
	return r.Summary, r.Checks != nil && r.subject.uid == entry.Object.GetUID() && r.subject.primary == entry.Instance.PrimaryCluster
}

// Reconcile runs the checks if they are due.
func (c *Checker) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	entry := c.Fleet.Get(req.NamespacedName)
	if entry == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.runs, req.NamespacedName)
		return reconcile.Result{}, nil
	}
	instance := entry.Instance
	if entry.SpecError != nil || instance.Moving() || c.Pool.Connecting(instance.Clusters()...) {
		return reconcile.Result{}, nil
	}
	samples := c.Pool.Cached(entry.Scope, instance.Clusters()...)
	now := subject{uid: entry.Object.GetUID(), generation: entry.Object.GetGeneration(), primary: instance.PrimaryCluster, readable: len(samples.Readable())}
	for _, sample := range samples {
		now.hazards += len(sample.DeletesClaims) + len(sample.Paused)
	}

	c.mu.Lock()
	last, known := c.runs[req.NamespacedName]
	c.mu.Unlock()
	if di, ok := entry.Object.(*v1.DisasterInstance); !known && ok && now.hazards == 0 && meta.FindStatusCondition(di.Status.Conditions, v1.ConditionFailoverReady) != nil {
		// After a restart the statuses still hold, so the fleet's runs are spread over one interval.
		last = run{subject: now, due: time.Now().Add(rand.N(c.Interval))} //nolint:gosec // Jitter.
	}
	if last.subject != now || time.Now().After(last.due) {
		last = run{Summary: c.Gatherer.Run(ctx, instance, entry.Scope).summary(), subject: now, due: time.Now().Add(wait.Jitter(c.Interval*9/10, 0.2))}
		defer c.Changes.Publish(entry.Touch())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[req.NamespacedName] = last
	return reconcile.Result{RequeueAfter: max(time.Until(last.due), time.Millisecond)}, nil
}
