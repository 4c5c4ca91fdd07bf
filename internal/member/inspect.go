package member

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// inspectTimeout is only a backstop. Each request has its own deadline, so that
// a hung member is found soon and a large instance is still read to the end.
const inspectTimeout = 5 * time.Minute

// Inspection says what to read of a member, for a decision that needs more than counts.
type Inspection struct {
	Scope drift.Scope
	// Planned are read even if they have left the scope.
	Planned []v1.WorkloadRef
	Pods    bool
}

// Inspect is Inspection.Read, from a member of the pool.
func (p *Pool) Inspect(ctx context.Context, name v1.ClusterName, in Inspection) (sample drift.Sample) {
	err := p.CallWithin(ctx, name, inspectTimeout, func(ctx context.Context, client kubernetes.Interface) error {
		sample = in.Read(ctx, client)
		return sample.Err
	})
	if err != nil {
		return p.Failed(name, err)
	}
	return sample
}

// Read returns a sample with all its details. Its requests grow with the namespaces, not with the workloads.
func (in Inspection) Read(ctx context.Context, client kubernetes.Interface) drift.Sample {
	planned, namespaces := sets.New(in.Planned...), sets.New(in.Scope.Namespaces...)
	options := metav1.ListOptions{LabelSelector: in.Scope.Selector.String()}
	for ref := range planned {
		namespaces.Insert(ref.Namespace)
		options.LabelSelector = ""
	}
	sample := drift.Sample{Namespaces: map[string]types.UID{}, Selectors: map[v1.WorkloadRef]string{}, Progress: map[v1.WorkloadRef]drift.Progress{}}
	for _, namespace := range in.Scope.Namespaces {
		sample.Namespaces[namespace] = ""
	}

	var mu sync.Mutex
	see := func(object runtime.Object) {
		mu.Lock()
		defer mu.Unlock()
		if namespace, ok := object.(*corev1.Namespace); ok && slices.Contains(in.Scope.Namespaces, namespace.Name) {
			sample.Namespaces[namespace.Name] = trim(namespace).uid
		}
		if w := workload.Of(object); w != nil && (planned.Has(w.Ref()) || in.Scope.Contains(w.Namespace, labels.Set(w.Labels))) {
			add(&sample, w.Kind, trim(object))
			addDetails(&sample, w)
		}
	}
	var listers []lister
	for _, namespace := range fanOut(sets.List(namespaces)) {
		var named metav1.ListOptions
		if namespace != metav1.NamespaceAll {
			// The member's role can list namespaces, but not get one.
			named.FieldSelector = "metadata.name=" + namespace
		}
		listers = append(listers, newLister(client.CoreV1().Namespaces(), named))
		for _, kind := range workload.Kinds {
			listers = append(listers, kindLister(client, kind, namespace, options))
		}
	}
	err := eachOf(ctx, listers, see)
	if err == nil && in.Pods {
		// After the workloads: a controller that had settled by then makes no pod that this would miss.
		sample.Pods, err = readPods(ctx, client, sets.List(namespaces))
	}
	if err != nil {
		return drift.Sample{Err: Classify(err)}
	}
	return sorted(sample)
}

func eachOf(ctx context.Context, listers []lister, see func(runtime.Object)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxFanOut)
	for _, l := range listers {
		group.Go(func() error {
			_, err := l.each(ctx, callTimeout, see)
			return err
		})
	}
	return group.Wait()
}

func addDetails(sample *drift.Sample, w *workload.Workload) {
	if selector, err := metav1.LabelSelectorAsSelector(w.Selector); err == nil {
		sample.Selectors[w.Ref()] = selector.String()
	}
	if !w.Stopped {
		sample.Unsettled = append(sample.Unsettled, w.Ref())
	}
	if w.Replicas > 0 && !w.Serving {
		sample.Unready = append(sample.Unready, w.Ref())
		sample.Progress[w.Ref()] = drift.Progress{Ready: w.Ready, Failure: w.Failure}
	}
}

// readPods never lists the whole cluster, whose pods may be a hundred times the application's.
func readPods(ctx context.Context, client kubernetes.Interface, namespaces []string) ([]drift.Pod, error) {
	var listers []lister
	for _, namespace := range namespaces {
		listers = append(listers, newLister(client.CoreV1().Pods(namespace), metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}))
	}
	var mu sync.Mutex
	var pods []drift.Pod
	err := eachOf(ctx, listers, func(object runtime.Object) {
		mu.Lock()
		defer mu.Unlock()
		if pod, ok := object.(*corev1.Pod); ok {
			pods = append(pods, trimPod(pod))
		}
	})
	slices.SortFunc(pods, func(a, b drift.Pod) int { return strings.Compare(a.String(), b.String()) })
	return pods, err
}

func trimPod(pod *corev1.Pod) drift.Pod {
	trimmed := drift.Pod{Namespace: pod.Namespace, Name: pod.Name, Workload: workload.Behind(pod), Trouble: trouble(pod)}
	if metav1.GetControllerOf(pod) == nil {
		trimmed.Orphan, trimmed.Labels = true, pod.Labels
	}
	return trimmed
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
