package rules

import (
	"fmt"
	"maps"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Transition is a write to a workload, as one instance sees it. Absent or out of scope counts as 0.
type Transition struct {
	Cluster  v1.ClusterName
	Workload v1.WorkloadRef
	Old, New int32
	// Trigger is set if the workload only starts other things.
	Trigger bool
	// Owner is the covered object that owns or drives the workload, if there is one.
	Owner v1.WorkloadRef
	// Create is set when the workload is being created.
	Create bool
	// Delete is set when a workload in scope is being deleted.
	Delete bool
	// DeletesClaims is set when a StatefulSet is scaled to zero, and loses its claims by that.
	DeletesClaims bool
	// Stopping are other workloads whose zeroing is admitted, and may not show in a sample yet.
	Stopping []v1.WorkloadRef
}

// Routine reports whether Write admits the transition whatever the samples say,
// so that none need be taken. A primary that runs before and after is not drifting.
func Routine(i Instance, t Transition) bool {
	return t.Old == t.New && !t.Delete ||
		t.Cluster == i.PrimaryCluster && t.Old > 0 && t.New > 0 && !i.Locked() && !i.Moving()
}

// Write decides on a write to a workload. A drift in the samples counts before the status shows it.
func Write(i Instance, t Transition, samples drift.Samples) Decision {
	if Routine(i, t) {
		return Decision{}
	}
	return WriteAsRecorded(i.Observe(samples), t, samples)
}

// WriteAsRecorded is Write for samples that may be stale: they neither set a lock nor lift one.
func WriteAsRecorded(i Instance, t Transition, samples drift.Samples) Decision {
	if i.Invalid() || Routine(i, t) || leftToOwner(t, samples) {
		return Decision{}
	}
	d := i.checkWrite(t, samples)
	if d.Answer != Admit && t.Create && t.Cluster == i.SecondaryCluster {
		d.Why += fmt.Sprintf("; create it with %s, and a move will start it", i.stopField(t.Workload.Kind))
	}
	if d.Reason != v1.ReasonStopsPrimary {
		d.Remedies = i.carefully(d.Remedies, samples)
	}
	if d.Answer == Reject && i.Mode == v1.ModeWarn {
		d = warn(d.Reason, d.Why)
	}
	if d.Answer != Reject && t.DeletesClaims {
		why := "its claims are deleted with its pods, as it has persistentVolumeClaimRetentionPolicy.whenScaled: Delete"
		if d.Answer == Warn {
			why += "; and " + d.Why
		}
		return warn(v1.ReasonDeletesClaims, why)
	}
	return d
}

// leftToOwner lets an operator follow its object, in mid-move too. Waking what a stopped object owns is judged like any waking.
func leftToOwner(t Transition, samples drift.Samples) bool {
	return t.Owner != v1.WorkloadRef{} && (t.Old > 0 || t.New == 0 || samples.Of(t.Cluster).Started().Has(t.Owner))
}

func (i Instance) stopField(name v1.Kind) string {
	if kind := i.Kinds.Named(name); kind != nil && !kind.Scale {
		return kind.Stop.String()
	}
	return "replicas: 0"
}

// checkWrite is the member's admission table.
func (i Instance) checkWrite(t Transition, samples drift.Samples) Decision {
	onPrimary := t.Cluster == i.PrimaryCluster

	var d Decision
	switch {
	case t.Old == t.New && !i.Locked() && !i.Moving():
		return Decision{}
	case i.Moving() && onPrimary && t.Old > 0 && t.New > 0 && i.ActiveOperation != nil && i.ActiveOperation.ToCluster == t.Cluster:
		// A move that waits for its target must let the user make that fit.
		return Decision{}
	case i.Moving():
		// This row comes before the lock, which a running repair still holds.
		return reject(v1.ReasonOperationInProgress, i.whyBusy(), cancelIt)
	case i.LockedBy == v1.ReasonBothStandby && onPrimary && t.New > t.Old && i.Mode != v1.ModeStrict:
		return Decision{}
	case i.Locked():
		return reject(v1.ReasonRoleDriftDetected, i.whyLocked(samples), i.Remedies(samples)...)
	case onPrimary && t.New == 0 && lastRunning(t, samples):
		d = warn(v1.ReasonStopsPrimary, fmt.Sprintf("it stops the last running workload on %s, the primary of %s", t.Cluster, i))
	case !onPrimary && t.Old == 0:
		d = warn(v1.ReasonWakesSecondary, fmt.Sprintf("it starts a workload on %s, the secondary of %s", t.Cluster, i))
	default:
		return Decision{}
	}

	if !i.strict() {
		return d
	}
	because := ", which is in Strict mode"
	if i.FSMState == v1.StateActive {
		because = ", which has failed over"
	}
	return reject(d.Reason, d.Why+because, append(i.moveRemedies(samples), override)...)
}

// lastRunning takes an unreadable cluster's workload for the last one: it cannot be shown otherwise.
// A trigger is the last one only if all that is left idles under it.
func lastRunning(t Transition, samples drift.Samples) bool {
	sample, zeroes := samples.Of(t.Cluster), []v1.Workload{{WorkloadRef: t.Workload}}
	for _, ref := range t.Stopping {
		zeroes = append(zeroes, v1.Workload{WorkloadRef: ref})
	}
	after := sample.After(zeroes)
	if t.Delete {
		after.Workloads = slices.DeleteFunc(after.Workloads, func(w v1.Workload) bool { return w.WorkloadRef == t.Workload })
	}
	return !after.InService() && (!t.Trigger || slices.Contains(slices.Collect(maps.Values(sample.Wakers)), t.Workload))
}

// FailsClosed reports whether writes on a cluster must be refused while the webhook is down.
func FailsClosed(i Instance, cluster v1.ClusterName) bool {
	repairable := i.LockedBy == v1.ReasonBothStandby && cluster == i.PrimaryCluster
	return i.Locked() && i.Mode != v1.ModeWarn && !repairable
}

// RefusesDrift reports whether a write that would start a drift is refused, and not merely warned of.
func (i Instance) RefusesDrift() bool { return i.strict() && i.Mode != v1.ModeWarn }

func (i Instance) strict() bool { return i.Mode == v1.ModeStrict || i.FSMState == v1.StateActive }

// KeepsAsleep reports whether the instance refuses to wake a cluster, whatever the samples say. That
// holds while the webhook is down too, since the hub is often lost together with the old primary.
func KeepsAsleep(i Instance, cluster v1.ClusterName) bool {
	awayFromBase := i.Moving() && i.BaseCluster == i.SecondaryCluster && i.Mode != v1.ModeWarn
	return cluster == i.SecondaryCluster && !i.Invalid() && (i.RefusesDrift() || awayFromBase)
}
