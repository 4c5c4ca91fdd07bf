package operation

import (
	"context"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/fleet"
)

// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get;list;watch;patch,namespace=disaster-system
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete,namespace=disaster-system

// liveJobs drives an instance's CronJobs on the hub. It labels each with the
// instance, so that one is still found and suspended once it is no longer listed.
type liveJobs struct {
	client client.Client
	// reader is live while an operation depends on the answer, and else the cache.
	reader   client.Reader
	instance types.NamespacedName
	listed   []v1.SyncCronJob
	fleet    *fleet.Index
}

func (j *liveJobs) Schedule(ctx context.Context, allowed engine.Schedule) ([]string, error) {
	cronJobs, err := j.cronJobs(ctx)
	if err != nil || len(cronJobs) == 0 && len(j.listed) == 0 {
		return nil, err
	}
	var stopped []string
	for n := range cronJobs {
		suspend := !slices.Contains(allowed.CronJobs, cronJobs[n].Name)
		if suspend {
			stopped = append(stopped, cronJobs[n].Name)
		}
		err = errors.Join(err, j.patch(ctx, &cronJobs[n], func(c *batchv1.CronJob) {
			metav1.SetMetaDataLabel(&c.ObjectMeta, v1.LabelInstance, j.instance.Name)
			c.Spec.Suspend = &suspend
		}))
	}

	stopping, stopErr := j.stop(ctx, func(job *batchv1.Job, owner *metav1.OwnerReference) bool {
		if owner.Kind == "CronJob" {
			return slices.Contains(stopped, owner.Name)
		}
		return job.Labels[v1.LabelInstance] == j.instance.Name && owner.UID != allowed.Operation
	})
	if err := errors.Join(err, stopErr); err != nil {
		return stopping, err
	}
	// A CronJob that has been let go stays suspended, and is its owner's again.
	for n := range cronJobs {
		if !j.lists(cronJobs[n].Name) {
			err = errors.Join(err, j.patch(ctx, &cronJobs[n], func(c *batchv1.CronJob) { delete(c.Labels, v1.LabelInstance) }))
		}
	}
	return stopping, err
}

func (j *liveJobs) lists(name string) bool {
	return slices.ContainsFunc(j.listed, func(job v1.SyncCronJob) bool { return job.Name == name })
}

// cronJobs returns those that are listed or labelled, but not one that an older instance lists.
func (j *liveJobs) cronJobs(ctx context.Context) ([]batchv1.CronJob, error) {
	var labelled batchv1.CronJobList
	if err := j.client.List(ctx, &labelled, client.InNamespace(j.instance.Namespace), client.MatchingFields{byInstance: j.instance.Name}); err != nil {
		return nil, err
	}
	cronJobs := slices.DeleteFunc(labelled.Items, func(c batchv1.CronJob) bool { return j.lists(c.Name) })
	for _, job := range j.listed {
		var c batchv1.CronJob
		if err := j.reader.Get(ctx, client.ObjectKey{Namespace: j.instance.Namespace, Name: job.Name}, &c); err == nil {
			cronJobs = append(cronJobs, c)
		} else if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(cronJobs, func(c batchv1.CronJob) bool {
		owner, _ := j.fleet.ByCronJob(c.Name)
		return owner != nil && owner.Key() != j.instance
	}), nil
}

func (j *liveJobs) patch(ctx context.Context, c *batchv1.CronJob, change func(*batchv1.CronJob)) error {
	before := c.DeepCopy()
	change(c)
	if ptr.Equal(before.Spec.Suspend, c.Spec.Suspend) && before.Labels[v1.LabelInstance] == c.Labels[v1.LabelInstance] {
		return nil
	}
	log.FromContext(ctx).Info("updating a sync CronJob", "cronJob", c.Name, "suspend", ptr.Deref(c.Spec.Suspend, false))
	return client.IgnoreNotFound(j.client.Patch(ctx, c, client.MergeFrom(before)))
}

// stop deletes in the foreground, so that a Job is there for as long as its pods are.
func (j *liveJobs) stop(ctx context.Context, unwanted func(*batchv1.Job, *metav1.OwnerReference) bool) (stopping []string, err error) {
	var jobs batchv1.JobList
	if err := j.reader.List(ctx, &jobs, client.InNamespace(j.instance.Namespace)); err != nil {
		return nil, err
	}
	for n := range jobs.Items {
		job := &jobs.Items[n]
		if len(job.OwnerReferences) == 0 || stateOf(job) != engine.JobRunning || !unwanted(job, &job.OwnerReferences[0]) {
			continue
		}
		stopping = append(stopping, job.Name)
		if job.DeletionTimestamp == nil {
			log.FromContext(ctx).Info("stopping a sync Job", "job", job.Name)
			err = errors.Join(err, client.IgnoreNotFound(j.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationForeground))))
		}
	}
	return stopping, err
}

func stateOf(job *batchv1.Job) engine.JobState {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobComplete {
			return engine.JobSucceeded
		}
		if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobFailed {
			return engine.JobFailed
		}
	}
	return engine.JobRunning
}

func (j *liveJobs) ReadJob(ctx context.Context, op *v1.DisasterOperation, action engine.ReadJob) (engine.JobState, error) {
	cronJob := action.CronJob
	var job batchv1.Job
	if err := j.reader.Get(ctx, client.ObjectKey{Namespace: op.Namespace, Name: engine.JobName(op.UID, cronJob)}, &job); !apierrors.IsNotFound(err) {
		return stateOf(&job), err
	}
	var c batchv1.CronJob
	if err := j.reader.Get(ctx, client.ObjectKey{Namespace: op.Namespace, Name: cronJob}, &c); err != nil {
		return engine.JobUnknown, client.IgnoreNotFound(err)
	}
	// A suspended CronJob's Jobs have been stopped, whatever its status still says.
	if len(c.Status.Active) > 0 && c.Spec.ConcurrencyPolicy != batchv1.AllowConcurrent && !ptr.Deref(c.Spec.Suspend, false) {
		return engine.JobBlocked, nil
	}
	return engine.JobDue, nil
}

func (j *liveJobs) StartJob(ctx context.Context, op *v1.DisasterOperation, action engine.StartJob) error {
	cronJob := action.CronJob
	var c batchv1.CronJob
	if err := j.reader.Get(ctx, client.ObjectKey{Namespace: op.Namespace, Name: cronJob}, &c); err != nil {
		return err
	}
	template := c.Spec.JobTemplate
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: op.Namespace, Name: engine.JobName(op.UID, cronJob), Labels: template.Labels, Annotations: template.Annotations,
		// The CronJob's history limit or a time to live could delete the Job before its result is read.
		OwnerReferences: []metav1.OwnerReference{ownerReference("DisasterOperation", op)},
	}}
	job.Spec.TTLSecondsAfterFinished = nil
	metav1.SetMetaDataLabel(&job.ObjectMeta, v1.LabelInstance, j.instance.Name)
	log.FromContext(ctx).Info("starting a sync Job", "operation", op.Name, "job", job.Name)
	return client.IgnoreAlreadyExists(j.client.Create(ctx, job))
}

func ownerReference(kind string, owner client.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
}
