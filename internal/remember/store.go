package remember

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/memory"
)

// Store reads and writes the members' copies, and knows what it last saw in each.
type Store struct {
	Pool *member.Pool

	mu   sync.Mutex
	seen map[types.NamespacedName]map[v1.ClusterName]sighting
}

// sighting is the result of a read or a write. It holds for as long as the member shows one of its stamps.
type sighting struct {
	// written is the stamp that a write of ours brings about, which is no news.
	stamp, written member.Stamp
	copy           Copy
	// counts are those of the copy, or nil after an error.
	counts *memory.Counts
	err    error
}

func (s *Store) stamp(key types.NamespacedName, cluster v1.ClusterName) member.Stamp {
	if m := s.Pool.Get(cluster); m != nil {
		return m.Stamp(key.Name)
	}
	return member.Stamp{}
}

func (s *Store) saw(key types.NamespacedName, cluster v1.ClusterName, seen sighting) {
	// The text is as large again as what was parsed from it.
	seen.copy.configMap, seen.copy.edits = nil, nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[types.NamespacedName]map[v1.ClusterName]sighting{}
	}
	if s.seen[key] == nil {
		s.seen[key] = map[v1.ClusterName]sighting{}
	}
	s.seen[key][cluster] = seen
}

func (s *Store) last(key types.NamespacedName, cluster v1.ClusterName) (sighting, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, ok := s.seen[key][cluster]
	now := s.stamp(key, cluster)
	return seen, ok && (now == seen.stamp || now == seen.written)
}

func (s *Store) forget(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.seen, key)
}

func (s *Store) read(ctx context.Context, key types.NamespacedName, cluster v1.ClusterName) sighting {
	stamp := s.stamp(key, cluster)
	seen := sighting{stamp: stamp, written: stamp}
	seen.err = s.Pool.Call(ctx, cluster, func(ctx context.Context, c kubernetes.Interface) (err error) {
		seen.copy, err = Read(ctx, c, key)
		return err
	})
	if seen.err == nil {
		seen.counts = seen.copy.Counts.Memory()
	}
	// A read that a caller's deadline cut short says nothing against what is known.
	if last, current := s.last(key, cluster); seen.err == nil || !current || last.err != nil {
		s.saw(key, cluster, seen)
	}
	return seen
}

// write stores the edits to a copy that has just been read.
func (s *Store) write(ctx context.Context, key types.NamespacedName, cluster v1.ClusterName, c Copy) error {
	if len(c.edits) == 0 {
		return nil
	}
	stamp, creates := s.stamp(key, cluster), c.configMap.ResourceVersion == ""
	if err := s.Pool.Call(ctx, cluster, c.write); err != nil {
		return err
	}
	seen := sighting{stamp: stamp, written: stamp.Written(c.configMap.ResourceVersion), copy: c, counts: c.Counts.Memory()}
	if creates {
		// The stamp of no ConfigMap comes back when it is deleted.
		seen.stamp = seen.written
	}
	s.saw(key, cluster, seen)
	return nil
}

// ReadAll reads several members side by side. It returns what it got, along with any error.
func (s *Store) ReadAll(ctx context.Context, key types.NamespacedName, clusters ...v1.ClusterName) (Copies, error) {
	results := make([]sighting, len(clusters))
	var wg sync.WaitGroup
	for n, cluster := range clusters {
		wg.Go(func() { results[n] = s.read(ctx, key, cluster) })
	}
	wg.Wait()
	copies := Copies{}
	var err error
	for n, seen := range results {
		if seen.err == nil {
			copies[clusters[n]] = seen.copy
		}
		err = errors.Join(err, seen.err)
	}
	return copies, err
}

func (s *Store) subject(entry *fleet.Entry) subject {
	pair := map[v1.ClusterName]types.UID{}
	for _, cluster := range entry.Instance.Clusters() {
		pair[cluster] = ""
		if m := s.Pool.Get(cluster); m != nil {
			pair[cluster] = m.ClusterUID()
		}
	}
	return subject{Pair: pair, Namespaces: entry.Scope.Namespaces}
}

func (s *Store) memory(entry *fleet.Entry, seen sighting) *memory.Copy {
	if seen.err != nil {
		return &memory.Copy{Err: seen.err}
	}
	return seen.copy.memory(s.subject(entry))
}

// Cached is Pool.Cached, with what each member was last seen to hold, if that is still current.
func (s *Store) Cached(entry *fleet.Entry) drift.Samples {
	samples := s.Pool.Cached(entry.Scope, entry.Instance.Clusters()...)
	for cluster, sample := range samples {
		if sample.Err != nil {
			continue
		}
		seen, current := s.last(entry.Key(), cluster)
		if current {
			sample.Memory = s.memory(entry, seen)
		}
		// Nothing is stopped or started on cached counts, so old ones will do.
		sample.Remembered = seen.counts
		samples[cluster] = sample
	}
	return samples
}

// Focus is what an inspection reads beyond the scope's workloads and the copies.
type Focus struct {
	// Planned are read even if they have left the scope.
	Planned map[v1.ClusterName][]v1.WorkloadRef
	// PodsOn is the cluster whose pods are read, if any.
	PodsOn v1.ClusterName
}

// Inspect takes live samples with every detail, and with each member's copy.
func (s *Store) Inspect(ctx context.Context, entry *fleet.Entry, focus Focus, clusters ...v1.ClusterName) drift.Samples {
	return member.SampleEach(clusters, func(cluster v1.ClusterName) drift.Sample {
		// The copy comes first, so that a promotion in it is never newer than the counts.
		seen := s.read(ctx, entry.Key(), cluster)
		if member.Unanswered(seen.err) && !errors.Is(seen.err, errNewerFormat) {
			return s.Pool.Failed(cluster, member.Classify(seen.err))
		}
		sample := s.Pool.Inspect(ctx, cluster, member.Inspection{Scope: entry.Scope, Planned: focus.Planned[cluster], Pods: focus.PodsOn == cluster})
		if sample.Err == nil {
			sample.Memory, sample.Remembered = s.memory(entry, seen), seen.counts
		}
		return sample
	})
}

// Persist writes the instance's record to the members now, and returns those that hold it, or a newer one.
// It is for a caller that is about to rely on it. The Keeper brings the others up to date later.
func (s *Store) Persist(ctx context.Context, entry *fleet.Entry, clusters ...v1.ClusterName) []v1.ClusterName {
	key, about, holders := entry.Key(), s.subject(entry), make([]v1.ClusterName, len(clusters))
	var wg sync.WaitGroup
	for n, cluster := range clusters {
		wg.Go(func() {
			var kept Copy
			err := retry.OnError(retry.DefaultRetry, raced, func() error {
				seen := s.read(ctx, key, cluster)
				if seen.err != nil {
					return seen.err
				}
				kept = seen.copy
				if entry.Instance.Supersedes(kept.memory(about).Record) {
					kept.keep(about, entry.Instance.Kept())
				}
				return s.write(ctx, key, cluster, kept)
			})
			if err == nil && kept.memory(about).Record != nil {
				holders[n] = cluster
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(holders, func(cluster v1.ClusterName) bool { return cluster == "" })
}

// Holders returns the members that hold a record of the instance.
func (s *Store) Holders(ctx context.Context, entry *fleet.Entry, clusters ...v1.ClusterName) []v1.ClusterName {
	copies, _ := s.ReadAll(ctx, entry.Key(), clusters...)
	return slices.DeleteFunc(slices.Clone(clusters), func(cluster v1.ClusterName) bool {
		one := copies[cluster]
		return one.memory(s.subject(entry)).Record == nil
	})
}
