// Package drift turns workloads into a cluster's role, and two roles into a
// verdict. It is pure: somebody else reads the clusters.
package drift

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/memory"
	"driftguard.io/driftguard/internal/workload"
)

// Sample is one cluster's workloads within one scope, or the reason why they could not be read.
type Sample struct {
	Workloads []v1.Workload
	Err       error
	// Transient is set if Err is that of one read, from a member that is not known to be lost.
	Transient bool

	// Owners has the covered object that owns or drives a workload. Such a workload is left to it, and is not among Workloads.
	Owners map[v1.WorkloadRef]v1.WorkloadRef
	// Wakers has the trigger that lets a workload idle at zero.
	Wakers map[v1.WorkloadRef]v1.WorkloadRef
	// Lingering are at the stop value, and still run by their status.
	Lingering []v1.WorkloadRef
	// Unstopped are owned, and above zero although their owners are at the stop value.
	Unstopped []v1.Workload
	// DeletesClaims are the StatefulSets whose claims are deleted when they are scaled down, owned ones too.
	DeletesClaims []v1.WorkloadRef
	// Paused are the Deployments whose rollout is paused.
	Paused []v1.WorkloadRef
	// Outside are above zero in the scope's namespaces, but are not selected. Only a sample from the watches has them.
	Outside []v1.WorkloadRef
	// Down are above zero, and have no ready pod.
	Down []v1.WorkloadRef
	// UIDs are those of the workloads that are no triggers, owned ones too, in no order.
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
	// Progress says how far each of those has got, and what is known against each of the next.
	Progress map[v1.WorkloadRef]Progress
	// Unsettled have pods by their status, or a controller that has yet to see their spec.
	Unsettled []v1.WorkloadRef
	// Hazards would spoil a move.
	Hazards []workload.Hazard
	// LastRun is the latest schedule for which any trigger has made a run.
	LastRun time.Time
	// Pods are those in the scope's namespaces that have not ended, with the Jobs if a covered kind makes any.
	Pods []Pod
}

// Progress is how far a workload is from ready.
type Progress struct {
	Ready int32
	// Failure is its controller's reason for making no pod, if it gives one.
	Failure string
}

// Counts indexes the counts of workloads by name.
func Counts(workloads []v1.Workload) map[v1.WorkloadRef]int32 {
	counts := make(map[v1.WorkloadRef]int32, len(workloads))
	for _, w := range workloads {
		counts[w.WorkloadRef] = w.Replicas
	}
	return counts
}

// Triggers returns those of the workloads that only start other things.
func Triggers(workloads []v1.Workload) []v1.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), isProper)
}

// Proper returns the workloads that are no triggers.
func Proper(workloads []v1.Workload) []v1.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w v1.Workload) bool { return w.Trigger })
}

func isProper(w v1.Workload) bool { return !w.Trigger }

// Zeroes returns the workloads as they are once stopped.
func Zeroes(workloads []v1.Workload) []v1.Workload {
	zeroes := make([]v1.Workload, len(workloads))
	for n, w := range workloads {
		zeroes[n] = v1.Workload{WorkloadRef: w.WorkloadRef, Trigger: w.Trigger}
	}
	return zeroes
}

// ByRef indexes workloads by name. Of two with one name, the later wins.
func ByRef(workloads []v1.Workload) map[v1.WorkloadRef]v1.Workload {
	index := make(map[v1.WorkloadRef]v1.Workload, len(workloads))
	for _, w := range workloads {
		index[w.WorkloadRef] = w
	}
	return index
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
	// Large samples spend much of their time here, and cmp.Or would compare all three.
	switch {
	case a.Namespace != b.Namespace:
		return strings.Compare(a.Namespace, b.Namespace)
	case a.Name != b.Name:
		return strings.Compare(a.Name, b.Name)
	}
	return cmp.Compare(a.Kind, b.Kind)
}

func (s Sample) summary() string {
	var running, stopped, desired int64
	for _, w := range s.Workloads {
		switch {
		case w.Trigger:
		case w.Replicas > 0:
			running, desired = running+1, desired+int64(w.Replicas)
		default:
			stopped++
		}
	}
	return fmt.Sprintf("role=%s workloads=%d nonZeroWorkloads=%d zeroWorkloads=%d desiredReplicas=%d", s.Role(), running+stopped, running, stopped, desired)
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
