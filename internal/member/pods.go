package member

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// readPods says which covered workload is behind each pod, and behind each Job if the kinds make any.
// It never lists the whole cluster, whose pods may be a hundred times the application's.
func readPods(ctx context.Context, client kubernetes.Interface, kinds workload.Set, namespaces []string, sample drift.Sample) ([]drift.Pod, error) {
	var pods []drift.Pod
	var makers []workload.ID
	jobOwners := workload.Family{}
	if kind := kinds.Find(func(k *workload.Kind) bool { return k.MakesJobs }); kind != nil {
		if err := eachJob(ctx, client, namespaces, func(job *batchv1.Job) {
			jobOwners[workload.JobID(job)] = workload.Owner(job)
			if mayRun(job) {
				pods, makers = append(pods, drift.Pod{Namespace: job.Namespace, Name: job.Name, Job: true}), append(makers, workload.JobID(job))
			}
		}); err != nil {
			return nil, &KindError{kind, err}
		}
	}
	if err := eachPod(ctx, client, namespaces, func(pod *corev1.Pod) {
		trimmed := drift.Pod{Namespace: pod.Namespace, Name: pod.Name, Trouble: trouble(pod)}
		if metav1.GetControllerOf(pod) == nil {
			trimmed.Orphan, trimmed.Labels = true, pod.Labels
		}
		pods, makers = append(pods, trimmed), append(makers, workload.Maker(pod))
	}); err != nil {
		return nil, err
	}

	for n, maker := range makers {
		for _, id := range jobOwners.Line(maker) {
			if _, owned := sample.Owners[id.WorkloadRef]; owned || kinds.Of(id) != nil {
				pods[n].Workload, pods[n].Orphan = sample.Top(id.WorkloadRef), false
			}
		}
	}
	slices.SortFunc(pods, func(a, b drift.Pod) int { return strings.Compare(a.String(), b.String()) })
	return pods, nil
}

// eachPod passes on the pods that have not ended, one at a time.
func eachPod(ctx context.Context, client kubernetes.Interface, namespaces []string, see func(*corev1.Pod)) error {
	return eachIn(ctx, namespaces, see, func(namespace string) lister {
		return newLister(client.CoreV1().Pods(namespace), metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	})
}

func eachJob(ctx context.Context, client kubernetes.Interface, namespaces []string, see func(*batchv1.Job)) error {
	return eachIn(ctx, namespaces, see, func(namespace string) lister {
		return newLister(client.BatchV1().Jobs(namespace), metav1.ListOptions{})
	})
}

func eachIn[T runtime.Object](ctx context.Context, namespaces []string, see func(T), in func(namespace string) lister) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxFanOut)
	for _, namespace := range namespaces {
		group.Go(func() error {
			_, err := in(namespace).each(ctx, callTimeout, func(object runtime.Object) {
				mu.Lock()
				defer mu.Unlock()
				see(object.(T))
			})
			return err
		})
	}
	return group.Wait()
}

// mayRun reports whether a Job can still make a pod.
func mayRun(job *batchv1.Job) bool {
	return !ptr.Deref(job.Spec.Suspend, false) && !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

// trouble returns the most telling reason in a pod's status for its not being ready.
func trouble(pod *corev1.Pod) string {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
			return strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	for _, t := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReady} {
		for _, c := range pod.Status.Conditions {
			if c.Type == t && c.Status != corev1.ConditionTrue {
				return strings.TrimSuffix(cmp.Or(c.Reason, "not "+string(t))+": "+c.Message, ": ")
			}
		}
	}
	return ""
}
