package readiness

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// These read what is one instance's own. reader.go has what is read of a whole cluster.

func (r reader) namespaces(ctx context.Context, names []string) read[map[string]corev1.NamespacePhase] {
	return fetch(r, "namespaces", func() (map[string]corev1.NamespacePhase, error) {
		phases := map[string]corev1.NamespacePhase{}
		for _, name := range names {
			// The member's role can list namespaces, but not get one.
			found, err := r.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
			if err != nil {
				return nil, err
			}
			for _, namespace := range found.Items {
				phases[name] = namespace.Status.Phase
			}
		}
		return phases, nil
	})
}

func (r reader) services(ctx context.Context, scope drift.Scope) read[[]corev1.Service] {
	return fetch(r, "services", func() ([]corev1.Service, error) {
		return listIn[corev1.Service](ctx, r, scope, coreAPI, "services", "")
	})
}

func (r reader) ingresses(ctx context.Context, scope drift.Scope) read[[]networkingv1.Ingress] {
	return fetch(r, "ingresses", func() ([]networkingv1.Ingress, error) {
		return listIn[networkingv1.Ingress](ctx, r, scope, "/apis/networking.k8s.io/v1", "ingresses", "")
	})
}

// namesIn lists only metadata, so a ConfigMap's contents never leave the cluster.
func (r reader) namesIn(ctx context.Context, scope drift.Scope, resource string) read[sets.Set[string]] {
	return fetch(r, resource, func() (sets.Set[string], error) {
		objects, err := listIn[metav1.PartialObjectMetadata](ctx, r, scope, coreAPI, resource, metadataOnly)
		return names(objects), err
	})
}

var errNotOwn = errors.New("the manager never reads Secrets")

// secrets asks for the metadata of each Secret that the wanted workloads name, and returns those that exist.
func (r reader) secrets(ctx context.Context, s *snapshot) read[sets.Set[string]] {
	return fetch(r, "secrets", func() (sets.Set[string], error) {
		if !r.own {
			return nil, errNotOwn
		}
		asked, present := sets.New[string](), sets.New[string]()
		for _, w := range s.wantedOnStandby() {
			refs := referencesOf(&w.Template.Spec)
			for _, name := range append(refs.secrets, refs.pullSecrets...) {
				key := w.Namespace + "/" + name
				if asked.Has(key) {
					continue
				}
				asked.Insert(key)
				err := r.CoreV1().RESTClient().Get().Namespace(w.Namespace).Resource("secrets").Name(name).
					SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").Do(ctx).Error()
				if err == nil {
					present.Insert(key)
				} else if !apierrors.IsNotFound(err) {
					return nil, err
				}
			}
		}
		return present, nil
	})
}

func (r reader) dryRun(ctx context.Context, w *workload.Workload) read[*corev1.Pod] {
	return fetch(r, "a dry run of a pod", func() (*corev1.Pod, error) {
		pod, err := r.CoreV1().Pods(w.Namespace).Create(ctx, podOf(w), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsAlreadyExists(err) {
			return podOf(w), nil
		}
		return pod, err
	})
}
