package rules

import (
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Remedy is what leads on from a refusal or a bad state. It is data, not text, so that tests can follow it.
// At most one of its fields is set; the zero value says to look at the instance.
type Remedy struct {
	Operation *v1.DisasterOperationSpec
	// RaiseOn is a cluster on which to scale the workloads up by hand.
	RaiseOn  v1.ClusterName
	Override bool
}

func run(spec v1.DisasterOperationSpec) Remedy { return Remedy{Operation: &spec} }

var (
	cancelIt = run(v1.DisasterOperationSpec{OperationType: v1.OperationCancel})
	override = Remedy{Override: true}
	inspect  = Remedy{}
)

// Remedies returns what leads out of the instance's present state, the likeliest first.
func (i Instance) Remedies(samples drift.Samples) []Remedy {
	primary := samples.Of(i.PrimaryCluster)
	var remedies []Remedy
	switch {
	case i.Invalid():
		return nil
	case i.Moving(), i.ActiveOperation != nil && !i.ActiveOperation.Type.IsSync():
		return []Remedy{cancelIt}
	case i.PromotedCluster != "" && !i.Locked() && i.Verdict(samples).Reason != v1.ReasonExpectedRoleMatched:
		// The promoted side has the newest writes.
		remedies = i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster)
	case i.LockedBy == v1.ReasonRoleReversed, i.Locked() && i.PrimaryReplaced && i.SyncHeld():
		remedies = append(i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster), override)
	case i.LockedBy == v1.ReasonBothStandby && i.Reason == v1.ReasonRoleDriftDetected && i.Mode != v1.ModeStrict &&
		primary.Role() == drift.Standby && samples.Of(i.SecondaryCluster).Role() == drift.Standby:
		remedies = append([]Remedy{{RaiseOn: i.PrimaryCluster}}, i.repairs(samples, i.SecondaryCluster)...)
	case i.Locked():
		remedies = append(i.repairs(samples, i.Clusters()...), override)
	case !i.Steady() || i.Verdict(samples).Reason == v1.ReasonBothActiveObserved:
		remedies = i.repairs(samples, i.Clusters()...)
	}
	return remedies
}

// RemediesToShow is Remedies, or for a steady instance that still wants a decision, the choices.
func (i Instance) RemediesToShow(samples drift.Samples) []Remedy {
	if remedies := i.Remedies(samples); len(remedies) > 0 {
		return remedies
	}
	if i.FSMState == v1.StateProtected && !i.SyncHeld() && samples.Of(i.PrimaryCluster).Role() == drift.Active {
		return nil
	}
	return i.offeredRemedies(samples)
}

// repairs leaves out a repair that could not work, and forces one only if the other side is lost.
func (i Instance) repairs(samples drift.Samples, targets ...v1.ClusterName) []Remedy {
	var remedies []Remedy
	for _, to := range targets {
		if samples.Of(to).Role() != drift.Unknown {
			remedies = append(remedies, run(v1.DisasterOperationSpec{
				OperationType: v1.OperationRepair, ToCluster: to, Force: samples.Of(i.Other(to)).Lost(),
			}))
		}
	}
	return remedies
}

// offeredRemedies returns the operations that the state offers, each in a form that would be admitted now.
func (i Instance) offeredRemedies(samples drift.Samples) []Remedy {
	types := slices.DeleteFunc(i.Available(), func(t v1.OperationType) bool { return t.IsSync() || t == v1.OperationPause })
	if slices.Contains(types, v1.OperationResume) && samples.Of(i.PrimaryCluster).Role() == drift.Active {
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
		// A move onto a cluster that cannot be read is admitted, and then fails.
		possible := !t.IsMove() || samples.Of(i.SecondaryCluster).Err == nil
		if possible && i.checkOperation(spec, samples).Answer != Reject {
			remedies = append(remedies, run(spec))
		}
	}
	return remedies
}
