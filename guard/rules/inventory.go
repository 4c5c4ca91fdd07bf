package rules

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Inventory returns the application's workloads with their counts: those that run on the primary,
// those that are unstarted, and those that the members remember to have run there lately.
func (i Instance) Inventory(samples drift.Samples) []v1.Workload {
	remembered, _ := samples.Remembered()
	return merged(without(remembered.Workloads, i.Removed(samples)), i.Unstarted, samples.Of(i.PrimaryCluster).Running())
}

// Removed returns the remembered workloads that have been taken out of the application, in both members.
// What a replaced primary lacks was lost and not removed.
func (i Instance) Removed(samples drift.Samples) sets.Set[v1.WorkloadRef] {
	if i.PrimaryReplaced {
		return nil
	}
	remembered, _ := samples.Remembered()
	candidates := remembered.Removed
	if i.seesBoth(samples) {
		candidates = drift.Refs(remembered.Workloads)
	}
	return inNeither(candidates, samples)
}

// ToRun returns what a move is to leave running. While the primary runs, its counts say what is wanted,
// and a workload that somebody stopped there stays stopped. Otherwise it is the whole inventory.
func (i Instance) ToRun(spec v1.DisasterOperationSpec, samples drift.Samples) []v1.Workload {
	if i.followsPrimary(spec, samples) {
		return merged(i.leftOnBase(spec, samples), i.Unstarted, samples.Of(i.PrimaryCluster).Running())
	}
	var leaving []v1.Workload
	// A trigger that is live on a side at rest says nothing of what is wanted.
	if other := samples.Of(i.Other(i.Target(spec))); other.Role() == drift.Active {
		leaving = other.Running()
	}
	return merged(leaving, i.Inventory(samples))
}

// leftOnBase returns, for a move back, what driftguard stopped on the base cluster and the primary has since lost.
func (i Instance) leftOnBase(spec v1.DisasterOperationSpec, samples drift.Samples) []v1.Workload {
	if to := i.Target(spec); to != i.BaseCluster || to == i.PrimaryCluster {
		return nil
	}
	lost := without(i.Inventory(samples), sets.New(drift.Refs(samples.Of(i.PrimaryCluster).Workloads)...))
	return samples.Of(i.BaseCluster).Starts(lost)
}

func (i Instance) followsPrimary(spec v1.DisasterOperationSpec, samples drift.Samples) bool {
	to := i.Target(spec)
	restores := spec.OperationType == v1.OperationRepair && to != i.PrimaryCluster && samples.Of(to).Role() != drift.Active
	suspect := i.PrimaryReplaced && to != i.PrimaryCluster
	return samples.Of(i.PrimaryCluster).InService() && !restores && !suspect
}

// LacksStandby reports whether the secondary was read, and has no workloads, or none of those that the primary runs.
func (i Instance) LacksStandby(samples drift.Samples) bool {
	running, secondary := drift.Proper(samples.Of(i.PrimaryCluster).Running()), samples.Of(i.SecondaryCluster)
	if secondary.Role() != drift.Standby || len(running) == 0 {
		return secondary.Empty()
	}
	return !sets.New(drift.Refs(secondary.Workloads)...).HasAny(drift.Refs(running)...)
}

// owing adds to the workloads that driftguard has yet to start.
func (i Instance) owing(workloads []v1.Workload) Instance {
	if len(workloads) > 0 {
		i.Unstarted = merged(workloads, i.Unstarted)
	}
	return i
}

// trackUnstarted notes what a fence is about to stop, and lets go of what has started or is gone for good.
func (i Instance) trackUnstarted(samples drift.Samples) Instance {
	i = i.owing(samples.Of(i.FencedCluster).Running())
	if len(i.Unstarted) == 0 || i.Moving() {
		return i
	}
	primary := samples.Of(i.PrimaryCluster)
	settled := primary.Started().Insert(primary.Outside...)
	if i.seesBoth(samples) {
		settled = settled.Union(inNeither(drift.Refs(i.Unstarted), samples))
	}
	for _, w := range i.Unstarted {
		if _, inScope := primary.Namespaces[w.Namespace]; primary.Namespaces != nil && !inScope {
			settled.Insert(w.WorkloadRef)
		}
	}
	i.Unstarted = without(i.Unstarted, settled)
	return i
}

// seesBoth reports whether both members are read and have workloads, so that the lack of one is no accident.
func (i Instance) seesBoth(samples drift.Samples) bool {
	return samples.Of(i.PrimaryCluster).Role() != drift.Unknown && samples.Of(i.SecondaryCluster).Role() != drift.Unknown
}

func inNeither(refs []v1.WorkloadRef, samples drift.Samples) sets.Set[v1.WorkloadRef] {
	absent := sets.New(refs...)
	for _, sample := range samples {
		absent.Delete(drift.Refs(sample.Workloads)...)
	}
	return absent
}

// merged returns the workloads of all the lists, in order. Of two counts for one, the later wins.
func merged(lists ...[]v1.Workload) (all []v1.Workload) {
	index := drift.ByRef(slices.Concat(lists...))
	for _, ref := range slices.SortedFunc(maps.Keys(index), drift.Compare) {
		all = append(all, index[ref])
	}
	return all
}

func without(workloads []v1.Workload, refs sets.Set[v1.WorkloadRef]) (rest []v1.Workload) {
	for _, w := range workloads {
		if !refs.Has(w.WorkloadRef) {
			rest = append(rest, w)
		}
	}
	return rest
}
