package member

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// about points a request at a kind's objects. Any group's client will do, since they share one scheme.
func about(request *rest.Request, kind *workload.Kind, namespace string) *rest.Request {
	return request.AbsPath("/apis", kind.Resource.Group, kind.Resource.Version).
		NamespaceIfScoped(namespace, namespace != metav1.NamespaceAll).Resource(kind.Resource.Resource)
}

func kindLister(client kubernetes.Interface, kind *workload.Kind, namespace string, options metav1.ListOptions) lister {
	get := func(o metav1.ListOptions) *rest.Request {
		return about(client.CoreV1().RESTClient().Get(), kind, namespace).VersionedParams(&o, scheme.ParameterCodec)
	}
	return lister{
		options: options,
		list:    func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return get(o).Do(ctx).Get() },
		watch: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.Watch = true
			return get(o).Watch(ctx)
		},
	}
}

func kindOf(ref v1.WorkloadRef) (*workload.Kind, error) {
	if kind := workload.Named(ref.Kind); kind != nil {
		return kind, nil
	}
	return nil, fmt.Errorf("this version of driftguard knows no kind %q", ref.Kind)
}

// Workload is one that was read by name. The test harness exports this type, so it keeps its place.
type Workload workload.Workload

// GetWorkload reads one workload from an API server.
func GetWorkload(ctx context.Context, client kubernetes.Interface, ref v1.WorkloadRef) (Workload, error) {
	kind, err := kindOf(ref)
	if err != nil {
		return Workload{}, err
	}
	object := kind.New()
	if err := about(client.CoreV1().RESTClient().Get(), kind, ref.Namespace).Name(ref.Name).Do(ctx).Into(object); err != nil {
		return Workload{}, err
	}
	return Workload(*kind.Read(object)), nil
}

// ListWorkloads reads whole workloads, where Read gives only their counts.
func ListWorkloads(ctx context.Context, client kubernetes.Interface, scope drift.Scope) ([]workload.Workload, error) {
	var workloads []workload.Workload
	for _, namespace := range scope.Keys() {
		for _, kind := range workload.Kinds {
			l := kindLister(client, kind, namespace, metav1.ListOptions{LabelSelector: scope.Selector.String()})
			if _, err := l.each(ctx, pageTimeout, func(object runtime.Object) { workloads = append(workloads, *kind.Read(object)) }); err != nil {
				return nil, err
			}
		}
	}
	return workloads, nil
}

// Scale stops or starts a workload, as driftguard's field manager.
func Scale(ctx context.Context, client kubernetes.Interface, w v1.Workload) error {
	_, err := ScaleAndGet(ctx, client, w)
	return err
}

// ScaleAndGet is Scale, and returns what was patched: the workload, or its Scale.
func ScaleAndGet(ctx context.Context, client kubernetes.Interface, w v1.Workload) (runtime.Object, error) {
	request, err := scaleRequest(client, w)
	if err != nil {
		return nil, err
	}
	return request.Do(ctx).Get()
}

// TryScale is Scale as a dry run.
func TryScale(ctx context.Context, client kubernetes.Interface, w v1.Workload) error {
	request, err := scaleRequest(client, w)
	if err != nil {
		return err
	}
	return request.Param("dryRun", metav1.DryRunAll).Do(ctx).Error()
}

func scaleRequest(client kubernetes.Interface, w v1.Workload) (*rest.Request, error) {
	kind, err := kindOf(w.WorkloadRef)
	if err != nil {
		return nil, err
	}
	request := about(client.CoreV1().RESTClient().Patch(types.MergePatchType), kind, w.Namespace).Name(w.Name)
	if kind.Subresource != "" {
		request = request.SubResource(kind.Subresource)
	}
	return request.Param("fieldManager", v1.FieldManager).Body(kind.SetCount(w.Replicas)), nil
}
