package workload

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "driftguard.io/driftguard/api/v1"
)

// Kind describes one kind of workload. It never changes once it is made.
type Kind struct {
	// Alias is what spec.kinds calls it, and Name what its objects do.
	Alias v1.KindName
	Name  v1.Kind
	// Resource lacks its last part for a WorkloadKind, as only a member can tell that.
	Resource schema.GroupVersionResource
	Stop     Stop
	// Scale is set if the count of a built-in kind is written through /scale.
	Scale bool
	// Trigger is set if it only starts other things, and MakesJobs if Jobs can be among what it starts.
	Trigger, MakesJobs bool
	// Typed returns an empty object. It is nil for a kind that client-go has no type for.
	Typed func() runtime.Object
	// View fills in what is particular to the kind. For an untyped object, the count and the value are there already.
	View func(runtime.Object, *Workload)
	// DeletesClaimsCEL is Workload.DeletesClaims of the variable object, in CEL. It is empty if that is never set.
	DeletesClaimsCEL string
	// Handover returns a patch of a trigger's status that keeps it from repeating the runs up to a time.
	Handover func(rfc3339 string) string

	// Spec is set for a WorkloadKind.
	Spec *v1.WorkloadKindSpec
	// Err says why a name stands for no usable kind. Nothing but Alias is set then.
	Err error

	revision string
}

// Key is equal for two kinds that are described alike.
func (k *Kind) Key() string { return string(k.Alias) + k.revision }

// GroupKind is how an owner reference names the kind.
func (k *Kind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Resource.Group, Kind: string(k.Name)}
}

// Qualified is how kubectl names the kind.
func (k *Kind) Qualified() string {
	return schema.GroupResource{Group: k.Resource.Group, Resource: cmp.Or(k.Resource.Resource, string(k.Name))}.String()
}

// ID names an object of the kind.
func (k *Kind) ID(namespace, name string) ID {
	return ID{k.Resource.Group, v1.WorkloadRef{Kind: k.Name, Namespace: namespace, Name: name}}
}

// New returns an empty object.
func (k *Kind) New() runtime.Object {
	if k.Typed == nil {
		return &unstructured.Unstructured{}
	}
	return k.Typed()
}

// Read returns the workload in an object that New made.
func (k *Kind) Read(object runtime.Object) *Workload {
	w := &Workload{Kind: k.Name, Trigger: k.Trigger}
	switch o := object.(type) {
	case *unstructured.Unstructured:
		w.ObjectMeta = as[metav1.PartialObjectMetadata](o).ObjectMeta
		w.Replicas, w.Value = k.Stop.read(o.Object)
	case metav1.ObjectMetaAccessor:
		w.ObjectMeta = *o.GetObjectMeta().(*metav1.ObjectMeta)
	}
	k.View(object, w)
	return w
}

// as keeps of an untyped object the fields that T has. The member has checked them against its schema.
func as[T any](object runtime.Object) (fields T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &fields)
	return fields
}
