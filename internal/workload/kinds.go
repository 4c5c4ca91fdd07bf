package workload

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
)

// Kinds are all the kinds. To add one, describe it here and run make generate, which writes the members' role.
var Kinds = []*Kind{Deployment, StatefulSet}

// Deployment describes Deployments.
var Deployment = &Kind{
	Name:        v1.KindDeployment,
	Resource:    appsv1.SchemeGroupVersion.WithResource("deployments"),
	CountCEL:    specReplicas,
	SetCount:    setReplicas,
	Subresource: "scale",
	New:         func() runtime.Object { return &appsv1.Deployment{} },
	View: func(object runtime.Object) Workload {
		d := object.(*appsv1.Deployment)
		replicas, seen := ptr.Deref(d.Spec.Replicas, 1), d.Status.ObservedGeneration >= d.Generation
		// A paused Deployment scales the ReplicaSet that it has, which may be of an old template.
		outdated := d.Spec.Paused && d.Status.UpdatedReplicas < replicas
		return Workload{
			ObjectMeta: d.ObjectMeta, Selector: d.Spec.Selector, Template: d.Spec.Template,
			Replicas: replicas, Ready: d.Status.ReadyReplicas, Paused: d.Spec.Paused, Failure: replicaFailure(d),
			Stopped: seen && d.Status.Replicas == 0,
			Serving: seen && d.Status.ReadyReplicas >= replicas && !outdated,
		}
	},
	OwnerOf: func(pod *corev1.Pod, controller *metav1.OwnerReference) (string, bool) {
		// A ReplicaSet's name is the Deployment's and the template's hash.
		name, ok := strings.CutSuffix(controller.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		return name, ok && controller.Kind == "ReplicaSet"
	},
}

func replicaFailure(d *appsv1.Deployment) string {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return string(c.Type) + ": " + c.Message
		}
	}
	return ""
}

// StatefulSet describes StatefulSets.
var StatefulSet = &Kind{
	Name:        v1.KindStatefulSet,
	Resource:    appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	CountCEL:    specReplicas,
	SetCount:    setReplicas,
	Subresource: "scale",
	New:         func() runtime.Object { return &appsv1.StatefulSet{} },
	View: func(object runtime.Object) Workload {
		s := object.(*appsv1.StatefulSet)
		replicas, seen := ptr.Deref(s.Spec.Replicas, 1), s.Status.ObservedGeneration >= s.Generation
		retention := ptr.Deref(s.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
		return Workload{
			ObjectMeta: s.ObjectMeta, Selector: s.Spec.Selector, Template: s.Spec.Template, ClaimTemplates: s.Spec.VolumeClaimTemplates,
			Replicas: replicas, Ready: s.Status.ReadyReplicas,
			Stopped:       seen && s.Status.Replicas == 0,
			Serving:       seen && s.Status.ReadyReplicas >= replicas,
			DeletesClaims: retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
			OwnsClaims:    retention.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
		}
	},
	OwnerOf: func(_ *corev1.Pod, controller *metav1.OwnerReference) (string, bool) {
		return controller.Name, controller.Kind == "StatefulSet"
	},
}

// A Scale at zero leaves its count out.
const specReplicas = `%s.?spec.?replicas.orValue(0)`

func setReplicas(replicas int32) []byte {
	return fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
}
