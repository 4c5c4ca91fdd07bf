package rules

import (
	"fmt"
	"slices"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// Batch is workloads to start or stop by hand.
type Batch struct{ Workloads []v1.Workload }

// batchOf takes as many as a status has room for, the triggers last.
func batchOf(workloads []v1.Workload) *Batch {
	const most = 50
	return &Batch{slices.Concat(drift.Proper(workloads), drift.Triggers(workloads))[:min(len(workloads), most)]}
}

// Commands scales the default kinds by namespace and count, and patches each of the others.
// It takes the cluster's name for that of its context.
func (b Batch) Commands(kinds workload.Set, cluster v1.ClusterName) []string {
	type group struct {
		namespace string
		replicas  int32
	}
	var groups []group
	var scales, patches []string
	names := map[group][]string{}
	for _, w := range b.Workloads {
		if kind := kinds.Named(w.Kind); kind != nil && !workload.Defaults.Has(kind) {
			patches = append(patches, kind.Command(cluster, w))
			continue
		}
		g := group{w.Namespace, w.Replicas}
		if names[g] == nil {
			groups = append(groups, g)
		}
		names[g] = append(names[g], strings.ToLower(string(w.Kind))+"/"+w.Name)
	}
	for _, g := range groups {
		scales = append(scales, fmt.Sprintf("kubectl --context %s -n %s scale %s --replicas=%d", cluster, g.namespace, strings.Join(names[g], " "), g.replicas))
	}
	return append(scales, patches...)
}
