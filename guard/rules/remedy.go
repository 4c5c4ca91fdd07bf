package rules

import (
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Remedy is what leads on from a refusal or a bad state. It is data, not text, so that tests can follow it.
// At most one of its fields is set, DryRun aside; the zero value says to look at the instance.
type Remedy struct {
	Operation *v1.DisasterOperationSpec
	// DryRun has the operation only show its plan.
	DryRun bool
	// RaiseOn is a cluster on which to scale the workloads up by hand.
	RaiseOn  v1.ClusterName
	Override bool
	// Start are workloads to scale up on the primary, and Create is one that the primary lacks.
	Start  *Batch
	Create *v1.Workload
	// Stop are triggers to stop on the secondary.
	Stop *Batch
	// BuildOn is a secondary that has no workloads, and Reach a member that cannot be read.
	BuildOn, Reach v1.ClusterName
}

func run(spec v1.DisasterOperationSpec) Remedy { return Remedy{Operation: &spec} }

var (
	cancelIt = run(v1.DisasterOperationSpec{OperationType: v1.OperationCancel})
	override = Remedy{Override: true}
	inspect  = Remedy{}
)

// Remedies returns what leads out of the instance's present state, the likeliest first.
func (i Instance) Remedies(samples drift.Samples) []Remedy {
	primary, secondary := samples.Of(i.PrimaryCluster), samples.Of(i.SecondaryCluster)
	switch {
	case i.Invalid():
		return nil
	case i.Moving(), i.ActiveOperation != nil && !i.ActiveOperation.Type.IsSync():
		return []Remedy{cancelIt}
	case i.PromotedCluster != "" && !i.Locked() && i.Verdict(samples).Reason != v1.ReasonExpectedRoleMatched:
		// The promoted side has the newest writes.
		return i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster)
	case i.LockedBy == v1.ReasonRoleReversed, i.Locked() && i.PrimaryReplaced && i.SyncHeld():
		return append(i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster), override)
	case i.LockedBy == v1.ReasonBothStandby && i.Reason == v1.ReasonRoleDriftDetected && i.Mode != v1.ModeStrict &&
		primary.Role() == drift.Standby && secondary.Role() == drift.Standby:
		return append([]Remedy{{RaiseOn: i.PrimaryCluster}}, i.repairs(samples, i.SecondaryCluster)...)
	case i.Locked():
		return append(i.repairs(samples, i.Clusters()...), override)
	case i.FSMState == v1.StatePending && primary.InService() && (secondary.Err != nil || i.LacksStandby(samples)):
		// No repair would make it Protected.
		return append(i.secondaryRemedies(samples), inspect)
	case i.Steady() && i.Verdict(samples).Reason != v1.ReasonBothActiveObserved:
		return nil
	case secondary.ServesAllOf(primary) && !primary.ServesAllOf(secondary):
		return i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster)
	default:
		return i.repairs(samples, i.Clusters()...)
	}
}

// RemediesToShow is what explain prints: the Remedies, or for a steady instance whatever is amiss or wants a decision.
func (i Instance) RemediesToShow(samples drift.Samples) []Remedy {
	remedies := slices.DeleteFunc(i.Remedies(samples), func(r Remedy) bool { return r == inspect })
	if len(remedies) > 0 && remedies[0].RaiseOn != "" {
		// The repair knows the counts, which the user would have to look up.
		remedies = append(i.repairs(samples, i.PrimaryCluster), remedies...)
	}
	if len(remedies) > 0 || i.Invalid() {
		return i.carefully(remedies, samples)
	}

	remedies = slices.Concat(i.startRemedies(samples), i.stopRemedies(samples), i.secondaryRemedies(samples))
	primary := samples.Of(i.PrimaryCluster)
	if i.FSMState != v1.StateProtected || i.SyncHeld() || !primary.InService() {
		remedies = append(remedies, i.offeredRemedies(samples)...)
	}
	if primary.Err != nil {
		remedies = append(remedies, Remedy{Reach: i.PrimaryCluster})
	}
	return i.carefully(remedies, samples)
}

