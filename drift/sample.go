// Package drift turns workloads into a cluster's role, and two roles into a
// verdict. It is pure: somebody else reads the clusters.
package drift

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/memory"
)

// Role is what a cluster's replica counts say that it is doing.
type Role string

// The roles.
const (
	Active  Role = "Active"
	Standby Role = "Standby"
	Unknown Role = "Unknown"
)

// Sample is one cluster's workloads within one scope, or the reason why they could not be read.
type Sample struct {
	Workloads []v1.Workload
	Err       error
	// Transient is set if Err is that of one read, from a member that is not known to be lost.
	Transient bool

	// DeletesClaims are the StatefulSets whose claims are deleted when they are scaled down.
	DeletesClaims []v1.WorkloadRef
	// Paused are the Deployments whose rollout is paused.
	Paused []v1.WorkloadRef
	// Outside are above zero in the scope's namespaces, but are not selected. Only a sample from the watches has them.
	Outside []v1.WorkloadRef
	// Down are above zero, and have no ready pod.
	Down []v1.WorkloadRef
	// UIDs are those of the workloads, in no order.
	UIDs []types.UID
	// ClaimOwners are the UIDs of the StatefulSets whose claims are deleted with them.
	ClaimOwners []types.UID
	// Namespaces has the UID of each in scope, or nothing for one that is gone. It is nil if they were not read.
	Namespaces map[string]types.UID
	// Memory is nil if the member's copy of the record was not asked for.
	Memory *memory.Copy
	// Remembered is nil if the member's copy of the counts was not asked for, or could not be read.
	Remembered *memory.Counts

	// The rest costs too much to keep or to read for every sample. It is empty unless asked for.

	// Selectors find each workload's pods.
	Selectors map[v1.WorkloadRef]string
	// Unready are above zero, and not fully ready.
	Unready []v1.WorkloadRef
	// Progress says how far each of those has got.
	Progress map[v1.WorkloadRef]Progress
	// Unsettled have pods by their status, or a controller that has yet to see their spec.
	Unsettled []v1.WorkloadRef
	// Pods are those in the scope's namespaces that have not ended.
	Pods []Pod
}

// Progress is how far a workload is from ready.
type Progress struct {
	Ready int32
	// Failure is its controller's reason for making no pod, if it gives one.
	Failure string
}

// Serves reports whether any workload has a ready pod.
func (s Sample) Serves() bool { return len(s.Running()) > len(s.Down) }

// ServesAllOf reports whether every workload that has a ready pod in the other cluster has one here.
func (s Sample) ServesAllOf(other Sample) bool { return s.serving().IsSuperset(other.serving()) }

func (s Sample) serving() sets.Set[v1.WorkloadRef] {
	return sets.New(Refs(s.Running())...).Delete(s.Down...)
}

// Empty reports whether the cluster was read, and has no workload in scope.
func (s Sample) Empty() bool { return s.Err == nil && len(s.Workloads) == 0 }

// Lost reports whether the member is lost, which takes more than one failed read.
func (s Sample) Lost() bool { return s.Err != nil && !s.Transient }

// Role is Active if any workload is above zero, and Standby if there are workloads and none is.
func (s Sample) Role() Role {
	switch {
	case s.Err != nil || len(s.Workloads) == 0:
		return Unknown
	case len(s.Running()) > 0:
		return Active
	default:
		return Standby
	}
}

// Running returns the workloads above zero.
func (s Sample) Running() []v1.Workload {
	var running []v1.Workload
	for _, w := range s.Workloads {
		if w.Replicas > 0 {
			running = append(running, w)
		}
	}
	return running
}

// Zeroable splits the running workloads into those that can be scaled to zero, and those that would lose their claims.
func (s Sample) Zeroable() (safe, unsafe []v1.WorkloadRef) {
	for _, w := range s.Running() {
		if slices.Contains(s.DeletesClaims, w.WorkloadRef) {
			unsafe = append(unsafe, w.WorkloadRef)
		} else {
			safe = append(safe, w.WorkloadRef)
		}
	}
	return safe, unsafe
}

// Raises returns the workloads that are at zero and are wanted above it, with the wanted counts.
func (s Sample) Raises(wanted map[v1.WorkloadRef]int32) []v1.Workload {
	var raises []v1.Workload
	for _, w := range s.Workloads {
		if w.Replicas == 0 && wanted[w.WorkloadRef] > 0 {
			raises = append(raises, v1.Workload{WorkloadRef: w.WorkloadRef, Replicas: wanted[w.WorkloadRef]})
		}
	}
	return raises
}

// Counts indexes workloads by name.
func Counts(workloads []v1.Workload) map[v1.WorkloadRef]int32 {
	counts := make(map[v1.WorkloadRef]int32, len(workloads))
	for _, w := range workloads {
		counts[w.WorkloadRef] = w.Replicas
	}
	return counts
}

// Refs returns the names of workloads.
func Refs(workloads []v1.Workload) []v1.WorkloadRef {
	refs := make([]v1.WorkloadRef, len(workloads))
	for n, w := range workloads {
		refs[n] = w.WorkloadRef
	}
	return refs
}

// Compare is the order in which workloads are listed everywhere.
func Compare(a, b v1.WorkloadRef) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

func (s Sample) summary() string {
	running := s.Running()
	var desired int64
	for _, w := range running {
		desired += int64(w.Replicas)
	}
	return fmt.Sprintf("role=%s workloads=%d nonZeroWorkloads=%d zeroWorkloads=%d desiredReplicas=%d",
		s.Role(), len(s.Workloads), len(running), len(s.Workloads)-len(running), desired)
}

// Samples holds a sample of each cluster. It knows no roles, so it stays valid when they swap.
type Samples map[v1.ClusterName]Sample

var errNotSampled = errors.New("not sampled")

// Of returns a cluster's sample. One that was not taken counts as unreadable.
func (s Samples) Of(cluster v1.ClusterName) Sample {
	if sample, ok := s[cluster]; ok {
		return sample
	}
	return Sample{Err: errNotSampled}
}

// Readable returns the clusters whose sample is no error.
func (s Samples) Readable() []v1.ClusterName {
	var clusters []v1.ClusterName
	for cluster, sample := range s {
		if sample.Err == nil {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// Remembered returns the newer of the members' copies of the counts, and whether either was read.
func (s Samples) Remembered() (newest memory.Counts, known bool) {
	for _, sample := range s {
		if counts := sample.Remembered; counts != nil && (!known || counts.Updated.After(newest.Updated)) {
			newest, known = *counts, true
		}
	}
	return newest, known
}
