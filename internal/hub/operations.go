package hub

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=disasteroperations,verbs=get;list;watch,namespace=disaster-system

const byInstance = "spec.instanceName"

func instanceName(object client.Object) []string {
	if op, ok := object.(*v1.DisasterOperation); ok {
		return []string{op.Spec.InstanceName}
	}
	return nil
}

// WakeInstance queues the instance of an operation that changed.
var WakeInstance = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, op client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: op.GetNamespace(), Name: instanceName(op)[0]}}}
})

// Operations returns an instance's operations from the cache, oldest first.
func Operations(ctx context.Context, cache client.Reader, instance types.NamespacedName) ([]v1.DisasterOperation, error) {
	var list v1.DisasterOperationList
	err := cache.List(ctx, &list, client.InNamespace(instance.Namespace), client.MatchingFields{byInstance: instance.Name})
	slices.SortFunc(list.Items, func(a, b v1.DisasterOperation) int { return fleet.ByAge(&a, &b) })
	return list.Items, err
}

// Waiting names the operations that are waiting for an instance.
func (s *Source) Waiting(ctx context.Context, instance rules.Instance) ([]string, error) {
	names := func(operations []v1.DisasterOperation) (names []string) {
		for n := range operations {
			if instance.Awaits(&operations[n]) {
				names = append(names, operations[n].Name)
			}
		}
		return names
	}
	cached, err := Operations(ctx, s.Client, types.NamespacedName{Namespace: instance.Namespace, Name: instance.Name})
	if waiting := names(cached); err != nil || len(waiting) > 0 {
		return waiting, err
	}
	// One that was created a moment ago is not in the cache, and has no label yet or a fresh one.
	unlabelled := &client.ListOptions{Raw: &metav1.ListOptions{LabelSelector: "!" + v1.LabelInstance}}
	var live []v1.DisasterOperation
	for _, selector := range []client.ListOption{unlabelled, client.MatchingLabels{v1.LabelInstance: instance.Name}} {
		var list v1.DisasterOperationList
		if err := s.Live.List(ctx, &list, client.InNamespace(instance.Namespace), selector); err != nil {
			return nil, err
		}
		live = append(live, list.Items...)
	}
	return names(live), nil
}
