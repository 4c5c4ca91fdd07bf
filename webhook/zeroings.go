package webhook

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// zeroingLag is how long an admitted write may take to show in a sample.
const zeroingLag = time.Second

// zeroings remembers the writes to and from zero that this replica has just admitted. Without it,
// workloads that are zeroed side by side would each see the other still running.
type zeroings struct {
	mu       sync.Mutex
	admitted map[zeroing]crossing
}

type zeroing struct {
	cluster  v1.ClusterName
	workload v1.WorkloadRef
}

type crossing struct {
	at    time.Time
	stops bool
}

// recent returns the workloads in a scope's namespaces that are on their way to zero, and those on their way up.
func (z *zeroings) recent(cluster v1.ClusterName, scope drift.Scope) (stopping, starting []v1.WorkloadRef) {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.within(cluster, scope.Namespaces)
}

func (z *zeroings) within(cluster v1.ClusterName, namespaces []string) (stopping, starting []v1.WorkloadRef) {
	maps.DeleteFunc(z.admitted, func(_ zeroing, c crossing) bool { return time.Since(c.at) > zeroingLag })
	for other, c := range z.admitted {
		switch {
		case other.cluster != cluster || len(namespaces) > 0 && !slices.Contains(namespaces, other.workload.Namespace):
		case c.stops:
			stopping = append(stopping, other.workload)
		default:
			starting = append(starting, other.workload)
		}
	}
	return stopping, starting
}

// judge runs decide, one write at a time, with the workloads that are on their way to zero.
func (z *zeroings) judge(w write, dryRun bool, decide func(stopping []v1.WorkloadRef) Ruling) Ruling {
	z.mu.Lock()
	defer z.mu.Unlock()
	stopping, _ := z.within(w.cluster, nil)
	ruling := decide(stopping)
	if ruling.Answer != rules.Reject && !dryRun {
		if z.admitted == nil {
			z.admitted = map[zeroing]crossing{}
		}
		z.admitted[zeroing{w.cluster, w.ref}] = crossing{time.Now(), w.after == nil || w.after.replicas == 0}
	}
	return ruling
}
