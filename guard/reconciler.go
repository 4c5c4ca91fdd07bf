// Package guard holds the instance reconciler, the only writer of an instance's status.
package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/remember"
	"driftguard.io/driftguard/internal/syncjob"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=disasterinstances/status,verbs=update,namespace=disaster-system
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=disaster-system

const (
	// workers is large because some may be waiting on a member that has just hung.
	workers = 32
	// resample is the wait for a cache that disagrees with a live read.
	resample = time.Second
)

// Reconciler judges drift and runs the state machine.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Fleet    *fleet.Index
	Pool     *member.Pool
	Enforcer *enforce.Enforcer
	Checker  *readiness.Checker
	Keeper   *remember.Keeper
	// FenceRefusals has the answer of a member that would not be zeroed.
	FenceRefusals *fleet.Board
	Events        record.EventRecorder

	throttle fleet.Throttle
}

// Setup registers the controller with a manager.
func (r *Reconciler) Setup(mgr manager.Manager) error {
	return syncjob.Watch(builder.ControllerManagedBy(mgr), r.Fleet).
		Named("instance").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		WatchesRawSource(r.Fleet.Wake(&r.Pool.Changes, &r.Enforcer.Changes, &r.Checker.Changes, &r.Keeper.Changes, &r.FenceRefusals.Changes)).
		Watches(&v1.DisasterOperation{}, hub.WakeInstance).
		Complete(r)
}

// Reconcile fetches, samples, decides and writes.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	entry := r.Fleet.Get(req.NamespacedName)
	if entry == nil {
		r.throttle.Forget(req.NamespacedName)
		return reconcile.Result{}, nil
	}
	di, ok := entry.Object.(*v1.DisasterInstance)
	if !ok || r.Pool.Connecting(entry.Instance.Clusters()...) {
		// A member that is still connecting wakes its instances, whichever way that ends.
		return reconcile.Result{RequeueAfter: resample}, nil
	}
	instance := entry.Instance.Flag(r.specError(entry))
	// Before the samples, so that a fence ends only on counts that were read after its member began to refuse.
	instance.AssumePrimary = r.Enforcer.AssumingPrimary(entry)
	operations, err := r.operations(ctx, di)
	if err != nil {
		return reconcile.Result{}, err
	}

	var result reconcile.Result
	samples := needingRecords(instance, r.Keeper.Cached(entry))
	next := rules.Advance(instance, operations, samples)
	if decisive(di, next, samples) {
		cached, reason := next, next.Verdict(samples).Reason
		for cluster, live := range needingRecords(instance, r.confirm(ctx, entry, next, samples)) {
			live.Remembered = cmp.Or(live.Remembered, samples[cluster].Remembered)
			samples[cluster] = live
		}
		next = rules.Advance(instance, operations, samples)
		if differ(cached, next) || next.Verdict(samples).Reason != reason {
			result.RequeueAfter = resample
		}
	}

	updated := di.DeepCopy()
	render(updated, next, samples)
	renderFence(updated, next, samples, r.FenceRefusals.Note(req.NamespacedName))
	if enforcing, known := r.Enforcer.Condition(entry); known {
		setCondition(updated, enforcing)
	}
	r.showReadiness(entry, updated)
	lastSync, err := syncjob.LastGood(ctx, r.Client, next)
	if err != nil {
		return reconcile.Result{}, err
	}
	updated.Status.LastSyncTime = timestamp(lastSync)
	if equality.Semantic.DeepEqual(di.Status, updated.Status) {
		return result, nil
	}
	if onlyCountsDiffer(di.Status, updated.Status) {
		if wait := r.throttle.Delay(req.NamespacedName); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
	}
	// The resourceVersion is the one read before sampling. On a conflict the newer object wakes us to sample again.
	if err := r.Client.Status().Update(ctx, updated); err != nil {
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{RequeueAfter: resample}, nil
		}
		return reconcile.Result{}, err
	}
	if instance.Behind(samples) {
		r.Events.Eventf(updated, corev1.EventTypeNormal, string(v1.ReasonRecordAdopted), "a member held a newer record, in which %s is the primary", next.PrimaryCluster)
	}
	r.announce(ctx, di, updated)
	return result, nil
}

