package readiness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
)

// checkTraffic looks on the standby for the primary's Services and Ingresses. Those that lead to a wanted
// workload are needed. Any other that the scope's selector matches is a risk.
func checkTraffic(s *snapshot, missing reporter, f *findings) {
	lacks := func(kind string, object metav1.ObjectMeta, needed bool) {
		// What has a controller is made again by that.
		if object.Labels[v1.LabelIgnore] == "true" || metav1.GetControllerOf(&object) != nil {
			return
		}
		name, fix := kind+" "+key(object), "create it there, or label it "+v1.LabelIgnore+"=true if it belongs to one cluster"
		if needed {
			missing(name, fix, "leads traffic to the application on %s, but %s lacks it", s.primary.name, s.standby.name)
		} else if s.scope.Selector.Matches(labels.Set(object.Labels)) {
			f.warn(name, fix, "is on %s, but %s lacks it", s.primary.name, s.standby.name)
		}
	}

	services, _ := want(f, s.primary.services)
	needed := sets.New[string]()
	for _, service := range services {
		if selectsWanted(s, service) {
			needed.Insert(key(service.ObjectMeta))
		}
	}
	if others, ok := want(f, s.standby.services); ok {
		for _, service := range services {
			if !slices.ContainsFunc(others, func(other corev1.Service) bool { return key(other.ObjectMeta) == key(service.ObjectMeta) }) {
				lacks("Service", service.ObjectMeta, needed.Has(key(service.ObjectMeta)))
			}
		}
	}

	ingresses, _ := want(f, s.primary.ingresses)
	if others, ok := want(f, s.standby.ingresses); ok {
		for _, ingress := range ingresses {
			if !slices.ContainsFunc(others, func(other networkingv1.Ingress) bool { return key(other.ObjectMeta) == key(ingress.ObjectMeta) }) {
				lacks("Ingress", ingress.ObjectMeta, needed.HasAny(backends(ingress)...))
			}
		}
	}
}

func key(object metav1.ObjectMeta) string { return object.Namespace + "/" + object.Name }

func selectsWanted(s *snapshot, service corev1.Service) bool {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	return !selector.Empty() && slices.ContainsFunc(s.wanted.value, func(wanted v1.Workload) bool {
		if wanted.Namespace != service.Namespace {
			return false
		}
		w := s.primary.workload(wanted.WorkloadRef)
		return w != nil && selector.Matches(labels.Set(w.Template.Labels))
	})
}

// backends returns the Services that an Ingress leads to, as namespace/name.
func backends(ingress networkingv1.Ingress) (services []string) {
	add := func(backend networkingv1.IngressBackend) {
		if backend.Service != nil {
			services = append(services, ingress.Namespace+"/"+backend.Service.Name)
		}
	}
	add(ptr.Deref(ingress.Spec.DefaultBackend, networkingv1.IngressBackend{}))
	for _, rule := range ingress.Spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			add(path.Backend)
		}
	}
	return services
}