func (i Instance) secondaryRemedies(samples drift.Samples) []Remedy {
	switch {
	case samples.Of(i.SecondaryCluster).Err != nil:
		return []Remedy{{Reach: i.SecondaryCluster}}
	case i.LacksStandby(samples):
		return []Remedy{{BuildOn: i.SecondaryCluster}}
	}
	return nil
}

// carefully puts a dry run before a first command that would stop the only ready pods of a workload. One slow read does not show that a side has none.
func (i Instance) carefully(remedies []Remedy, samples drift.Samples) []Remedy {
	to := i.firstTarget(remedies)
	if to == "" {
		return remedies
	}
	if target, leaving := samples.Of(to), samples.Of(i.Other(to)); target.ServesAllOf(leaving) && (target.Serves() || !leaving.Transient) {
		return remedies
	}
	at := i.firstCommand(remedies)
	return slices.Insert(remedies, at, Remedy{Operation: remedies[at].Operation, DryRun: true})
}

// firstTarget returns where the first command moves to, if it is a move.
func (i Instance) firstTarget(remedies []Remedy) v1.ClusterName {
	at := i.firstCommand(remedies)
	if at < 0 || remedies[at].Operation == nil || remedies[at].DryRun || !remedies[at].Operation.OperationType.IsMove() {
		return ""
	}
	return i.Target(*remedies[at].Operation)
}

func (i Instance) firstCommand(remedies []Remedy) int {
	return slices.IndexFunc(remedies, func(r Remedy) bool { return r.Command(i) != "" })
}

// repairs leaves out a repair that could not work, and forces one only if the other side is lost.
func (i Instance) repairs(samples drift.Samples, targets ...v1.ClusterName) []Remedy {
	var remedies []Remedy
	for _, to := range targets {
		spec := v1.DisasterOperationSpec{OperationType: v1.OperationRepair, ToCluster: to, Force: samples.Of(i.Other(to)).Lost()}
		if i.canRun(spec, samples) {
			remedies = append(remedies, run(spec))
		}
	}
	return remedies
}

// canRun reports whether a move would leave anything running. If that depends on counts that were not read, it takes it on trust.
func (i Instance) canRun(move v1.DisasterOperationSpec, samples drift.Samples) bool {
	target := samples.Of(i.Target(move))
	_, known := samples.Remembered()
	if target.Role() != drift.Standby || !known && !i.followsPrimary(move, samples) {
		return target.Role() != drift.Unknown
	}
	return target.After(i.ToRun(move, samples)).InService()
}

// offeredRemedies returns the operations that the state offers, each in a form that would be admitted now.
func (i Instance) offeredRemedies(samples drift.Samples) []Remedy {
	types := slices.DeleteFunc(i.Available(), func(t v1.OperationType) bool { return t.IsSync() || t == v1.OperationPause })
	if slices.Contains(types, v1.OperationResume) && samples.Of(i.PrimaryCluster).InService() {
		// Nobody is told first to stop a primary that serves.
		types = []v1.OperationType{v1.OperationResume, v1.OperationFailover}
	}
	return i.admitted(samples, types)
}

// moveRemedies is those of them that go to the secondary.
func (i Instance) moveRemedies(samples drift.Samples) []Remedy {
	return i.admitted(samples, slices.DeleteFunc(i.Available(), func(t v1.OperationType) bool { return !t.IsMove() }))
}

func (i Instance) admitted(samples drift.Samples, types []v1.OperationType) []Remedy {
	var remedies []Remedy
	for _, t := range types {
		spec := v1.DisasterOperationSpec{OperationType: t}
		if t.IsMove() {
			spec.Force = samples.Of(i.PrimaryCluster).Lost()
			spec.SkipFinalSync = t == v1.OperationFailover && (i.SyncHeld() || i.OneWay()) && !spec.Force
		}
		// A move onto a cluster that is unreadable or has nothing to start is admitted, and then fails.
		possible := !t.IsMove() || i.canRun(spec, samples)
		if possible && i.checkOperation(spec, samples).Answer != Reject {
			remedies = append(remedies, run(spec))
		}
	}
	return remedies
}
