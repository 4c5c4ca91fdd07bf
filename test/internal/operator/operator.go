// Package operator stands in for the Testudo operator. It follows what docs/testudo.md says that Testudo does,
// harmful parts included, and makes its writes under Testudo's identities. It copies nothing: a sync only counts itself.
//
// It leaves alone every instance without AnnotationOperated, so that a test can also play Testudo by hand.
package operator

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	"driftguard.io/driftguard/test/sandbox"
)

const (
	// AnnotationOperated on an instance has the stand-in run it.
	AnnotationOperated = "sandbox.driftguard.io/operated"
	// AnnotationBetweenPolls keeps it from judging drift, as Testudo does for up to a minute.
	AnnotationBetweenPolls = "sandbox.driftguard.io/between-polls"

	// User is the operator's identity on the hub.
	User = "system:serviceaccount:disaster-system:disaster-operator-controller-manager"
	// Console is that of Testudo's console.
	Console = "system:serviceaccount:disaster-system:disaster-server"
)

// Operator is the stand-in.
type Operator struct {
	hub     client.Client
	members map[v1.ClusterName]client.Client
	// recorded are the counts that Testudo keeps on the hub, by instance.
	recorded map[string]map[v1.WorkloadRef]int32
}

// Start runs the stand-in until ctx ends.
func Start(ctx context.Context, s *sandbox.Sandbox) (*Operator, error) {
	hub, err := s.Hub.As(User)
	if err != nil {
		return nil, err
	}
	o := &Operator{hub: hub, members: map[v1.ClusterName]client.Client{}, recorded: map[string]map[v1.WorkloadRef]int32{}}
	for _, c := range []*sandbox.Cluster{s.East, s.West} {
		if o.members[v1.ClusterName(c.Name)], err = c.As(sandbox.TestudoMember); err != nil {
			return nil, err
		}
	}
	go wait.UntilWithContext(ctx, o.pass, 100*time.Millisecond)
	return o, nil
}

// pass does one round of all of Testudo's controllers. What fails is tried again in the next.
func (o *Operator) pass(ctx context.Context) {
	operated := map[string]*instance{}
	for _, i := range list[instance](ctx, o, testudo.KindInstance) {
		if i.Annotations[AnnotationOperated] != "" {
			operated[i.Name] = i
			o.runSyncs(ctx, i)
			o.reconcile(ctx, i)
		}
	}
	if len(operated) == 0 {
		return
	}
	operations := list[operation](ctx, o, testudo.KindOperation)
	for _, op := range operations {
		switch owner := op.Labels[labelOwner]; {
		case owner != "" && operated[op.Spec.InstanceName] != nil && !slices.ContainsFunc(operations, func(other *operation) bool { return other.Name == owner }):
			// This stands in for the garbage collector.
			_ = o.hub.Delete(ctx, named(testudo.KindOperation, op.Name))
		case op.Status.State == v1.Completed || op.Status.State == v1.Failed:
		case op.Spec.GroupName != "":
			o.runGroup(ctx, op, operated)
		case operated[op.Spec.InstanceName] != nil:
			o.run(ctx, op, operated[op.Spec.InstanceName])
		}
	}
}

func list[T any](ctx context.Context, o *Operator, kind testudo.Kind) (items []*T) {
	objects, _ := kind.List(ctx, o.hub, v1.DefaultNamespace)
	for _, object := range objects {
		item := new(T)
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, item) == nil {
			items = append(items, item)
		}
	}
	return items
}

func get[T any](ctx context.Context, o *Operator, kind testudo.Kind, name string) (*T, error) {
	object, item := kind.New(), new(T)
	if err := o.hub.Get(ctx, client.ObjectKey{Namespace: v1.DefaultNamespace, Name: name}, object); err != nil {
		return item, err
	}
	return item, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, item)
}

func named(kind testudo.Kind, name string) client.Object {
	object := kind.New()
	object.SetNamespace(v1.DefaultNamespace)
	object.SetName(name)
	return object
}

func merge(field string, value any) client.Patch {
	body, _ := json.Marshal(map[string]any{field: value})
	return client.RawPatch(types.MergePatchType, body)
}

func (o *Operator) setStatus(ctx context.Context, kind testudo.Kind, name string, status any) {
	_ = o.hub.Status().Patch(ctx, named(kind, name), merge("status", status))
}

func (o *Operator) create(ctx context.Context, kind testudo.Kind, meta metav1.ObjectMeta, spec any) error {
	object := kind.New()
	object.SetNamespace(v1.DefaultNamespace)
	object.SetName(meta.Name)
	object.SetLabels(meta.Labels)
	object.Object["spec"] = spec
	return o.hub.Create(ctx, object)
}
