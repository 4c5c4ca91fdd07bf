// Package enforce keeps the webhook configuration in each member, and proves
// with a probe that the member's API server is using it.
package enforce

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "driftguard.io/driftguard/api/v1"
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
)

// Enforcer is the controller of the members' webhook configurations.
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

	// Changes announces what may alter the result of Condition.
	Changes topic.Topic[member.Change]

	ca     caBundle
	mu     sync.RWMutex
	proofs map[v1.ClusterName]proof
}

// Setup registers the controller with a manager.
func (e *Enforcer) Setup(mgr manager.Manager) error {
	e.proofs = map[v1.ClusterName]proof{}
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
		case member.NamespaceChanged:
		}
	})
	e.Fleet.Updates.Subscribe(func(u fleet.Update) {
		for _, entry := range u.Entries() {
			for _, cluster := range entry.Instance.Clusters() {
				if altersPlan(u, cluster) {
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

func altersPlan(u fleet.Update, cluster v1.ClusterName) bool {
	return u.Old == nil || u.New == nil || !u.Old.Uses(cluster) ||
		!u.Old.OverrideEnd.Equal(u.New.OverrideEnd) ||
		!u.Old.Scope.Equal(u.New.Scope) ||
		rules.FailsClosed(u.Old.Instance, cluster) != rules.FailsClosed(u.New.Instance, cluster)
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
	}
	if err := e.Source.Retain(ctx, name); err != nil {
		return again(err)
	}

	p, health := e.plan(m, time.Now()), m.Health()
	result := e.prove(name, p, e.enforce(ctx, m, health, p))
	if err := e.Source.Report(ctx, name, health, result); err != nil {
		return again(err)
	}

	next := probeInterval
	if !isTrue(result) {
		next = retryInterval
	}
	if !p.Expires.IsZero() {
		next = min(next, max(time.Until(p.Expires), time.Millisecond))
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (e *Enforcer) plan(m *member.Member, now time.Time) intercept.Plan {
	in := intercept.Member{Name: m.Name, Unguarded: e.Source.Unguarded(), Operator: e.Source.Operator(m).User}
	for _, entry := range e.Fleet.On(m.Name) {
		instance := intercept.Instance{Rules: entry.At(now), Scope: entry.Scope}
		if now.Before(entry.OverrideEnd) {
			instance.OverrideEnd = entry.OverrideEnd
		}
		in.Instances = append(in.Instances, instance)
	}
	return intercept.For(in)
}

// again retries without a log line when the cache was merely behind.
func again(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
	}
	return reconcile.Result{}, err
}

func (e *Enforcer) enforce(ctx context.Context, m *member.Member, health member.Health, p intercept.Plan) metav1.Condition {
	// A stalled watch does not keep a lock from being installed or lifted.
	if health.Fault != nil && health.Fault.Reason != v1.ReasonWatchStalled {
		return NotEnforcing(v1.ReasonNotConnected, "%s", health.Fault.Message)
	}
	if !m.Local && e.URL == "" {
		return NotEnforcing(v1.ReasonNoRoute, "the manager has no --member-webhook-url, so the member cannot call it")
	}
	ca, err := e.ca.load(e.CAFile, time.Now())
	if err != nil {
		return NotEnforcing(v1.ReasonBadCertificate, "%v", err)
	}

	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	hooks, revision := e.webhooks(m, p, ca)
	var result metav1.Condition
	if err := e.install(ctx, m, hooks); err != nil {
		result = classifyInstall(err)
	} else {
		result = e.probe(ctx, m, revision)
	}
	result.Message = e.Pool.Redact(result.Message)
	return result
}

// dismiss makes one attempt: a dead member must not keep its MemberCluster from going.
func (e *Enforcer) dismiss(ctx context.Context, m *member.Member) error {
	if err := e.uninstall(ctx, m); err != nil {
		log.FromContext(ctx).Error(err, "the webhook configuration stays in the member; remove it with kubectl driftguard cleanup", "cluster", m.Name)
	}
	return e.Source.Release(ctx, m.Name)
}
