package drift

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "driftguard.io/driftguard/api/v1"
)

// Pod is a pod that has not ended. It may be terminating, and still write.
type Pod struct {
	Namespace, Name string
	// Job is set for a Job, which can make a pod for as long as it has not ended.
	Job bool
	// Workload is the covered one that is behind the pod, and may be gone. It is zero for a pod of anything else.
	Workload v1.WorkloadRef
	// Orphan is set if the pod has no controller. Only an orphan has Labels.
	Orphan bool
	Labels labels.Set
	// Trouble says why it is not ready, if its status does.
	Trouble string
}

func (p Pod) String() string {
	if p.Job {
		return "Job " + p.Namespace + "/" + p.Name
	}
	return "Pod " + p.Namespace + "/" + p.Name
}

// PodOwners returns the sample's workloads with the selectors of their pods.
func (s Sample) PodOwners() []v1.PodOwner {
	owners := make([]v1.PodOwner, len(s.Workloads))
	for n, w := range s.Workloads {
		owners[n] = v1.PodOwner{WorkloadRef: w.WorkloadRef, Selector: s.Selectors[w.WorkloadRef]}
	}
	return owners
}

// PodsOf returns the pods that the workloads made, whether or not those still exist. A pod
// with a controller is judged by that alone, since a selector also matches others' pods.
func (s Sample) PodsOf(owners []v1.PodOwner) []Pod {
	if len(s.Pods) == 0 {
		return nil
	}
	made, selectors := map[v1.WorkloadRef]bool{}, map[string][]labels.Selector{}
	for _, owner := range owners {
		made[stem(owner.WorkloadRef)] = true
		if selector, err := labels.Parse(owner.Selector); err == nil && !selector.Empty() {
			selectors[owner.Namespace] = append(selectors[owner.Namespace], selector)
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Pods), func(pod Pod) bool {
		if pod.Orphan {
			return !slices.ContainsFunc(selectors[pod.Namespace], func(selector labels.Selector) bool { return selector.Matches(pod.Labels) })
		}
		return !made[stem(pod.Workload)]
	})
}

// Troubles returns, for each of the workloads that has a pod in trouble, what is wrong with the first.
func (s Sample) Troubles(refs []v1.WorkloadRef) map[v1.WorkloadRef]string {
	byStem := map[v1.WorkloadRef]string{}
	for _, pod := range slices.Backward(s.Pods) {
		if pod.Trouble != "" {
			byStem[stem(pod.Workload)] = "Pod " + pod.Name + ": " + pod.Trouble
		}
	}
	troubles := map[v1.WorkloadRef]string{}
	for _, ref := range refs {
		troubles[ref] = byStem[stem(ref)]
	}
	return troubles
}

// stem cuts a name to what survives in that of a ReplicaSet, beside the template's hash.
func stem(ref v1.WorkloadRef) v1.WorkloadRef {
	const most = 240
	ref.Name = ref.Name[:min(len(ref.Name), most)]
	return ref
}
