// Package enforce keeps the webhook configuration or the policies in each member,
// and proves with a probe that the member's API server is using them.
package enforce

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/topic"
)

const (
	probeInterval = 10 * time.Second
	retryInterval = 2 * time.Second
	passTimeout   = 4 * time.Second
	// restoreDelay slows a fight with something else that edits the configuration.
	restoreDelay = 200 * time.Millisecond
	// snapshotDelay lets an instance's status catch up with the workloads, so that the policies are written once for both.
	snapshotDelay = 200 * time.Millisecond
	loadInterval  = 20 * time.Millisecond
)

// Enforcer is the controller of the members' webhook configurations and policies.
type Enforcer struct {
	Pool   *member.Pool
	Fleet  *fleet.Index
	Source fleet.Source
	// Namespace is driftguard's own, on the hub and in members.
	Namespace string
	// URL is where remote members call. A local one calls Service.
	URL         string
	Service     string
	ServicePort int32
	CAFile      string
	// Autoscalers are the users whose changes between non-zero counts are never judged.
	Autoscalers []string

	// Changes announces what may alter the result of Condition.
	Changes topic.Topic[member.Change]

	ca       caBundle
	mu       sync.RWMutex
	proofs   map[v1.ClusterName]proof
	rollouts map[v1.ClusterName]*rollout
}

// Setup registers the controller with a manager.
func (e *Enforcer) Setup(mgr manager.Manager) error {
	e.proofs, e.rollouts = map[v1.ClusterName]proof{}, map[v1.ClusterName]*rollout{}
	return builder.TypedControllerManagedBy[v1.ClusterName](mgr).
		Named("enforce").
		WithOptions(controller.TypedOptions[v1.ClusterName]{MaxConcurrentReconciles: 32}).
		WatchesRawSource(source.TypedFunc[v1.ClusterName](e.wake)).
		Complete(e)
}

func (e *Enforcer) wake(_ context.Context, queue workqueue.TypedRateLimitingInterface[v1.ClusterName]) error {
	e.Pool.Changes.Subscribe(func(c member.Change) {
		switch c.Kind {
		case member.HealthChanged:
			queue.Add(c.Cluster)
		case member.ConfigurationChanged:
			queue.AddAfter(c.Cluster, restoreDelay)
		}
		if c.Minor {
			return
		}
		// A policy holds a snapshot, and its messages speak of both members.
		for _, entry := range e.Fleet.Affected(c) {
			for _, cluster := range entry.Instance.Clusters() {
				if e.hasPolicies(cluster) {
					queue.AddAfter(cluster, snapshotDelay)
				}
			}
		}
	})
	e.Fleet.Updates.Subscribe(func(u fleet.Update) {
		for _, entry := range u.Entries() {
			for _, cluster := range entry.Instance.Clusters() {
				if altersPlan(u, cluster) || e.hasPolicies(cluster) && altersRulings(u) {
					queue.Add(cluster)
				}
			}
		}
	})
	for _, m := range e.Pool.All() {
		queue.Add(m.Name)
	}
	return nil
}

// hasPolicies leaves out a member that is giving them up, as that is tried again every retryInterval.
func (e *Enforcer) hasPolicies(cluster v1.ClusterName) bool {
	m := e.Pool.Get(cluster)
	return m != nil && m.Enforcement == v1.EnforcementPolicy
}

func altersPlan(u fleet.Update, cluster v1.ClusterName) bool {
	if u.Old == nil || u.New == nil || !u.Old.Uses(cluster) {
		return true
	}
	before, after := stampOf(u.Old, time.Time{}), stampOf(u.New, time.Time{})
	return !before.sameButForMove(after) || before.move != after.move || intercept.LevelOf(u.Old.Instance, cluster) != intercept.LevelOf(u.New.Instance, cluster)
}

func altersRulings(u fleet.Update) bool {
	return !equality.Semantic.DeepEqual(u.Old.Instance.Record, u.New.Instance.Record)
}

