// Package remember keeps in both members what recovery needs: the primary's replica counts,
// because a dead primary cannot be asked for them, and the record, because the hub can die too.
package remember

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/memory"
	"driftguard.io/driftguard/internal/workload"
)

const (
	formatVersion = 1
	// forgetAfter is how long a zero must stand, in a healthy instance, to be taken as meant.
	forgetAfter = 24 * time.Hour
)

// Counts is the stored form of an instance's remembered replicas.
type Counts struct {
	Version int `json:"version"`
	// Updated tells the newer copy, after one member has missed a write.
	Updated   time.Time `json:"updated"`
	Workloads []Count   `json:"workloads"`
	// Namespaces and Selector are the instance's scope. A count outlasts its workload's place in it.
	Namespaces []string `json:"namespaces,omitempty"`
	Selector   string   `json:"selector,omitempty"`
	// Kinds are unset for the default ones. They hold each WorkloadKind whole, since the hub may be gone.
	Kinds []Kind `json:"kinds,omitempty"`
}

// Kind is the stored form of a kind.
type Kind struct {
	Name v1.KindName          `json:"name"`
	Spec *v1.WorkloadKindSpec `json:"spec,omitempty"`
}

func storedKinds(kinds workload.Set) (stored []Kind) {
	for _, kind := range kinds {
		stored = append(stored, Kind{kind.Alias, kind.Spec})
	}
	return stored
}

func (c Counts) kinds() workload.Set {
	var names []v1.KindName
	specs := map[v1.KindName]*v1.WorkloadKindSpec{}
	for _, kind := range c.Kinds {
		names, specs[kind.Name] = append(names, kind.Name), kind.Spec
	}
	return workload.Choose(names, func(name v1.KindName) *workload.Kind {
		if specs[name] == nil {
			return workload.Unknown(name)
		}
		return workload.Compile(name, *specs[name])
	})
}

// Count is a workload's last count above zero.
type Count struct {
	v1.Workload `json:",inline"`

	// ZeroSince is when it was first seen at zero, or gone, while the roles matched.
	ZeroSince *metav1.Time `json:"zeroSince,omitempty"`
	// Removed is set if neither member has it. The count is kept all the same, in case it comes back at zero.
	Removed bool `json:"removed,omitempty"`
}

// Replicas returns the counts to raise workloads to.
func (c Counts) Replicas() []v1.Workload {
	workloads := make([]v1.Workload, len(c.Workloads))
	for n, count := range c.Workloads {
		workloads[n] = count.Workload
	}
	return workloads
}

// Memory returns the counts as the rules take them.
func (c Counts) Memory() *memory.Counts {
	counts := &memory.Counts{Updated: c.Updated, Workloads: c.Replicas()}
	for _, count := range c.Workloads {
		if count.Removed {
			counts.Removed = append(counts.Removed, count.WorkloadRef)
		}
	}
	return counts
}

// Scope returns the workloads that may be raised. Older counts have none, and take their own namespaces.
func (c Counts) Scope() (drift.Scope, error) {
	namespaces := slices.Clone(c.Namespaces)
	if len(namespaces) == 0 {
		for _, count := range c.Workloads {
			namespaces = append(namespaces, count.Namespace)
		}
	}
	scope, err := drift.NewScope(namespaces, nil)
	scope.Kinds = c.kinds()
	if err == nil && c.Selector != "" {
		scope.Selector, err = labels.Parse(c.Selector)
	}
	return scope, err
}

// within returns the counts with the instance's present scope.
func (c Counts) within(scope drift.Scope, now time.Time) Counts {
	kinds := storedKinds(scope.Kinds)
	same := slices.Equal(c.Namespaces, scope.Namespaces) && c.Selector == scope.Selector.String() && equality.Semantic.DeepEqual(c.Kinds, kinds)
	if same || len(c.Workloads) == 0 || scope.Kinds.Check() != nil {
		return c
	}
	c.Namespaces, c.Selector, c.Kinds = scope.Namespaces, scope.Selector.String(), kinds
	return c.touched(now)
}

func (c Counts) touched(now time.Time) Counts {
	if !now.After(c.Updated) {
		// A new leader's clock may be behind.
		now = c.Updated.Add(time.Millisecond)
	}
	c.Version, c.Updated = formatVersion, now.UTC()
	return c
}

// after returns the counts that follow from the samples. Zeroes are slow
// to count, or zeroing workloads one by one would erase all but the last.
func (c Counts) after(instance rules.Instance, samples drift.Samples, now time.Time) Counts {
	primary := samples.Of(instance.PrimaryCluster)
	if primary.Err != nil {
		return c
	}
	verdict, removed := instance.Verdict(samples).Reason, instance.Observe(samples).Removed(samples)
	counts := map[v1.WorkloadRef]Count{}
	for _, count := range c.Workloads {
		count.Removed = removed.Has(count.WorkloadRef)
		switch {
		case verdict != v1.ReasonExpectedRoleMatched:
			count.ZeroSince = nil
		case count.ZeroSince == nil:
			count.ZeroSince = new(metav1.NewTime(now.Truncate(time.Second)))
		case now.Sub(count.ZeroSince.Time) >= forgetAfter:
			continue
		}
		counts[count.WorkloadRef] = count
	}
	// A move would start the twin of what runs out of scope on the primary, and could not stop the original.
	twins := drift.Counts(samples.Of(instance.SecondaryCluster).Workloads)
	for _, ref := range primary.Outside {
		if _, hasTwin := twins[ref]; hasTwin {
			delete(counts, ref)
		}
	}
	// A trigger that is stopped beside an application that runs was stopped on purpose, and must not be started by a forced move.
	for _, w := range drift.Triggers(primary.Workloads) {
		if w.Replicas == 0 && primary.InService() && instance.Reason != v1.ReasonOperationFailed {
			delete(counts, w.WorkloadRef)
		}
	}
	// What is unstarted was not zeroed on purpose, so it is never forgotten.
	for _, w := range slices.Concat(instance.Unstarted, primary.Running()) {
		counts[w.WorkloadRef] = Count{Workload: w}
	}
	workloads := slices.SortedFunc(maps.Values(counts), func(a, b Count) int { return drift.Compare(a.WorkloadRef, b.WorkloadRef) })
	if equality.Semantic.DeepEqual(workloads, c.Workloads) {
		return c
	}
	c.Workloads = workloads
	return c.touched(now)
}

// untilForgetting returns the time until the next zero counts, or 0 if none is waiting.
func (c Counts) untilForgetting(now time.Time) (next time.Duration) {
	for _, count := range c.Workloads {
		if count.ZeroSince == nil {
			continue
		}
		if wait := count.ZeroSince.Add(forgetAfter).Sub(now); wait > 0 && (next == 0 || wait < next) {
			next = wait
		}
	}
	return next
}
