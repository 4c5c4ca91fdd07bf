package sandbox

import (
	"context"
	"runtime"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"driftguard.io/driftguard/internal/workload"
)

// AnnotationUnready on a workload keeps the stand-in for the nodes from making it ready.
const AnnotationUnready = "sandbox.driftguard.io/unready"

const (
	// termination is how long a pod takes to stop.
	termination = time.Second
	nodeName    = "stand-in"
	workers     = 4
	// A pod follows its owner's annotation only at a resync. Workloads need one only after a failed write, and there can be thousands.
	podResync, workloadResync = time.Second, 10 * time.Second
)

// startNodes replaces the stand-in for the nodes. A write that fails is made again at the next resync.
func (c *Cluster) startNodes(resync time.Duration, register func(context.Context, informers.SharedInformerFactory)) {
	c.stopNodes()
	ctx, cancel := context.WithCancel(context.Background())
	factory := informers.NewSharedInformerFactory(c.Clientset, resync)
	register(ctx, factory)
	factory.Start(ctx.Done())
	c.stopNodes = cancel
}

// each calls handle with the latest version of an object that has changed. A queue folds the changes of a busy one together.
func each[T interface{ DeepCopy() T }](ctx context.Context, informer cache.SharedIndexInformer, handle func(T)) {
	queue := workqueue.NewTyped[string]()
	context.AfterFunc(ctx, queue.ShutDown)
	add := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			queue.Add(key)
		}
	}
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, object any) { add(object) }})
	for range workers {
		go func() {
			for key, stopped := queue.Get(); !stopped; key, stopped = queue.Get() {
				if object, exists, _ := informer.GetStore().GetByKey(key); exists {
					handle(object.(T).DeepCopy())
				}
				queue.Done(key)
			}
		}()
	}
}

// runWorkloads stands in for the controllers as well: it writes each workload's status, and there are no pods.
func (c *Cluster) runWorkloads(ctx context.Context, factory informers.SharedInformerFactory) {
	ready := func(w metav1.Object, replicas int32) int32 {
		if w.GetAnnotations()[AnnotationUnready] != "" {
			return 0
		}
		return replicas
	}
	each(ctx, factory.Apps().V1().Deployments().Informer(), func(d *appsv1.Deployment) {
		n, up := *d.Spec.Replicas, ready(d, *d.Spec.Replicas)
		if d.Status.ObservedGeneration != d.Generation || d.Status.ReadyReplicas != up {
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: up, AvailableReplicas: up}
			_ = c.Status().Update(ctx, d)
		}
	})
	each(ctx, factory.Apps().V1().StatefulSets().Informer(), func(s *appsv1.StatefulSet) {
		n, up := *s.Spec.Replicas, ready(s, *s.Spec.Replicas)
		if s.Status.ObservedGeneration != s.Generation || s.Status.ReadyReplicas != up {
			s.Status = appsv1.StatefulSetStatus{ObservedGeneration: s.Generation, Replicas: n, UpdatedReplicas: n, CurrentReplicas: n, ReadyReplicas: up, AvailableReplicas: up}
			_ = c.Status().Update(ctx, s)
		}
	})
	each(ctx, factory.Apps().V1().DaemonSets().Informer(), func(d *appsv1.DaemonSet) {
		// There is one node, and it has none of driftguard's labels.
		n := workload.BuiltIn.Aliased("daemonset").Read(d).Replicas
		if up := ready(d, n); d.Status.ObservedGeneration != d.Generation || d.Status.NumberReady != up {
			d.Status = appsv1.DaemonSetStatus{ObservedGeneration: d.Generation, DesiredNumberScheduled: n, CurrentNumberScheduled: n, NumberReady: up, NumberAvailable: up}
			_ = c.Status().Update(ctx, d)
		}
	})
	// A Job has no pods either, so its deletion need not wait for any. It ends only when somebody writes its status.
	each(ctx, factory.Batch().V1().Jobs().Informer(), func(job *batchv1.Job) {
		if at := slices.Index(job.Finalizers, metav1.FinalizerDeleteDependents); at >= 0 {
			job.Finalizers = slices.Delete(job.Finalizers, at, at+1)
			_ = c.Update(ctx, job)
		}
	})
}

// runPods stands in for the scheduler and the kubelet.
func (c *Cluster) runPods(ctx context.Context, factory informers.SharedInformerFactory) {
	owners := newOwners(factory)
	each(ctx, factory.Core().V1().Pods().Informer(), func(pod *corev1.Pod) {
		phase, ready := owners.stateOf(pod)
		switch {
		case pod.DeletionTimestamp != nil:
			time.AfterFunc(termination, func() {
				_ = c.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
			})
		case pod.Spec.NodeName == "":
			binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: nodeName}}
			_ = c.Clientset.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
		case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		case pod.Status.Phase != phase || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == ready }):
			pod.Status.Phase = phase
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}}
			_ = c.Status().Update(ctx, pod)
		}
	})
}

// addNode registers the one node, which is large enough for any test.
func (c *Cluster) addNode(ctx context.Context) (*corev1.Node, error) {
	room := corev1.ResourceList{"cpu": resource.MustParse("1000"), "memory": resource.MustParse("4Ti"), "ephemeral-storage": resource.MustParse("100Ti"), "pods": resource.MustParse("100000")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH}},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	return node, client.IgnoreAlreadyExists(c.Create(ctx, node))
}
