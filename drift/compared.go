package drift

import (
	"cmp"
	"maps"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
)

// Compared sets two samples side by side, the workloads that contradict their cluster's role first.
func Compared(primary, secondary Sample) []v1.WorkloadStatus {
	rows := map[v1.WorkloadRef]v1.WorkloadStatus{}
	for _, w := range primary.Workloads {
		rows[w.WorkloadRef] = v1.WorkloadStatus{WorkloadRef: w.WorkloadRef, Primary: &w.Replicas, Trigger: w.Trigger}
	}
	for _, w := range secondary.Workloads {
		rows[w.WorkloadRef] = v1.WorkloadStatus{WorkloadRef: w.WorkloadRef, Primary: rows[w.WorkloadRef].Primary, Secondary: &w.Replicas, Trigger: w.Trigger}
	}
	rank := func(w v1.WorkloadStatus) int {
		switch {
		case w.Secondary != nil && *w.Secondary > 0:
			return 0
		case w.Secondary == nil || w.Primary == nil || *w.Primary == 0:
			return 1
		default:
			return 2
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b v1.WorkloadStatus) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), Compare(a.WorkloadRef, b.WorkloadRef))
	})
}
