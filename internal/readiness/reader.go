package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

const (
	metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	pingTimeout  = 5 * time.Second
	coreAPI      = "/api/v1"
	// leaseSlack is far above a leader's 15 s, to allow for clocks that differ.
	leaseSlack = 5 * time.Minute
)

// reader reads one cluster. If lost is set, every read gives that error.
type reader struct {
	kubernetes.Interface

	cluster v1.ClusterName
	lost    error
	own     bool
}

func fetch[T any](r reader, what string, do func() (T, error)) read[T] {
	result := read[T]{cluster: r.cluster, what: what, err: r.lost, own: r.own}
	if r.lost == nil {
		result.value, result.err = do()
	}
	return result
}

// list reads a collection page by page, and keeps of each item only the fields that T has.
func list[T any](ctx context.Context, r reader, path, accept, selector string) (items []T, err error) {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		o.LabelSelector = selector
		raw, err := r.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", cmp.Or(accept, runtime.ContentTypeJSON)).
			SpecificallyVersionedParams(&o, metav1.ParameterCodec, metav1.SchemeGroupVersion).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		// The pager needs only the page's place in the list.
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		err = json.Unmarshal(raw, &page)
		items = append(items, page.Items...)
		return &metav1.List{ListMeta: page.Metadata}, err
	})
	// Starting again would repeat the items.
	pages.FullListIfExpired = false
	_, _, err = pages.List(ctx, metav1.ListOptions{})
	return items, err
}

