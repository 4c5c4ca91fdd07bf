package webhook

import (
	"maps"
	"sync"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// zeroingLag is how long an admitted write may take to show in a live read.
const zeroingLag = time.Second

// zeroings remembers the zeroes that this replica has just admitted. Without it,
// workloads that are zeroed side by side would each see the other still running.
type zeroings struct {
	mu       sync.Mutex
	admitted map[zeroing]time.Time
}

type zeroing struct {
	cluster  v1.ClusterName
	workload v1.WorkloadRef
}

// judge runs decide, one write at a time, with the workloads that are on their way to zero.
func (z *zeroings) judge(w write, dryRun bool, decide func(stopping []v1.WorkloadRef) Ruling) Ruling {
	z.mu.Lock()
	defer z.mu.Unlock()
	maps.DeleteFunc(z.admitted, func(_ zeroing, at time.Time) bool { return time.Since(at) > zeroingLag })
	var stopping []v1.WorkloadRef
	for other := range z.admitted {
		if other.cluster == w.cluster {
			stopping = append(stopping, other.workload)
		}
	}

	ruling := decide(stopping)
	if key := (zeroing{w.cluster, w.ref}); ruling.Answer != rules.Reject && !dryRun {
		if z.admitted == nil {
			z.admitted = map[zeroing]time.Time{}
		}
		delete(z.admitted, key)
		if w.after == nil || w.after.replicas == 0 {
			z.admitted[key] = time.Now()
		}
	}
	return ruling
}
