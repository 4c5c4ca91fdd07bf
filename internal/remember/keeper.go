package remember

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolsrecord "k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/topic"
)

// Keeper is the controller of the copies. It leaves those of a deleted instance
// in place, since the instance may be on its way back from a backup.
type Keeper struct {
	*Store

	Fleet  *fleet.Index
	Events toolsrecord.EventRecorder
	// Namespace is that of the instances.
	Namespace string

	// Changes announces that an instance's copies have been read afresh.
	Changes topic.Topic[member.Change]

	throttle fleet.Throttle
}

// Setup registers the controller with a manager.
func (k *Keeper) Setup(mgr manager.Manager) error {
	k.Fleet.Updates.Subscribe(func(u fleet.Update) {
		if u.New == nil && u.Old != nil {
			k.forget(u.Old.Key())
			k.throttle.Forget(u.Old.Key())
		}
	})
	return builder.ControllerManagedBy(mgr).
		Named("remember").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 16,
			// The default backs off for minutes, during which the members would hold old roles.
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, 30*time.Second),
		}).
		WatchesRawSource(k.Fleet.Wake(&k.Pool.Changes)).
		WatchesRawSource(source.Func(k.wakeOnEdits)).
		Complete(k)
}

func (k *Keeper) wakeOnEdits(_ context.Context, queue fleet.Queue) error {
	k.Pool.Changes.Subscribe(func(c member.Change) {
		if c.Kind == member.ConfigMapChanged {
			queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: k.Namespace, Name: c.Instance}})
		}
	})
	return nil
}

// Reconcile brings an instance's copies up to date in the members that are connected.
func (k *Keeper) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key, now := req.NamespacedName, time.Now()
	entry := k.Fleet.Get(key)
	if entry == nil || entry.SpecError != nil || entry.Instance.Invalid() || k.Pool.Connecting(entry.Instance.Clusters()...) {
		return reconcile.Result{}, nil
	}
	samples := k.Pool.Cached(entry.Scope, entry.Instance.Clusters()...)
	connected := samples.Readable()

	// What is known saves reading the members on every wake.
	if known := k.known(key, connected); len(known) == len(connected) {
		k.revise(entry, known, samples, now)
		if !known.edited(recordKey, promotionKey, countsKey) {
			return reconcile.Result{RequeueAfter: known.Newest().untilForgetting(now)}, nil
		}
		if !known.edited(recordKey, promotionKey) {
			if wait := k.throttle.Delay(key); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
		}
	}

	copies, err := k.ReadAll(ctx, key, connected...)
	if copies.promoted() {
		// A promotion is spent only on counts that were read after it.
		samples = k.Pool.Live(ctx, entry.Scope, connected...)
	}
	k.revise(entry, copies, samples, now)
	for cluster, one := range copies {
		writeErr := k.write(ctx, key, cluster, one)
		if writeErr == nil && one.edits[promotionKey] != "" && cluster != entry.Instance.PrimaryCluster {
			k.Events.Eventf(entry.Object, corev1.EventTypeWarning, string(v1.ReasonPromotionSpent),
				"the promotion of %s is not adopted: that side is stopped, or had not heard of the last move. It may hold writes of its own", cluster)
		}
		err = errors.Join(err, writeErr)
	}
	k.Changes.Publish(entry.Touch())

	switch {
	case raced(err):
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: copies.Newest().untilForgetting(now)}, nil
	}
}

func (k *Keeper) known(key types.NamespacedName, clusters []v1.ClusterName) Copies {
	copies := Copies{}
	for _, cluster := range clusters {
		if seen, ok := k.last(key, cluster); ok && seen.err == nil {
			copies[cluster] = seen.copy
		}
	}
	return copies
}

// revise edits the copies into what they should hold.
func (k *Keeper) revise(entry *fleet.Entry, copies Copies, samples drift.Samples, now time.Time) {
	instance, about := entry.Instance, k.subject(entry)
	for cluster, one := range copies {
		sample := samples.Of(cluster)
		sample.Memory, sample.Remembered = one.memory(about), one.Counts.Memory()
		samples[cluster] = sample
	}
	counts := copies.Newest()
	// A Pending instance's roles may be a guess, and a move's counts are in flux.
	if instance.FSMState != v1.StatePending && !instance.Moving() && !instance.Behind(samples) {
		counts = counts.after(instance, samples, now).within(entry.Scope, now)
	}
	for cluster, one := range copies {
		if !one.Counts.Updated.Equal(counts.Updated) {
			one.setCounts(counts)
		}
		if instance.Supersedes(samples[cluster].Memory.Record) {
			one.keep(about, instance.Kept())
		}
		if instance.Spends(cluster, samples) {
			one.spend()
		}
		copies[cluster] = one
	}
}

func (c Copies) edited(keys ...string) bool {
	for _, one := range c {
		for _, key := range keys {
			if one.edits[key] != "" {
				return true
			}
		}
	}
	return false
}

func (c Copies) promoted() bool {
	for _, one := range c {
		if one.promotion != nil && !one.promotion.Spent {
			return true
		}
	}
	return false
}
