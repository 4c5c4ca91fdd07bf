// Package syncjob reads the state of an instance's sync CronJobs: which exist, and when the data was last copied.
package syncjob

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/fleet"
)

// LastGood returns the moment by which every CronJob that copies from the primary had
// last succeeded, on its schedule or for an operation. It is zero if there is no such
// CronJob, or one has never succeeded.
func LastGood(ctx context.Context, hub client.Reader, instance rules.Instance) (time.Time, error) {
	listed := instance.CronJobs(v1.OperationSyncOnce)
	if len(listed) == 0 {
		return time.Time{}, nil
	}
	var jobs batchv1.JobList
	if err := hub.List(ctx, &jobs, client.InNamespace(instance.Namespace), client.MatchingLabels{v1.LabelInstance: instance.Name}); err != nil {
		return time.Time{}, fmt.Errorf("listing the sync Jobs of %s: %w", instance, err)
	}
	successes := make([]time.Time, len(listed))
	for n, ref := range listed {
		var cronJob batchv1.CronJob
		if err := hub.Get(ctx, client.ObjectKey{Namespace: instance.Namespace, Name: ref.Name}, &cronJob); client.IgnoreNotFound(err) != nil {
			return time.Time{}, fmt.Errorf("reading the sync CronJob %s: %w", ref.Name, err)
		}
		successes[n] = later(time.Time{}, cronJob.Status.LastSuccessfulTime)
		for _, job := range jobs.Items {
			// Only a Job that succeeded has a completion time.
			if slices.ContainsFunc(job.OwnerReferences, func(owner metav1.OwnerReference) bool { return job.Name == engine.JobName(owner.UID, ref.Name) }) {
				successes[n] = later(successes[n], job.Status.CompletionTime)
			}
		}
	}
	return slices.MinFunc(successes, time.Time.Compare), nil
}

func later(a time.Time, b *metav1.Time) time.Time {
	if b != nil && b.After(a) {
		return b.Time
	}
	return a
}

// Missing returns the instance's CronJobs that do not exist.
func Missing(ctx context.Context, hub client.Reader, instance rules.Instance) (missing []v1.SyncCronJob, _ error) {
	for _, job := range instance.Sync.CronJobs {
		err := hub.Get(ctx, client.ObjectKey{Namespace: instance.Namespace, Name: job.Name}, &batchv1.CronJob{})
		if apierrors.IsNotFound(err) {
			missing = append(missing, job)
		} else if err != nil {
			return nil, fmt.Errorf("reading the sync CronJob %s: %w", job.Name, err)
		}
	}
	return missing, nil
}

// Watch has a controller queue the instances that have a say in a CronJob or a Job, when that changes.
func Watch(controller *builder.Builder, index *fleet.Index) *builder.Builder {
	wake := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) (requests []reconcile.Request) {
		if name := object.GetLabels()[v1.LabelInstance]; name != "" {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}})
		}
		name := object.GetName()
		if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == "CronJob" {
			name = owner.Name
		}
		if entry, _ := index.ByCronJob(name); entry != nil {
			requests = append(requests, reconcile.Request{NamespacedName: entry.Key()})
		}
		return requests
	})
	return controller.Watches(&batchv1.CronJob{}, wake).Watches(&batchv1.Job{}, wake)
}