// confirm reads the members live. A lost one stays lost until its watches are back.
func (r *Reconciler) confirm(ctx context.Context, entry *fleet.Entry, next rules.Instance, cached drift.Samples) drift.Samples {
	was := entry.Instance
	// A plain drift is confirmed by the counts alone, which keeps it quick to detect.
	if was.FSMState != v1.StatePending && was.Lineage.Generation == next.Lineage.Generation && was.PromotedCluster == "" &&
		cached.Of(was.SecondaryCluster).Role() != drift.Active {
		return r.Pool.Live(ctx, entry.Scope, cached.Readable()...)
	}
	return r.Keeper.Inspect(ctx, entry, remember.Focus{}, cached.Readable()...)
}

// needingRecords keeps an instance Pending while a member's copy cannot be read, since its roles may be in there.
func needingRecords(instance rules.Instance, samples drift.Samples) drift.Samples {
	for cluster, sample := range samples {
		if instance.FSMState == v1.StatePending && sample.Memory != nil && sample.Memory.Err != nil {
			samples[cluster] = drift.Sample{Err: sample.Memory.Err, Transient: true}
		}
	}
	return samples
}

// showReadiness keeps what the status has until there is a newer report, unless that speaks of the other direction.
func (r *Reconciler) showReadiness(entry *fleet.Entry, di *v1.DisasterInstance) {
	if r.Checker.Interval == 0 || di.Status.PrimaryCluster != entry.Instance.PrimaryCluster {
		di.Status.Findings, di.Status.LastCheckTime = nil, nil
		meta.RemoveStatusCondition(&di.Status.Conditions, v1.ConditionFailoverReady)
	} else if last, known := r.Checker.Last(entry); known {
		di.Status.Findings, di.Status.LastCheckTime = slices.Clone(last.Findings), timestamp(last.Time)
		setCondition(di, last.Condition)
	}
}

// specError repeats the webhook's checks of the spec, in case it was absent or two creations raced.
func (r *Reconciler) specError(entry *fleet.Entry) (v1.Reason, string) {
	if entry.SpecError != nil {
		return entry.SpecError.Reason, entry.SpecError.Message
	}
	if rivals := r.Fleet.Rivals(entry); len(rivals) > 0 && fleet.ByAge(rivals[0].Object, entry.Object) < 0 {
		return v1.ReasonScopeConflict, "its scope overlaps that of the older " + rivals[0].Instance.String() + ", so narrow or delete one of them"
	}
	return "", ""
}

func (r *Reconciler) operations(ctx context.Context, di *v1.DisasterInstance) ([]v1.DisasterOperation, error) {
	operations, err := hub.Operations(ctx, r.Client, client.ObjectKeyFromObject(di))
	claim := di.Status.ActiveOperation
	if err != nil || claim == nil || slices.ContainsFunc(operations, func(op v1.DisasterOperation) bool { return op.UID == claim.UID }) {
		return operations, err
	}
	// Only the API server can say that the running operation is gone.
	var op v1.DisasterOperation
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: di.Namespace, Name: claim.Name}, &op); err != nil {
		return operations, client.IgnoreNotFound(err)
	}
	return append(operations, op), nil
}

// decisive reports whether the samples would change more than the counts. Two
// caches lag differently, so such a change needs a live read.
func decisive(di *v1.DisasterInstance, next rules.Instance, samples drift.Samples) bool {
	return differ(rules.Of(di), next) || driftReason(di) != next.Verdict(samples).Reason
}

func differ(a, b rules.Instance) bool {
	return !equality.Semantic.DeepEqual(decided(a.Record), decided(b.Record)) || !equality.Semantic.DeepEqual(a.Kept(), b.Kept())
}
