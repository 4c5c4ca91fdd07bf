package testudo

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// lock is a drift that our own watches saw before Testudo's poll. There is no status to keep it in, so each replica keeps its own.
type lock struct {
	uid     types.UID
	primary v1.ClusterName
	reason  v1.Reason
}

func (s *Source) setupLocks(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("instance").
		WithOptions(controller.Options{MaxConcurrentReconciles: 32, NeedLeaderElection: new(false)}).
		WatchesRawSource(s.Fleet.Wake(&s.Pool.Changes)).
		Complete(reconcile.Func(s.judge))
}

// lockOf ignores a lock from before the roles were swapped.
func (s *Source) lockOf(object client.Object, primary v1.ClusterName) v1.Reason {
	stored, _ := s.locks.Load(client.ObjectKeyFromObject(object))
	if l, ok := stored.(lock); ok && l.uid == object.GetUID() && l.primary == primary {
		return l.reason
	}
	return ""
}

// lockFor returns the lock that a verdict leaves. An Unknown one changes nothing.
func lockFor(verdict drift.Verdict, held v1.Reason) v1.Reason {
	switch verdict.Status {
	case metav1.ConditionTrue:
		return verdict.Reason
	case metav1.ConditionFalse:
		return ""
	default:
		return held
	}
}

func (s *Source) judge(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	entry := s.Fleet.Get(req.NamespacedName)
	if entry == nil {
		s.locks.Delete(req.NamespacedName)
		return reconcile.Result{}, nil
	}
	held, clusters := s.lockOf(entry.Object, entry.Instance.PrimaryCluster), entry.Instance.Clusters()
	if held == "" {
		// A lock from before a swap must not come back with the next one.
		s.locks.Delete(req.NamespacedName)
	}
	if lockFor(entry.Instance.Verdict(s.Pool.Cached(entry.Scope, clusters...)), held) == held {
		return reconcile.Result{}, nil
	}

	// The instance is read after the members, so that a move that explains their counts is seen.
	samples := s.Pool.Live(ctx, entry.Scope, clusters...)
	live, err := s.Fetch(ctx, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	verdict := live.Instance.Verdict(samples)
	reason := lockFor(verdict, held)
	if reason == held || live.Object.GetResourceVersion() != entry.Object.GetResourceVersion() {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	s.locks.Store(req.NamespacedName, lock{entry.Object.GetUID(), entry.Instance.PrimaryCluster, reason})
	s.loader.Do(func() { s.loadInstance(ctx, req.NamespacedName) })

	select {
	case <-s.elected:
		if held == "" {
			s.Events.Eventf(entry.Object, corev1.EventTypeWarning, string(v1.ReasonRoleDriftDetected), "%s: %s", reason, verdict.Message())
		} else if reason == "" {
			s.Events.Event(entry.Object, corev1.EventTypeNormal, string(v1.ReasonRoleDriftRecovered), verdict.Message())
		}
	default:
	}
	// The cache may have moved on during the live read, and its event found nothing to change.
	return reconcile.Result{RequeueAfter: time.Second}, nil
}
