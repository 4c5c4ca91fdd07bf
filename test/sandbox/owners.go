package sandbox

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// owners finds what is behind a pod, by kind, since that decides how the pod behaves.
type owners map[string]cache.Store

func newOwners(factory informers.SharedInformerFactory) owners {
	apps := factory.Apps().V1()
	return owners{
		"ReplicaSet":  apps.ReplicaSets().Informer().GetStore(),
		"Deployment":  apps.Deployments().Informer().GetStore(),
		"StatefulSet": apps.StatefulSets().Informer().GetStore(),
		"DaemonSet":   apps.DaemonSets().Informer().GetStore(),
		"Job":         factory.Batch().V1().Jobs().Informer().GetStore(),
	}
}

// stateOf returns the phase and the readiness that a pod should have. A pod whose owner is yet to be seen is not ready.
func (o owners) stateOf(pod *corev1.Pod) (corev1.PodPhase, corev1.ConditionStatus) {
	var top metav1.Object = pod
	for ref := metav1.GetControllerOf(top); ref != nil && o[ref.Kind] != nil; ref = metav1.GetControllerOf(top) {
		owner, found, _ := o[ref.Kind].GetByKey(pod.Namespace + "/" + ref.Name)
		if !found {
			return corev1.PodRunning, corev1.ConditionFalse
		}
		top = owner.(metav1.Object)
	}
	if job, ok := top.(*batchv1.Job); ok {
		for _, c := range job.Status.Conditions {
			switch {
			case c.Status != corev1.ConditionTrue:
			case c.Type == batchv1.JobSuccessCriteriaMet || c.Type == batchv1.JobComplete:
				return corev1.PodSucceeded, corev1.ConditionFalse
			case c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobFailed:
				return corev1.PodFailed, corev1.ConditionFalse
			}
		}
	}
	if top.GetAnnotations()[AnnotationUnready] != "" {
		return corev1.PodRunning, corev1.ConditionFalse
	}
	return corev1.PodRunning, corev1.ConditionTrue
}
