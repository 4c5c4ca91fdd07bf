// Package syncjob says when an instance's data was last copied.
package syncjob

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/engine"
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
