package rules

import (
	"fmt"
	"slices"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Operation decides on a new operation, given live samples.
func Operation(i Instance, spec v1.DisasterOperationSpec, samples drift.Samples) Decision {
	i = i.Observe(samples)
	d := i.checkOperation(spec, samples)
	if d.Answer == Reject && len(d.Remedies) == 0 {
		d.Remedies = i.Remedies(samples)
		if len(d.Remedies) == 0 {
			// Nobody who asked for something else is told to fail over.
			d.Remedies = append(slices.DeleteFunc(i.offeredRemedies(samples), func(r Remedy) bool {
				return r.Operation.OperationType.IsMove() && i.Target(*r.Operation) != i.Target(spec)
			}), inspect)
		}
	}
	for _, r := range d.Remedies {
		if r.Operation != nil && r.Operation.OperationType.IsMove() && spec.OperationType.IsMove() && i.Target(*r.Operation) == i.Target(spec) {
			keepOptions(r.Operation, spec)
		}
	}
	if !spec.OperationType.IsMove() || i.Target(spec) != i.firstTarget(d.Remedies) {
		d.Remedies = i.carefully(d.Remedies, samples)
	}
	return d
}

// keepOptions carries what the user asked for into another move toward the same cluster.
func keepOptions(advised *v1.DisasterOperationSpec, asked v1.DisasterOperationSpec) {
	advised.SkipScaleDownSource, advised.SkipPodReadyCheck, advised.TimeoutMinutes = asked.SkipScaleDownSource, asked.SkipPodReadyCheck, asked.TimeoutMinutes
	advised.SkipPreflight = asked.SkipPreflight
	advised.SkipFinalSync = advised.SkipFinalSync || asked.SkipFinalSync
}

// checkOperation is the hub's admission table: the first row that applies wins.
func (i Instance) checkOperation(spec v1.DisasterOperationSpec, samples drift.Samples) Decision {
	t, running, verdict := spec.OperationType, i.ActiveOperation, i.Verdict(samples)
	repair := t == v1.OperationRepair

	switch {
	case t == v1.OperationCancel && (running != nil || len(i.Waiting) > 0):
		return Decision{}
	case t == v1.OperationCancel:
		return reject(v1.ReasonNothingToCancel, fmt.Sprintf("%s is running no operation", i), inspect)
	case running != nil && !Preempts(t, running.Type):
		return reject(v1.ReasonOperationInProgress, i.whyBusy(), cancelIt)
	case i.Invalid():
		return reject(i.Reason, fmt.Sprintf("%s guards nothing: %s", i, i.Message))
	case repair && i.Steady() && verdict.Reason == v1.ReasonExpectedRoleMatched:
		return reject(v1.ReasonNothingToRepair, fmt.Sprintf("%s is %s and its %s", i, i.FSMState, verdict.Cause))
	case repair && spec.ToCluster == i.PrimaryCluster && i.onlyLacksSecondary(samples):
		return reject(v1.ReasonNoSecondary, i.whyNoSecondary()+", and a repair cannot create any", Remedy{BuildOn: i.SecondaryCluster}, inspect)
	case !repair && i.Locked():
		return reject(v1.ReasonRoleDriftDetected, i.whyLocked(samples))
	case t.IsSync() && i.PrimaryReplaced && i.SyncHeld():
		return reject(v1.ReasonPrimaryReplaced, i.WhyHeld(), append(i.moveRemedies(samples), inspect)...)
	case !repair && !slices.Contains(i.Available(), t):
		return reject(v1.ReasonNotAvailable, i.whyUnavailable())
	}

	if d := i.checkArguments(spec, samples); d.Answer != Admit {
		return d
	}
	if verdict.Reason == v1.ReasonCheckFailed {
		return warn(v1.ReasonMemberUnreadable, "drift cannot be ruled out: "+verdict.Cause)
	}
	return Decision{}
}

// checkArguments covers an operation that is available, but not like this or not yet.
func (i Instance) checkArguments(spec v1.DisasterOperationSpec, samples drift.Samples) Decision {
	t := spec.OperationType
	switch {
	case t == v1.OperationRepair && !slices.Contains(i.Clusters(), spec.ToCluster):
		return reject(v1.ReasonWrongCluster, fmt.Sprintf("%s runs on %s and %s, not on %q", i, i.PrimaryCluster, i.SecondaryCluster, spec.ToCluster))
	case spec.ToCluster != "" && spec.ToCluster != i.Target(spec):
		return reject(v1.ReasonWrongCluster, fmt.Sprintf("it would leave %s as the primary of %s, but toCluster is %s", i.Target(spec), i, spec.ToCluster))
	case t == v1.OperationFailover && !spec.SkipFinalSync && !spec.Force:
		return i.checkFinalSyncIsWanted(spec)
	case t == v1.OperationReprotect || t == v1.OperationResume && len(i.Sync.CronJobs) > 0:
		return i.checkRelease(spec, samples)
	case t.IsSync() && len(i.CronJobs(t)) == 0:
		return warn(v1.ReasonNoSyncConfigured, fmt.Sprintf("%s has no CronJob for %s from %s", i, t, i.PrimaryCluster))
	}
	return Decision{}
}

// checkFinalSyncIsWanted makes the user say so if a failover cannot take the data along.
func (i Instance) checkFinalSyncIsWanted(spec v1.DisasterOperationSpec) Decision {
	spec.SkipFinalSync = true
	switch {
	case i.SyncHeld():
		return reject(i.heldBy(), i.WhyHeld()+", which a final sync could destroy", run(spec))
	case i.OneWay():
		return reject(v1.ReasonNoSyncConfigured, fmt.Sprintf("%s, so %s would start on old data", i.WhyOneWay(), i.SecondaryCluster), run(spec))
	}
	return Decision{}
}

// checkRelease covers resume and reprotect, which let sync overwrite the secondary.
func (i Instance) checkRelease(spec v1.DisasterOperationSpec, samples drift.Samples) Decision {
	if d := i.checkSecondaryStopped(samples); d.Answer == Reject {
		return d
	}
	reprotect := spec.OperationType == v1.OperationReprotect
	switch {
	case reprotect && !samples.Of(i.PrimaryCluster).InService():
		why := fmt.Sprintf("%s, the primary of %s, is not seen running, so %s may hold the only good copy", i.PrimaryCluster, i, i.SecondaryCluster)
		return reject(v1.ReasonPrimaryNotRunning, why, append(i.moveRemedies(samples), inspect)...)
	case reprotect && i.LacksStandby(samples):
		return reject(v1.ReasonNoSecondary, i.whyNoSecondary(), Remedy{BuildOn: i.SecondaryCluster}, inspect)
	case i.PrimaryReplaced && i.SyncHeld() && !spec.Force:
		spec.Force = true
		return reject(v1.ReasonPrimaryReplaced, i.WhyHeld(), append(i.moveRemedies(samples), run(spec))...)
	case i.OneWay():
		return warn(v1.ReasonNoSyncConfigured, fmt.Sprintf("%s, so the data on %s will age. Add one to spec.sync.cronJobs", i.WhyOneWay(), i.SecondaryCluster))
	}
	return Decision{}
}

// onlyLacksSecondary reports whether all would be well if the secondary had workloads.
func (i Instance) onlyLacksSecondary(samples drift.Samples) bool {
	return i.FSMState != v1.StateFailed && samples.Of(i.PrimaryCluster).InService() && i.LacksStandby(samples)
}

func (i Instance) whyNoSecondary() string {
	return fmt.Sprintf("%s has no workloads on %s to fail over to", i, i.SecondaryCluster)
}

// Preempts reports whether a new operation stops the running one and goes ahead.
func Preempts(next, running v1.OperationType) bool {
	return running.IsSync() && (next == v1.OperationFailover || next == v1.OperationRepair)
}

// Target returns the cluster that is primary once the operation has succeeded.
func (i Instance) Target(spec v1.DisasterOperationSpec) v1.ClusterName {
	switch spec.OperationType {
	case v1.OperationRepair:
		return spec.ToCluster
	case v1.OperationFailover, v1.OperationUndo:
		return i.SecondaryCluster
	default:
		return i.PrimaryCluster
	}
}

func (i Instance) whyUnavailable() string {
	state := string(i.FSMState)
	if i.Reason != "" {
		state += " (" + string(i.Reason) + ")"
	} else if i.FSMState == v1.StateProtected && i.SyncHeld() {
		state += " with sync held"
	}
	var names []string
	for _, t := range i.Available() {
		names = append(names, string(t))
	}
	if len(names) == 0 {
		names = []string{"only repair"}
	}
	return fmt.Sprintf("%s is %s, which offers %s", i, state, strings.Join(names, ", "))
}

// DeleteOperation decides whether an operation may be deleted.
func DeleteOperation(i Instance, op *v1.DisasterOperation, samples drift.Samples) Decision {
	i = i.Observe(samples)
	switch {
	case i.ActiveOperation != nil && i.ActiveOperation.UID == op.UID:
		return reject(v1.ReasonOperationInProgress, i.whyBusy(), cancelIt)
	case i.Locked():
		remedies := slices.DeleteFunc(i.Remedies(samples), func(r Remedy) bool { return r.Override })
		return reject(v1.ReasonRoleDriftDetected, i.whyLocked(samples)+", and its operations are the evidence", append(remedies, inspect)...)
	}
	return Decision{}
}
