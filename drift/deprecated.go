package drift

import v1 "driftguard.io/driftguard/api/v1"

// Raises returns the workloads that are at zero and are wanted above it, with the wanted counts.
//
// Deprecated: use Starts, which also serves the kinds that have no count.
func (s Sample) Raises(wanted map[v1.WorkloadRef]int32) []v1.Workload {
	var workloads []v1.Workload
	for ref, replicas := range wanted {
		workloads = append(workloads, v1.Workload{WorkloadRef: ref, Replicas: replicas})
	}
	return s.Starts(workloads)
}
