package member

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// about points a request at a resource's objects. Any group's client will do, since they share one scheme.
func about(request *rest.Request, resource schema.GroupVersionResource, namespace string) *rest.Request {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	return request.AbsPath(root, resource.Group, resource.Version).
		NamespaceIfScoped(namespace, namespace != metav1.NamespaceAll).Resource(resource.Resource)
}

// untyped returns a client on the same connection, for the kinds that the scheme lacks.
func untyped(c kubernetes.Interface) dynamic.Interface {
	typed := c.Discovery().RESTClient().(*rest.RESTClient)
	server := typed.Get().URL()
	server.RawQuery = ""
	// The URL is one that has been parsed, which leaves nothing to fail.
	client, _ := dynamic.NewForConfigAndClient(&rest.Config{Host: server.String(), QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}, typed.Client)
	return client
}

func kindLister(c kubernetes.Interface, kind *workload.Kind, at schema.GroupVersionResource, namespace string, options metav1.ListOptions) lister {
	if kind.Typed == nil {
		l := newLister(untyped(c).Resource(at).Namespace(namespace), options)
		l.kind = kind
		return l
	}
	get := func(o metav1.ListOptions) *rest.Request {
		return about(c.CoreV1().RESTClient().Get(), at, namespace).VersionedParams(&o, scheme.ParameterCodec)
	}
	return lister{
		kind: kind, options: options,
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return get(o).Do(ctx).Get() },
		watch: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.Watch = true
			return get(o).Watch(ctx)
		},
	}
}

// query says which workloads to list.
type query struct {
	namespace, selector string
	// timeout is that of each page.
	timeout time.Duration
}

// eachWorkload passes on a kind's workloads. A member that does not serve the kind has none.
func eachWorkload(ctx context.Context, c kubernetes.Interface, kind *workload.Kind, q query, see func(*workload.Workload)) error {
	discovery, cancel := context.WithTimeout(ctx, q.timeout)
	defer cancel()
	at, err := known(discovery, c, kind)
	if err == nil && at.Resource != "" {
		l := kindLister(c, kind, at.GroupVersionResource, q.namespace, metav1.ListOptions{LabelSelector: q.selector})
		_, err = l.each(ctx, q.timeout, func(object runtime.Object) { see(kind.Read(object)) })
	}
	if err == nil || workload.Defaults.Has(kind) {
		return err
	}
	// RBAC answers before routing does, so only discovery can tell a missing right from a missing kind.
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		at, locateErr := Locate(discovery, c, kind)
		if locateErr == nil && at.Resource == "" {
			return nil
		}
		err = cmp.Or(locateErr, err)
	}
	return &KindError{kind, err}
}

// Workload is one that was read by name. The test harness exports this type, so it keeps its place.
type Workload workload.Workload

// GetWorkload reads one workload from an API server.
func GetWorkload(ctx context.Context, c kubernetes.Interface, kind *workload.Kind, ref v1.WorkloadRef) (Workload, error) {
	at, err := known(ctx, c, kind)
	if err != nil {
		return Workload{}, err
	}
	var object runtime.Object
	if kind.Typed == nil {
		object, err = untyped(c).Resource(at.GroupVersionResource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	} else {
		object, err = about(c.CoreV1().RESTClient().Get(), kind.Resource, ref.Namespace).Name(ref.Name).Do(ctx).Get()
	}
	if err != nil {
		return Workload{}, err
	}
	return Workload(*kind.Read(object)), nil
}

// ListWorkloads reads whole workloads, where Read gives only their counts. selector is empty for all of them.
func ListWorkloads(ctx context.Context, c kubernetes.Interface, kinds workload.Set, namespaces []string, selector string) ([]workload.Workload, error) {
	var workloads []workload.Workload
	for _, namespace := range namespaces {
		for _, kind := range kinds.All() {
			if err := eachWorkload(ctx, c, kind, query{namespace, selector, pageTimeout}, func(w *workload.Workload) { workloads = append(workloads, *w) }); err != nil {
				return nil, err
			}
		}
	}
	return workloads, nil
}
