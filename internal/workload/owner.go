package workload

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "driftguard.io/driftguard/api/v1"
)

// ID names an object of any kind. The group tells apart the kinds that share a name.
type ID struct {
	Group string
	v1.WorkloadRef
}

func idOf(namespace, apiVersion, kind, name string) ID {
	return ID{schema.FromAPIVersionAndKind(apiVersion, kind).Group, v1.WorkloadRef{Kind: v1.Kind(kind), Namespace: namespace, Name: name}}
}

// JobID names a Job.
func JobID(job metav1.Object) ID { return idOf(job.GetNamespace(), "batch/v1", "Job", job.GetName()) }

// PodID names a pod.
func PodID(pod metav1.Object) ID { return idOf(pod.GetNamespace(), "v1", "Pod", pod.GetName()) }

// Owner returns an object's controller, or else its first owner, as some operators mark none. It is zero if there is no owner.
func Owner(object metav1.Object) ID {
	owner := metav1.GetControllerOfNoCopy(object)
	if owners := object.GetOwnerReferences(); owner == nil && len(owners) > 0 {
		owner = &owners[0]
	}
	if owner == nil {
		return ID{}
	}
	return idOf(object.GetNamespace(), owner.APIVersion, owner.Kind, owner.Name)
}

// Maker is Owner for a pod. It steps over the objects that lie between a built-in kind and its pods, by their names.
func Maker(pod metav1.Object) ID {
	owner := Owner(pod)
	if owner.Group == kubeVirt && owner.Kind == "VirtualMachineInstance" {
		return virtualMachine.ID(owner.Namespace, owner.Name)
	}
	if owner.Kind != "ReplicaSet" {
		return owner
	}
	// A ReplicaSet's name is its owner's and the template's hash.
	for kind, label := range map[*Kind]string{Deployment: appsv1.DefaultDeploymentUniqueLabelKey, rollout: "rollouts-pod-template-hash"} {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()[label]); ok {
			return kind.ID(owner.Namespace, name)
		}
	}
	return owner
}

// Family holds the owner of each object that has one.
type Family map[ID]ID

// Line returns an object and its owners, the topmost last. It ends where owners form a circle.
func (f Family) Line(id ID) []ID {
	line := []ID{id}
	for owner := f[id]; owner != (ID{}) && !slices.Contains(line, owner); owner = f[owner] {
		line = append(line, owner)
	}
	return line
}
