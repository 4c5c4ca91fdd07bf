package rules

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Available is the state table.
func (i Instance) Available() []v1.OperationType {
	switch i.FSMState {
	case v1.StateProtected:
		if i.SyncHeld() {
			return []v1.OperationType{v1.OperationFailover, v1.OperationResume}
		}
		return []v1.OperationType{v1.OperationFailover, v1.OperationPause, v1.OperationSyncOnce, v1.OperationSyncData, v1.OperationSyncResource}
	case v1.StatePaused:
		return []v1.OperationType{v1.OperationFailover, v1.OperationResume}
	case v1.StateActive:
		return []v1.OperationType{v1.OperationReprotect, v1.OperationUndo}
	case v1.StateFailingOver, v1.StateFailingBack:
		return []v1.OperationType{v1.OperationCancel}
	default:
		return nil
	}
}

// Seed gives an instance without a record its first roles.
func (i Instance) Seed(config v1.DisasterConfigSpec) Instance {
	if i.PrimaryCluster == "" {
		i.FSMState = v1.StatePending
		i.PrimaryCluster, i.SecondaryCluster, i.BaseCluster = config.SourceCluster, config.TargetCluster, config.SourceCluster
	}
	return i
}

// Flag parks the instance in Pending for a fault in its spec. An empty reason lifts that again.
func (i Instance) Flag(reason v1.Reason, message string) Instance {
	// A running operation ends first, and a broken one must still be repaired.
	if i.ActiveOperation != nil || i.Reason == v1.ReasonOperationFailed {
		return i
	}
	if reason != "" || i.Invalid() {
		i.Standing = v1.Standing{FSMState: v1.StatePending, Reason: reason, Message: message}
	}
	return i
}

// Observe returns the instance as the samples leave it. It never changes the roles.
func (i Instance) Observe(samples drift.Samples) Instance {
	if i.Invalid() {
		return i
	}
	if secondary := samples.Of(i.SecondaryCluster); secondary.Role() == drift.Active || promotionOn(secondary) != nil {
		i.SecondaryHasRun = true
	}
	i = i.track(samples.Of(i.PrimaryCluster)).trackUnstarted(samples)
	if fenced := samples.Of(i.FencedCluster); !i.Moving() && fenced.Err == nil && !fenced.Live() && !i.fencedMayWake() {
		i.FencedCluster = ""
	}

	verdict := i.Verdict(samples)
	needsRepair := i.FSMState == v1.StateFailed && i.Reason != v1.ReasonRoleDriftDetected
	switch verdict.Status {
	case metav1.ConditionTrue:
		i.LockedBy = verdict.Reason
		if !needsRepair {
			i.Standing = v1.Standing{FSMState: v1.StateFailed, Reason: v1.ReasonRoleDriftDetected, Message: verdict.Message()}
		}
	case metav1.ConditionFalse:
		if i.Pinned {
			break
		}
		i.LockedBy = ""
		if !needsRepair && (i.FSMState != v1.StatePending || !i.LacksStandby(samples)) {
			i.Standing = i.atRest()
		}
	case metav1.ConditionUnknown:
	}
	return i
}

// track compares the primary with what was last seen of it.
func (i Instance) track(primary drift.Sample) Instance {
	if primary.Err != nil || primary.Namespaces == nil {
		return i
	}
	if last := i.Lineage.Footprint; last != nil && primary.Replaces(last) || last == nil && i.Steady() && primary.Empty() {
		i.PrimaryReplaced = true
	}
	i.Lineage.Footprint = primary.Footprint()
	return i
}

func (i Instance) atRest() v1.Standing {
	switch {
	case i.PrimaryCluster != i.BaseCluster:
		return v1.Standing{FSMState: v1.StateActive}
	case i.Paused:
		return v1.Standing{FSMState: v1.StatePaused}
	default:
		return v1.Standing{FSMState: v1.StateProtected}
	}
}