// Reconcile installs, probes and reports on one member.
func (e *Enforcer) Reconcile(ctx context.Context, name v1.ClusterName) (reconcile.Result, error) {
	m := e.Pool.Get(name)
	switch {
	case m == nil:
		e.forget(name)
		return reconcile.Result{}, nil
	case m.Leaving():
		return reconcile.Result{}, e.dismiss(ctx, m)
	case m.Health().Connecting():
		return reconcile.Result{}, nil
	case m.Trial:
		return again(e.Source.Report(ctx, name, m.Health(), NotEnforcing(v1.ReasonNotEnforcing, "this member only tries credentials out")))
	case m.Enforcement == v1.EnforcementPolicy && e.awaitsVerdict(name):
		return reconcile.Result{RequeueAfter: snapshotDelay}, nil
	}
	if err := e.Source.Retain(ctx, name); err != nil {
		return again(err)
	}

	health := m.Health()
	in, stamps := e.gather(m, time.Now())
	found, settled := e.advance(ctx, e.rolloutOf(m), in, stamps)
	if found != nil {
		e.record(name, *found)
		result, _ := e.Probed(name)
		if err := e.Source.Report(ctx, name, health, result); err != nil {
			return again(err)
		}
	}

	next := probeInterval
	if !settled {
		next = loadInterval
	} else if !isTrue(found.over()) {
		next = retryInterval
	}
	if expires := in.Expires(); !expires.IsZero() {
		next = min(next, max(time.Until(expires), time.Millisecond))
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// awaitsVerdict reports whether an instance with no verdict is about to get one. The member's policy may be all that is left of its lock.
func (e *Enforcer) awaitsVerdict(name v1.ClusterName) bool {
	return slices.ContainsFunc(e.Fleet.On(name), func(entry *fleet.Entry) bool {
		i := entry.Instance
		return i.FSMState == v1.StatePending && !i.Invalid() && e.Pool.Connecting(i.Clusters()...)
	})
}

func (e *Enforcer) gather(m *member.Member, now time.Time) (intercept.Member, stamps) {
	in := intercept.Member{Name: m.Name, Unguarded: e.Source.Unguarded(), Operator: e.Source.Operator(m).User, Labelled: m.Labelled}
	entries := e.Fleet.On(m.Name)
	in.Instances = make([]intercept.Instance, 0, len(entries))
	all := make(stamps, len(entries))
	for _, entry := range entries {
		all[entry.Key()] = stampOf(entry, now)
		in.Instances = append(in.Instances, intercept.Instance{
			Rules: entry.At(now), Scope: entry.Scope, OverrideEnd: all[entry.Key()].overrideEnd,
			Sample: func() drift.Samples { return e.Pool.Cached(entry.Scope, entry.Instance.Clusters()...) },
			Advise: func(samples drift.Samples, d rules.Decision) string { return e.Source.Advise(entry, samples, d) },
		})
	}
	return in, all
}

func (e *Enforcer) exempt(m *member.Member) Exempt {
	return Exempt{Identity: m.Health().Identity, Autoscalers: e.Autoscalers}
}

// rolloutOf starts anew with each connection, which may be to another cluster or for the other form.
func (e *Enforcer) rolloutOf(m *member.Member) *rollout {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r := e.rollouts[m.Name]; r == nil || r.member != m {
		e.rollouts[m.Name] = &rollout{member: m}
	}
	return e.rollouts[m.Name]
}

func (e *Enforcer) forget(name v1.ClusterName) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.proofs, name)
	delete(e.rollouts, name)
}

// again retries without a log line when the cache was merely behind.
func again(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
	}
	return reconcile.Result{}, err
}

// dismiss makes one attempt: a dead member must not keep its MemberCluster from going.
func (e *Enforcer) dismiss(ctx context.Context, m *member.Member) error {
	if err := e.uninstall(ctx, m); err != nil {
		log.FromContext(ctx).Error(err, "the "+NameOf(m.Enforcement)+" stays in the member; remove it with kubectl driftguard cleanup", "cluster", m.Name)
	}
	return e.Source.Release(ctx, m.Name)
}