func listIn[T any](ctx context.Context, r reader, scope drift.Scope, api, resource, accept string) (all []T, err error) {
	for _, namespace := range scope.Keys() {
		path := api + "/" + resource
		if namespace != metav1.NamespaceAll {
			path = api + "/namespaces/" + namespace + "/" + resource
		}
		items, err := list[T](ctx, r, path, accept, "")
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

// listCustom tells a CRD that is not installed from one that we may not read. RBAC answers before routing, so discovery is asked first.
func listCustom[T any](ctx context.Context, r reader, groupVersion, resource string) (items []T, installed bool, err error) {
	if _, err := r.Discovery().RESTClient().Get().AbsPath("/apis", groupVersion).DoRaw(ctx); apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	items, err = list[T](ctx, r, "/apis/"+groupVersion+"/"+resource, "", "")
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	return items, true, err
}

func names(objects []metav1.PartialObjectMetadata) sets.Set[string] {
	set := sets.New[string]()
	for _, o := range objects {
		set.Insert(strings.TrimPrefix(o.Namespace+"/"+o.Name, "/"))
	}
	return set
}

func (r reader) wholeCluster(ctx context.Context) *cluster {
	c := &cluster{name: r.cluster}
	c.version = fetch(r, "the version", func() (string, error) {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		start := time.Now()
		version, err := member.ServerVersion(ctx, r)
		c.latency = time.Since(start)
		return version, err
	})
	r.lost = c.version.err

	classes := func(groupVersion, resource string) read[sets.Set[string]] {
		return fetch(r, resource, func() (sets.Set[string], error) {
			objects, err := list[metav1.PartialObjectMetadata](ctx, r, "/apis/"+groupVersion+"/"+resource, metadataOnly, "")
			return names(objects), err
		})
	}
	c.storageClasses = classes("storage.k8s.io/v1", "storageclasses")
	c.priorityClasses = classes("scheduling.k8s.io/v1", "priorityclasses")
	c.runtimeClasses = classes("node.k8s.io/v1", "runtimeclasses")
	c.apis, c.nodes, c.gitOps, c.operators, c.longhorn = r.apis(ctx), r.nodes(ctx), r.gitOps(ctx), r.operators(ctx), r.longhorn(ctx)
	leases := fetch(r, "leases", func() ([]coordinationv1.Lease, error) {
		return list[coordinationv1.Lease](ctx, r, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", "", "")
	})
	c.apiServers, c.silent = derive(leases, countAPIServers), derive(leases, silentComponents)
	c.readyz = fetch(r, "/readyz", func() (string, error) {
		// A failing check is a 500 whose body names it.
		raw, err := r.Discovery().RESTClient().Get().AbsPath("/readyz").Param("verbose", "true").DoRaw(ctx)
		if strings.Contains(string(raw), "[-]") {
			err = nil
		}
		return string(raw), err
	})
	return c
}

func derive[T, U any](from read[T], f func(T) U) read[U] {
	return read[U]{value: f(from.value), err: from.err, cluster: from.cluster, what: from.what, own: from.own}
}

func countAPIServers(leases []coordinationv1.Lease) (count int) {
	for _, lease := range leases {
		if lease.Labels["apiserver.kubernetes.io/identity"] == "kube-apiserver" {
			count++
		}
	}
	return count
}

// silentComponents says nothing of one that has no Lease, which is so without leader election and with some providers.
func silentComponents(leases []coordinationv1.Lease) (names []string) {
	for _, lease := range leases {
		needed := lease.Name == "kube-controller-manager" || lease.Name == "kube-scheduler"
		if needed && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) > leaseSlack {
			names = append(names, lease.Name)
		}
	}
	return names
}

func (r reader) apis(ctx context.Context) read[sets.Set[string]] {
	return fetch(r, "discovery", func() (sets.Set[string], error) {
		_, lists, err := r.Discovery().ServerGroupsAndResourcesWithContext(ctx)
		served := sets.New[string]()
		for _, l := range lists {
			served.Insert(l.GroupVersion)
			for _, resource := range l.APIResources {
				if !strings.Contains(resource.Name, "/") {
					served.Insert(l.GroupVersion + " " + resource.Name)
				}
			}
		}
		// An aggregated API that is down is, for our purpose, not served.
		if discovery.IsGroupDiscoveryFailedError(err) {
			err = nil
		}
		return served, err
	})
}

func (r reader) nodes(ctx context.Context) read[[]corev1.Node] {
	return fetch(r, "nodes", func() (nodes []corev1.Node, err error) {
		page := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return r.CoreV1().Nodes().List(ctx, o)
		}
		err = pager.New(page).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			if n, ok := object.(*corev1.Node); ok {
				ready := slices.DeleteFunc(slices.Clone(n.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady })
				nodes = append(nodes, corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: n.Name, UID: n.UID, Labels: n.Labels}, Spec: n.Spec,
					Status: corev1.NodeStatus{Allocatable: n.Status.Allocatable, NodeInfo: n.Status.NodeInfo, Conditions: ready},
				})
			}
			return nil
		})
		return nodes, err
	})
}

func (r reader) placedPods(ctx context.Context) read[[]placedPod] {
	return fetch(r, "pods", func() (pods []placedPod, err error) {
		page := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return r.CoreV1().Pods("").List(ctx, o)
		}
		pages := pager.New(page)
		pages.PageBufferSize = 0
		options := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
		err = pages.EachListItem(ctx, options, func(object runtime.Object) error {
			if pod, ok := object.(*corev1.Pod); ok {
				pods = append(pods, place(pod, pod.Spec.NodeName))
			}
			return nil
		})
		return pods, err
	})
}

// operators returns the Deployments of the tools that sync, by the labels that their own installers set.
func (r reader) operators(ctx context.Context) read[[]workload.Workload] {
	return fetch(r, "deployments", func() (all []workload.Workload, err error) {
		for _, selector := range []*metav1.LabelSelector{
			{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app.kubernetes.io/part-of", Operator: metav1.LabelSelectorOpIn, Values: []string{"argocd", "flux"}}}},
			{MatchLabels: map[string]string{"component": "velero"}},
		} {
			scope, _ := drift.NewScope(nil, selector)
			found, err := member.ListWorkloads(ctx, r, nil, scope.Keys(), scope.Selector.String())
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
		return all, nil
	})
}
