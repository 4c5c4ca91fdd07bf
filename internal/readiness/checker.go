package readiness

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/syncjob"
	"driftguard.io/driftguard/internal/topic"
)

const (
	// maxFindings bounds what is kept, and so the size of a status.
	maxFindings = 20
	// settle lets the rest of a release or a sync arrive before it is checked.
	settle = time.Second
	// An instance's changes start rerunBurst runs promptly, and after those one for each rerunEvery, as under an autoscaler.
	rerunBurst = 10
	rerunEvery = 30 * time.Second
	// restFactor keeps the runs of a large instance, with their dry runs of every workload, from following each other without a pause.
	restFactor = 4
)

// Checker runs the checks on each instance when it changes and from time to time, and holds the last reports.
type Checker struct {
	Gatherer *Gatherer
	Fleet    *fleet.Index
	Pool     *member.Pool
	// Interval is 0 to run no checks in the background.
	Interval time.Duration
	// WatchJobs is set if the instances can have sync CronJobs.
	WatchJobs bool

	// Changes announces a new report.
	Changes topic.Topic[member.Change]

	mu   sync.Mutex
	runs map[types.NamespacedName]run
}

// run is an instance's last report, what it speaks of, and when the next is due.
type run struct {
	Summary

	subject subject
	inputs  inputs
	due     time.Time
	// rested is the earliest that a change may start the next run.
	rested time.Time
	// reruns paces the runs that changes start. One is already due if changed is set.
	reruns  *rate.Limiter
	changed bool
}

// subject is what makes a report obsolete at once when it changes.
type subject struct {
	uid        types.UID
	generation int64
	primary    v1.ClusterName
	// readable makes a member's return start a new run.
	readable int
	// recheck is the annotation that asks for a run.
	recheck string
}

// inputs is what the watches show of the workloads and the sync Jobs.
type inputs struct {
	workloads       uint64
	lastSync        int64
	missingCronJobs int
}

// Setup registers the controller with a manager.
func (c *Checker) Setup(mgr manager.Manager) error {
	c.runs = map[types.NamespacedName]run{}
	if c.Interval == 0 {
		return nil
	}
	b := builder.ControllerManagedBy(mgr)
	if c.WatchJobs {
		b = syncjob.Watch(b, c.Fleet)
	}
	return b.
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
	now := subject{
		uid: entry.Object.GetUID(), generation: entry.Object.GetGeneration(), primary: instance.PrimaryCluster,
		readable: len(samples.Readable()), recheck: entry.Object.GetAnnotations()[v1.AnnotationRecheck],
	}
	seen, err := c.inputs(ctx, entry)
	if err != nil {
		return reconcile.Result{}, err
	}

	c.mu.Lock()
	last, known := c.runs[req.NamespacedName]
	c.mu.Unlock()
	if !known {
		last = c.resume(entry, now, seen)
	}
	// A drift refuses the failover anyway, and when a whole site drifts, the members are busy enough.
	if last.inputs != seen && !last.changed && instance.Verdict(samples).Status != metav1.ConditionTrue {
		last.changed = true
		if due := time.Now().Add(max(settle, last.reruns.Reserve().Delay(), time.Until(last.rested))); due.Before(last.due) {
			last.due = due
		}
	}
	if last.subject != now || time.Now().After(last.due) {
		if last.subject.recheck != now.recheck {
			c.Gatherer.Forget(instance.Clusters()...)
		}
		began := time.Now()
		// What is shared could be older than a new instance's workloads.
		routine := last.subject == now && !last.changed && time.Since(entry.Object.GetCreationTimestamp().Time) > c.Gatherer.Share
		report := c.Gatherer.run(ctx, instance, entry.Scope, routine)
		last = run{
			Summary: Summary{report.condition(), report.Checks, report.Worst(), began},
			subject: now, inputs: seen, due: time.Now().Add(wait.Jitter(c.Interval*9/10, 0.2)), reruns: last.reruns,
			rested: time.Now().Add(restFactor * time.Since(began)),
		}
		defer c.Changes.Publish(entry.Touch())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[req.NamespacedName] = last
	return reconcile.Result{RequeueAfter: max(time.Until(last.due), time.Millisecond)}, nil
}

// resume stands in for the last run of an instance that this process has not checked. A status that
// has results shows their age, so after a restart the fleet's runs are spread over one interval.
func (c *Checker) resume(entry *fleet.Entry, now subject, seen inputs) run {
	first := run{subject: now, inputs: seen, reruns: rate.NewLimiter(rate.Every(rerunEvery), rerunBurst)}
	if di, ok := entry.Object.(*v1.DisasterInstance); ok && di.Status.LastCheckTime != nil {
		first.due = time.Now().Add(rand.N(c.Interval)) //nolint:gosec // Jitter.
	}
	return first
}

func (c *Checker) inputs(ctx context.Context, entry *fleet.Entry) (seen inputs, _ error) {
	for _, name := range entry.Instance.Clusters() {
		if m := c.Pool.Get(name); m != nil {
			seen.workloads += m.Fingerprint(entry.Scope)
		}
	}
	lastSync, syncErr := syncjob.LastGood(ctx, c.Gatherer.Jobs, entry.Instance)
	missing, missingErr := syncjob.Missing(ctx, c.Gatherer.Jobs, entry.Instance)
	seen.lastSync, seen.missingCronJobs = lastSync.Unix(), len(missing)
	return seen, errors.Join(syncErr, missingErr)
}
