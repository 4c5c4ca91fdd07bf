package member

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// census gathers rows, and makes a sample of them once all are in: an owner may come after what it owns.
type census struct {
	scope drift.Scope
	// planned count as covered even if they have left the scope.
	planned sets.Set[v1.WorkloadRef]
	rows    []kindRow
}

type kindRow struct {
	kind *workload.Kind
	*row
}

func (r kindRow) id() workload.ID { return r.kind.ID(r.namespace, r.name) }

func (c *census) add(kind *workload.Kind, rows ...row) {
	c.rows = slices.Grow(c.rows, len(rows))
	for n := range rows {
		c.rows = append(c.rows, kindRow{kind, &rows[n]})
	}
}

// selector is what the API server can leave out for us. An owner's labels need not be on what it owns.
func (c *census) selector() string {
	if len(c.planned) > 0 || c.scope.Kinds != nil {
		return ""
	}
	return c.scope.Selector.String()
}

func (c *census) covers(r kindRow) bool {
	return c.scope.Kinds.Has(r.kind) && (c.planned.Has(r.id().WorkloadRef) || c.scope.Contains(r.namespace, r.labels))
}

// owners returns the topmost covered object above each workload that has one.
func (c *census) owners() map[v1.WorkloadRef]v1.WorkloadRef {
	if c.scope.Kinds == nil {
		return nil
	}
	family, covered := workload.Family{}, sets.New[workload.ID]()
	for _, r := range c.rows {
		rare := r.rarities()
		if rare.owner != (workload.ID{}) {
			family[r.id()] = rare.owner
		}
		if !c.covers(r) {
			continue
		}
		covered.Insert(r.id())
		if rare.drives != (workload.ID{}) {
			family[rare.drives] = r.id()
		}
	}
	owners := map[v1.WorkloadRef]v1.WorkloadRef{}
	for id := range family {
		line := family.Line(id)
		// In a circle each would be left to the next, and none be stopped.
		if _, circle := family[line[len(line)-1]]; circle {
			continue
		}
		for _, owner := range line[1:] {
			if covered.Has(owner) {
				owners[id.WorkloadRef] = owner.WorkloadRef
			}
		}
	}
	return owners
}

// fill adds the workloads to a sample.
func (c *census) fill(sample *drift.Sample) {
	sample.Owners = c.owners()
	sample.Workloads, sample.UIDs = slices.Grow(sample.Workloads, len(c.rows)), slices.Grow(sample.UIDs, len(c.rows))
	for _, r := range c.rows {
		ref := r.id().WorkloadRef
		_, owned := sample.Owners[ref]
		switch {
		case owned:
			addIdentity(sample, r)
			if r.replicas > 0 {
				sample.Unstopped = append(sample.Unstopped, v1.Workload{WorkloadRef: ref, Replicas: r.replicas, Trigger: r.kind.Trigger})
			}
		case c.covers(r):
			addIdentity(sample, r)
			addWorkload(sample, r)
		case r.replicas > 0 && slices.Contains(c.scope.Namespaces, r.namespace):
			sample.Outside = append(sample.Outside, ref)
		}
	}
	if len(sample.Unstopped) > 0 {
		counts := drift.Counts(sample.Workloads)
		sample.Unstopped = slices.DeleteFunc(sample.Unstopped, func(w v1.Workload) bool { return counts[sample.Owners[w.WorkloadRef]] > 0 })
	}
	for _, workloads := range [][]v1.Workload{sample.Workloads, sample.Unstopped} {
		slices.SortFunc(workloads, func(a, b v1.Workload) int { return drift.Compare(a.WorkloadRef, b.WorkloadRef) })
	}
	for _, refs := range [][]v1.WorkloadRef{sample.DeletesClaims, sample.Paused, sample.Outside, sample.Down, sample.Lingering} {
		slices.SortFunc(refs, drift.Compare)
	}
}

// addIdentity adds what bears on the data, whoever scales the workload.
func addIdentity(sample *drift.Sample, r kindRow) {
	if !r.kind.Trigger {
		sample.UIDs = append(sample.UIDs, r.uid)
	}
	if r.deletesClaims {
		sample.DeletesClaims = append(sample.DeletesClaims, r.id().WorkloadRef)
	}
	if r.ownsClaims {
		sample.ClaimOwners = append(sample.ClaimOwners, r.uid)
	}
}

func addWorkload(sample *drift.Sample, r kindRow) {
	ref, rare := r.id().WorkloadRef, r.rarities()
	sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: ref, Replicas: r.replicas, Value: rare.value, Trigger: r.kind.Trigger})
	if r.replicas > 0 && !r.ready && !r.kind.Trigger {
		sample.Down = append(sample.Down, ref)
	}
	if r.paused {
		sample.Paused = append(sample.Paused, ref)
	}
	if r.lingers {
		sample.Lingering = append(sample.Lingering, ref)
	}
	if rare.wakes != (workload.ID{}) {
		if sample.Wakers == nil {
			sample.Wakers = map[v1.WorkloadRef]v1.WorkloadRef{}
		}
		sample.Wakers[rare.wakes.WorkloadRef] = ref
	}
}
