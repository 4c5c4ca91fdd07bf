// Package workload describes the kinds that driftguard samples, guards and moves. It is pure.
// No other package knows one kind from another: they all read the descriptions in kinds.go.
package workload

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "driftguard.io/driftguard/api/v1"
)

// Kind describes one kind of workload.
type Kind struct {
	Name     v1.Kind
	Resource schema.GroupVersionResource
	// New returns an empty object, and View reads one that is of this kind.
	New  func() runtime.Object
	View func(runtime.Object) Workload
	// CountCEL is the count in a match condition, with %s for an object or its Scale. It must not fail on an absent field.
	CountCEL string
	// SetCount returns the merge patch that stops or starts a workload. It goes to Subresource, if there is one.
	SetCount    func(replicas int32) []byte
	Subresource string
	// OwnerOf returns the name of the workload of this kind that made a pod, given the pod's controller.
	OwnerOf func(pod *corev1.Pod, controller *metav1.OwnerReference) (name string, ok bool)
}

// Workload is an object of any kind, as the rest of driftguard sees it.
type Workload struct {
	metav1.ObjectMeta

	Kind           v1.Kind
	Selector       *metav1.LabelSelector
	Template       corev1.PodTemplateSpec
	ClaimTemplates []corev1.PersistentVolumeClaim
	// Replicas is the count that is asked for, and Ready the count of ready pods.
	Replicas, Ready int32
	// Stopped is set once its controller has no pods and will make none. Serving is set once it has all that are asked for.
	Stopped, Serving bool
	// Failure is its controller's reason for making no pod, if its status has one.
	Failure string
	// Paused is set if raising it would start no pod, or those of an old template.
	Paused bool
	// DeletesClaims is set if its claims are deleted when it is scaled down, and OwnsClaims if they are deleted with it.
	DeletesClaims, OwnsClaims bool
}

// Ref names the workload.
func (w *Workload) Ref() v1.WorkloadRef {
	return v1.WorkloadRef{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}
}

// Named returns the kind with a name, or nil.
func Named(name v1.Kind) *Kind { return find(func(k *Kind) bool { return k.Name == name }) }

// OfResource returns the kind that an API resource serves, or nil.
func OfResource(resource string) *Kind {
	return find(func(k *Kind) bool { return k.Resource.Resource == resource })
}

func find(test func(*Kind) bool) *Kind {
	if at := slices.IndexFunc(Kinds, test); at >= 0 {
		return Kinds[at]
	}
	return nil
}

// Read returns the workload in an object that New made.
func (k *Kind) Read(object runtime.Object) *Workload {
	w := k.View(object)
	w.Kind = k.Name
	return &w
}

var byType = func() map[reflect.Type]*Kind {
	kinds := map[reflect.Type]*Kind{}
	for _, kind := range Kinds {
		kinds[reflect.TypeOf(kind.New())] = kind
	}
	return kinds
}()

// Of returns the workload in an object, or nil for an object of any other kind.
func Of(object runtime.Object) *Workload {
	if kind := byType[reflect.TypeOf(object)]; kind != nil {
		return kind.Read(object)
	}
	return nil
}

// Patched returns the resource that SetCount's patch goes to, as RBAC and admission name it.
func (k *Kind) Patched() string {
	if k.Subresource == "" {
		return k.Resource.Resource
	}
	return k.Resource.Resource + "/" + k.Subresource
}

// ByGroup returns the kinds in order, with those of one API group and version together.
func ByGroup() (groups [][]*Kind) {
	for _, kind := range Kinds {
		at := slices.IndexFunc(groups, func(group []*Kind) bool { return group[0].Resource.GroupVersion() == kind.Resource.GroupVersion() })
		if at < 0 {
			groups = append(groups, []*Kind{kind})
		} else {
			groups[at] = append(groups[at], kind)
		}
	}
	return groups
}

// Behind returns the workload that made a pod. It is zero for a pod of anything else.
func Behind(pod *corev1.Pod) v1.WorkloadRef {
	controller := metav1.GetControllerOf(pod)
	if controller == nil {
		return v1.WorkloadRef{}
	}
	for _, kind := range Kinds {
		if name, ok := kind.OwnerOf(pod, controller); ok {
			return v1.WorkloadRef{Kind: kind.Name, Namespace: pod.Namespace, Name: name}
		}
	}
	return v1.WorkloadRef{}
}
