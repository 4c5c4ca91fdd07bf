// Package testudo is the Source for an installation of the Testudo DR operator.
// Testudo owns its objects and runs its operations: they are read unstructured
// here, and never written.
package testudo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
)

// Kind is one of Testudo's kinds.
type Kind string

// The kinds that are read.
const (
	KindCluster   Kind = "Cluster"
	KindConfig    Kind = "DisasterConfig"
	KindInstance  Kind = "DisasterInstance"
	KindOperation Kind = "DisasterOperation"
	KindGroup     Kind = "DisasterGroup"
)

// GVK returns the kind with Testudo's group and version.
func (k Kind) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "testudo.softcdata.com", Version: "v1", Kind: string(k)}
}

// New returns an empty object of the kind.
func (k Kind) New() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.GVK())
	return object
}

// List returns the objects of the kind in a namespace, or in all.
func (k Kind) List(ctx context.Context, reader client.Reader, namespace string) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind((k + "List").GVK())
	err := reader.List(ctx, list, client.InNamespace(namespace))
	return list.Items, err
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return typed, fmt.Errorf("%s %s has an unexpected shape: %w", object.GetKind(), object.GetName(), err)
	}
	return typed, nil
}

func get[T any](ctx context.Context, reader client.Reader, kind Kind, key client.ObjectKey) (*T, error) {
	object := kind.New()
	if err := reader.Get(ctx, key, object); err != nil {
		return nil, err
	}
	return decode[T](object)
}

// instance has only the fields that are read.
type instance struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Config        string                `json:"config"`
		Namespaces    []string              `json:"namespaces"`
		LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	} `json:"spec"`
	Status struct {
		v1.Standing `json:",inline"`

		PrimaryCluster      v1.ClusterName     `json:"primaryCluster"`
		SecondaryCluster    v1.ClusterName     `json:"secondaryCluster"`
		AvailableOperations []v1.OperationType `json:"availableOperations"`
		Conditions          []metav1.Condition `json:"conditions"`
		LastStableFSMState  v1.State           `json:"lastStableFsmState"`
		DataSyncName        string             `json:"dataSyncName"`
		ResourceSyncName    string             `json:"resourceSyncName"`
	} `json:"status"`
}

type config struct {
	Spec v1.DisasterConfigSpec `json:"spec"`
}

type group struct {
	Spec struct {
		Levels [][]string `json:"levels"`
		Policy struct {
			FailPolicy string `json:"failPolicy"`
		} `json:"policy"`
	} `json:"spec"`
}

// continues reports whether the group goes on past an instance whose operation fails.
func (g *group) continues() bool { return g.Spec.Policy.FailPolicy == "Continue" }

// labelOwnerOperation marks an operation that Testudo made for one instance of a group's.
const labelOwnerOperation = "testudo.softcdata.com/owner-operation"

// The operation types that only Testudo has.
const (
	OperationDrill        v1.OperationType = "drill"
	OperationDrillCleanup v1.OperationType = "drill-cleanup"
)

// Operation is one of Testudo's DisasterOperations.
type Operation struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		InstanceName  string           `json:"instanceName"`
		GroupName     string           `json:"groupName"`
		OperationType v1.OperationType `json:"operationType"`
		DrillConfig   struct {
			TargetCluster    v1.ClusterName    `json:"targetCluster"`
			NamespaceMapping map[string]string `json:"namespaceMapping"`
		} `json:"drillConfig"`
	} `json:"spec"`
	Status struct {
		State v1.Progress `json:"state"`
	} `json:"status"`
}

func (o *Operation) inFlight() bool {
	return o.Status.State == "" || o.Status.State == v1.Pending || o.Status.State == v1.Running
}

// Instances returns the names of the instances that the operation acts on, itself or through its group.
func (o *Operation) Instances(ctx context.Context, reader client.Reader) ([]string, error) {
	var names []string
	if o.Spec.InstanceName != "" {
		names = append(names, o.Spec.InstanceName)
	}
	if o.Spec.GroupName != "" {
		g, err := get[group](ctx, reader, KindGroup, client.ObjectKey{Namespace: o.Namespace, Name: o.Spec.GroupName})
		if err != nil {
			return names, client.IgnoreNotFound(err)
		}
		names = append(names, slices.Concat(g.Spec.Levels...)...)
	}
	return names, nil
}

// ofGroup reports whether it is a group's operation, or one of its children.
func (o *Operation) ofGroup() bool {
	return o.Spec.GroupName != "" || o.Labels[labelOwnerOperation] != ""
}

func (o *Operation) isDrill() bool {
	return o.Spec.OperationType == OperationDrill || o.Spec.OperationType == OperationDrillCleanup
}

// drillTarget returns the cluster that a drill or its cleanup acts on.
func (o *Operation) drillTarget(secondary v1.ClusterName) v1.ClusterName {
	return cmp.Or(o.Spec.DrillConfig.TargetCluster, secondary)
}

// drillsInto reports whether a drill restores into these namespaces, and starts their workloads.
func (o *Operation) drillsInto(namespaces []string) bool {
	mapping := o.Spec.DrillConfig.NamespaceMapping
	unmapped := func(namespace string) bool { return mapping[namespace] == "" }
	return len(namespaces) == 0 || slices.ContainsFunc(namespaces, unmapped) || len(o.mapsOnto(namespaces)) > 0
}

// drillNamespaces returns all that a drill restores into, or that its cleanup stops or deletes.
func (o *Operation) drillNamespaces(own []string) []string {
	mapping := o.Spec.DrillConfig.NamespaceMapping
	touched := sets.New(slices.Collect(maps.Values(mapping))...)
	for _, namespace := range own {
		if len(mapping) == 0 || mapping[namespace] == "" && o.Spec.OperationType == OperationDrill {
			touched.Insert(namespace)
		}
	}
	return sets.List(touched.Delete(""))
}

// mapsOnto returns those of the namespaces that a drill uses for its copies, and so those that its cleanup deletes.
func (o *Operation) mapsOnto(namespaces []string) []string {
	return sets.List(sets.New(slices.Collect(maps.Values(o.Spec.DrillConfig.NamespaceMapping))...).Intersection(sets.New(namespaces...)))
}

// moves reports whether the operation may scale the instance's workloads.
func (o *Operation) moves(t *instance) bool {
	switch o.Spec.OperationType {
	case v1.OperationFailover, v1.OperationReprotect, v1.OperationUndo, v1.OperationCancel:
		return true
	case OperationDrill, OperationDrillCleanup:
		return o.drillTarget(t.Status.SecondaryCluster) == t.Status.SecondaryCluster && o.drillsInto(t.Spec.Namespaces)
	default:
		return false
	}
}
