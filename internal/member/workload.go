package member

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Workload is what a Deployment and a StatefulSet have in common.
type Workload struct {
	metav1.ObjectMeta

	Kind     v1.Kind
	Selector *metav1.LabelSelector
	Template corev1.PodTemplateSpec
	// ClaimTemplates are a StatefulSet's.
	ClaimTemplates []corev1.PersistentVolumeClaim
	// Replicas is the spec's count. The others are the status's, as of ObservedGeneration.
	Replicas, Current, Updated, Ready int32
	ObservedGeneration                int64
	// Paused is a Deployment's. DeletesClaims is set for a StatefulSet that loses its claims when it is scaled down.
	Paused, DeletesClaims bool
	// OwnsClaims is set for a StatefulSet whose claims are deleted with it.
	OwnsClaims bool
}

// Ref names the workload.
func (w *Workload) Ref() v1.WorkloadRef {
	return v1.WorkloadRef{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}
}

// GetWorkload reads one workload from an API server.
func GetWorkload(ctx context.Context, client kubernetes.Interface, ref v1.WorkloadRef) (Workload, error) {
	if ref.Kind == v1.KindStatefulSet {
		s, err := client.AppsV1().StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return Workload{}, err
		}
		return ofStatefulSet(s), nil
	}
	d, err := client.AppsV1().Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return Workload{}, err
	}
	return ofDeployment(d), nil
}

// ListWorkloads reads whole workloads, where Read gives only their counts.
func ListWorkloads(ctx context.Context, client kubernetes.Interface, scope drift.Scope) ([]Workload, error) {
	var workloads []Workload
	options := metav1.ListOptions{LabelSelector: scope.Selector.String()}
	for _, namespace := range scope.Keys() {
		deployments, err := client.AppsV1().Deployments(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		statefulSets, err := client.AppsV1().StatefulSets(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for n := range deployments.Items {
			workloads = append(workloads, ofDeployment(&deployments.Items[n]))
		}
		for n := range statefulSets.Items {
			workloads = append(workloads, ofStatefulSet(&statefulSets.Items[n]))
		}
	}
	return workloads, nil
}

// Scale sets a count through the scale subresource, as driftguard's field manager.
func Scale(ctx context.Context, client kubernetes.Interface, w v1.Workload) error {
	resource := "deployments"
	if w.Kind == v1.KindStatefulSet {
		resource = "statefulsets"
	}
	return client.AppsV1().RESTClient().Patch(types.MergePatchType).
		Namespace(w.Namespace).Resource(resource).Name(w.Name).SubResource("scale").Param("fieldManager", v1.FieldManager).
		Body(fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, w.Replicas)).Do(ctx).Error()
}

// workloadOf returns nil for an object of any other kind.
func workloadOf(object runtime.Object) *Workload {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return new(ofDeployment(o))
	case *appsv1.StatefulSet:
		return new(ofStatefulSet(o))
	}
	return nil
}

func ofDeployment(d *appsv1.Deployment) Workload {
	return Workload{
		ObjectMeta: d.ObjectMeta, Kind: v1.KindDeployment, Selector: d.Spec.Selector, Template: d.Spec.Template,
		Replicas: ptr.Deref(d.Spec.Replicas, 1), Current: d.Status.Replicas, Ready: d.Status.ReadyReplicas,
		Updated: d.Status.UpdatedReplicas, ObservedGeneration: d.Status.ObservedGeneration, Paused: d.Spec.Paused,
	}
}

func ofStatefulSet(s *appsv1.StatefulSet) Workload {
	retention := s.Spec.PersistentVolumeClaimRetentionPolicy
	return Workload{
		ObjectMeta: s.ObjectMeta, Kind: v1.KindStatefulSet, Selector: s.Spec.Selector, Template: s.Spec.Template, ClaimTemplates: s.Spec.VolumeClaimTemplates,
		Replicas: ptr.Deref(s.Spec.Replicas, 1), Current: s.Status.Replicas, Ready: s.Status.ReadyReplicas,
		Updated: s.Status.UpdatedReplicas, ObservedGeneration: s.Status.ObservedGeneration,
		DeletesClaims: retention != nil && retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
		OwnsClaims:    retention != nil && retention.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
	}
}
