// Package operation carries out what internal/engine decides: it reads and scales the members, drives
// the sync Jobs and saves the operations' statuses. It makes no decision of its own.
package operation

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/remember"
	"driftguard.io/driftguard/internal/syncjob"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=disasteroperations,verbs=patch;delete,namespace=disaster-system

const (
	workers = 32
	// poll is the wait for what no watch of ours shows: pods, readiness and the clock.
	poll       = 500 * time.Millisecond
	byInstance = "labels.instance"
)

// Runner is the controller. Its unit of work is an instance, not an operation.
type Runner struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Source   fleet.Source
	Fleet    *fleet.Index
	Pool     *member.Pool
	Store    *remember.Store
	Enforcer *enforce.Enforcer
	// FenceRefusals passes to the instance's status what a member answered to a fence.
	FenceRefusals *fleet.Board
	Events        record.EventRecorder
	// Gatherer shares no reads, so that a failover is decided on fresh ones.
	Gatherer *readiness.Gatherer
	// Keep is how many finished operations of an instance survive pruning.
	Keep uint16
}

// Setup registers the controller with a manager.
func (r *Runner) Setup(ctx context.Context, mgr manager.Manager) error {
	label := func(o client.Object) []string { return []string{o.GetLabels()[v1.LabelInstance]} }
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &batchv1.CronJob{}, byInstance, label),
		syncjob.Watch(builder.ControllerManagedBy(mgr), r.Fleet).
			Named("operation").
			WithOptions(controller.Options{
				MaxConcurrentReconciles: workers,
				// The default backs off for minutes, which a failover does not have.
				RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, 5*time.Second),
			}).
			WatchesRawSource(r.Fleet.Wake(&r.Pool.Changes)).
			Watches(&v1.DisasterOperation{}, hub.WakeInstance).
			Complete(r),
	)
}

// liveWorld is the engine.World outside of tests.
type liveWorld struct {
	*liveMembers
	*liveJobs
	*journal
}

// Reconcile makes one pass over an instance.
func (r *Runner) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := req.NamespacedName
	ctx = logf.IntoContext(ctx, logf.FromContext(ctx, "instance", key.String()))
	if !r.Pool.Loaded() {
		return reconcile.Result{RequeueAfter: poll}, nil
	}
	all, err := hub.Operations(ctx, r.Client, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	finished := slices.DeleteFunc(slices.Clone(all), func(op v1.DisasterOperation) bool { return !op.Status.Finished() })
	slices.SortStableFunc(finished, func(a, b v1.DisasterOperation) int { return ended(&a).Compare(ended(&b)) })
	busy, surplus := len(finished) < len(all), finished[:max(0, len(finished)-int(r.Keep))]

	// Most instances need nothing. The rest are read live: acting on an old status could undo a newer one.
	entry := r.Fleet.Get(key)
	if entry == nil || busy || len(surplus) > 0 || entry.Instance.FencedCluster != "" || len(entry.Instance.Sync.CronJobs) > 0 {
		entry, err = r.Source.Fetch(ctx, key)
		if client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	state, world := r.newPass(key, entry, busy)
	for n := range all {
		op := &all[n]
		if op.Status.Finished() {
			continue
		}
		err := r.accept(ctx, op, entry)
		if client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
		if err == nil && !op.Status.Finished() {
			state.Operations, world.saved[op.Name] = append(state.Operations, op), op.Status.DeepCopy()
		}
	}

	err = engine.Run(ctx, world, state)
	if entry != nil && !entry.Instance.Locked() {
		for n := range surplus {
			err = errors.Join(err, client.IgnoreNotFound(r.Client.Delete(ctx, &surplus[n])))
		}
	}
	if err != nil && busy {
		// An operation must not wait out the back-off of a fence that is refused.
		logf.FromContext(ctx).Error(err, "a pass failed, and is tried again")
		err = nil
	}
	if err == nil && (busy || r.fenceIsDue(entry)) {
		return reconcile.Result{RequeueAfter: poll}, nil
	}
	return reconcile.Result{}, err
}

func ended(op *v1.DisasterOperation) time.Time {
	return ptr.Deref(op.Status.CompletionTime, op.CreationTimestamp).Time
}

// fenceIsDue catches a fence that a failed read kept from acting, and that no event would retry.
func (r *Runner) fenceIsDue(entry *fleet.Entry) bool {
	if entry == nil || entry.Instance.FencedCluster == "" {
		return false
	}
	samples := r.Pool.Cached(entry.Scope, entry.Instance.Clusters()...)
	safe, _ := samples.Of(entry.Instance.FencedCluster).Zeroable()
	return len(safe) > 0 && entry.Instance.FenceActs(samples)
}

func (r *Runner) newPass(key types.NamespacedName, entry *fleet.Entry, busy bool) (engine.State, liveWorld) {
	state := engine.State{Instance: rules.Instance{Namespace: key.Namespace, Name: key.Name}}
	if entry != nil {
		state.Instance, state.Exists = entry.Instance, true
	}
	jobs := &liveJobs{client: r.Client, reader: r.Client, instance: key, listed: state.Instance.Sync.CronJobs, fleet: r.Fleet}
	if busy {
		jobs.reader = r.Live
	}
	return state, liveWorld{
		&liveMembers{store: r.Store, entry: entry, source: r.Source, fleet: r.Fleet, enforcer: r.Enforcer, gatherer: r.Gatherer, lost: drift.Samples{}}, jobs,
		&journal{client: r.Client, events: r.Events, refusals: r.FenceRefusals, key: key, entry: entry, saved: map[string]*v1.DisasterOperationStatus{}},
	}
}

// accept reads an operation live, and marks it so that a copy from a backup can be told from it.
func (r *Runner) accept(ctx context.Context, op *v1.DisasterOperation, entry *fleet.Entry) error {
	key := client.ObjectKeyFromObject(op)
	*op = v1.DisasterOperation{}
	if err := r.Live.Get(ctx, key, op); err != nil {
		return err
	}
	if metav1.HasAnnotation(op.ObjectMeta, v1.AnnotationAcceptedUID) {
		return nil
	}
	patch := client.MergeFromWithOptions(op.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&op.ObjectMeta, v1.AnnotationAcceptedUID, string(op.UID))
	metav1.SetMetaDataLabel(&op.ObjectMeta, v1.LabelInstance, op.Spec.InstanceName)
	if entry != nil {
		op.OwnerReferences = append(op.OwnerReferences, ownerReference("DisasterInstance", entry.Object))
	}
	return r.Client.Patch(ctx, op, patch)
}
