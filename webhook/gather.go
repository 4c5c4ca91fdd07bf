package webhook

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
)

// view is what a request is judged on, for one instance.
type view struct {
	// entry is nil for a deleted instance.
	entry   *fleet.Entry
	samples drift.Samples
	// witness is set if the samples hold nothing but this one workload, which runs on the primary.
	witness v1.WorkloadRef
}

// need is how much must be read live of the members, for the answer to be that of a full read.
type need int

const (
	bothMembers need = iota
	// primaryOnly is for a request that shows the primary running. With no lock there is no drift, whatever the secondary does.
	primaryOnly
	// oneWorkload that runs on the primary shows that there is no drift, and that another is not the last.
	oneWorkload
	// admittedAnyway leaves only a warning to decide, and refusedAnyway only the words.
	admittedAnyway
	refusedAnyway
)

// gather reads an instance live, and beside it as much of its members as needs says of it.
func (g *Gate) gather(ctx context.Context, cached *fleet.Entry, needs func(*fleet.Entry) need, read func(*fleet.Entry, need) view) view {
	var v view
	var wg sync.WaitGroup
	expected := needs(cached)
	wg.Go(func() { v = read(cached, expected) })
	entry, err := g.instances.read(ctx, cached.Key().String(), func(ctx context.Context) (*fleet.Entry, error) { return g.Source.Fetch(ctx, cached.Key()) })
	wg.Wait()

	if apierrors.IsNotFound(err) {
		return view{}
	}
	if err != nil || entry.SpecError != nil {
		entry = cached
	}
	if now := needs(entry); now != expected || entry.Instance.PrimaryCluster != cached.Instance.PrimaryCluster || !entry.Scope.Equal(cached.Scope) {
		v = read(entry, now)
	}
	v.entry = entry
	if v.witness != (v1.WorkloadRef{}) || entry.Instance.Locked() {
		return v
	}
	// A cache may show a drift, but only a live read may lift a lock.
	for _, cluster := range entry.Instance.Clusters() {
		if v.samples.Of(cluster).Err != nil {
			v.samples[cluster] = g.Pool.Cached(entry.Scope, cluster).Of(cluster)
		}
	}
	return v
}

// gatherAll is gather for a request that needs both members.
func (g *Gate) gatherAll(ctx context.Context, cached *fleet.Entry) view {
	return g.gather(ctx, cached, func(*fleet.Entry) need { return bothMembers }, func(e *fleet.Entry, _ need) view { return g.live(ctx, e, e.Instance.Clusters()...) })
}

func (g *Gate) live(ctx context.Context, e *fleet.Entry, clusters ...v1.ClusterName) view {
	return view{samples: member.SampleEach(clusters, func(cluster v1.ClusterName) drift.Sample {
		key := fmt.Sprint(e.Object.GetUID(), " ", e.Object.GetGeneration(), " ", cluster)
		sample, err := g.samples.read(ctx, key, func(ctx context.Context) (drift.Sample, error) {
			return g.Pool.Live(ctx, e.Scope, cluster).Of(cluster), nil
		})
		if err != nil {
			return g.Pool.Failed(cluster, member.Classify(err))
		}
		return sample
	})}
}

// inquiry gathers for one write, on behalf of all the instances that it concerns.
type inquiry struct {
	*Gate

	member *member.Member
	write  write
	now    time.Time
	// thorough rules the shortcuts out.
	thorough bool

	once   sync.Once
	parent *member.Parent
}

// needs takes a Scale to be in scope. If it is not, it is admitted whatever was read.
func (q *inquiry) needs(e *fleet.Entry) need {
	i, w := e.At(q.now), q.write
	t := w.transition(e.Scope)
	showsPrimary := t.Cluster == i.PrimaryCluster && t.Old > 0 && !t.Trigger && !i.Locked()
	steady := i.Steady() && !i.Locked()
	// An owner's state bears on the answer too.
	plain := !q.thorough && !w.mayBeOwned(e.Scope) && !q.member.Owned(e.Scope, w.ref)
	switch {
	case plain && rules.KeepsAsleep(i, t.Cluster) && t.Old == 0 && t.New > 0:
		return refusedAnyway
	case plain && steady && showsPrimary && !i.RefusesDrift():
		return admittedAnyway
	case plain && steady:
		return oneWorkload
	case showsPrimary:
		return primaryOnly
	default:
		return bothMembers
	}
}

func (q *inquiry) read(ctx context.Context, e *fleet.Entry, n need) view {
	i := e.Instance
	if n == admittedAnyway || n == oneWorkload {
		stopping, starting := q.zeroings.recent(i.PrimaryCluster, e.Scope)
		if q.write.cluster == i.PrimaryCluster {
			stopping = append(stopping, q.write.ref)
		}
		ref, found := q.Pool.Witness(i.PrimaryCluster, e.Scope, stopping)
		if found && (n == admittedAnyway || q.Pool.Runs(ctx, i.PrimaryCluster, e.Scope, ref)) {
			return view{witness: ref, samples: drift.Samples{i.PrimaryCluster: {Workloads: []v1.Workload{{WorkloadRef: ref, Replicas: 1}}}}}
		}
		// The warning of the last workload needs a cache that is trusted, and that has no raise still to show.
		if cached := q.Pool.Cached(e.Scope, i.PrimaryCluster); n == admittedAnyway && len(starting) == 0 && cached.Of(i.PrimaryCluster).InService() {
			return view{samples: cached}
		}
	}

	// A refusal must not depend on labels that are stale. They are read beside the samples, so that the request waits once.
	var wg sync.WaitGroup
	defer wg.Wait()
	if q.write.scale {
		wg.Go(func() { q.once.Do(func() { q.parent = q.member.Parent(ctx, q.write.kind, q.write.ref) }) })
	}
	switch n {
	case refusedAnyway:
		return view{samples: q.Pool.Cached(e.Scope, i.Clusters()...)}
	case primaryOnly, admittedAnyway:
		return q.live(ctx, e, i.PrimaryCluster)
	default:
		return q.live(ctx, e, i.Clusters()...)
	}
}

// run returns a view of each instance, and the write with what a Scale does not show.
func (q *inquiry) run(ctx context.Context, entries []*fleet.Entry) ([]view, write) {
	views := make([]view, len(entries))
	var wg sync.WaitGroup
	for n, cached := range entries {
		wg.Go(func() {
			views[n] = q.gather(ctx, cached, q.needs, func(e *fleet.Entry, n need) view { return q.read(ctx, e, n) })
		})
	}
	wg.Wait()
	if q.write.scale && q.parent == nil {
		q.parent = q.member.CachedParent(q.write.kind, q.write.ref)
	}
	return views, q.write.withParent(q.parent)
}
