// Package rules holds the state machine and the admission tables. The webhook,
// the reconcilers and the plugin all ask it, so they cannot disagree. It is
// pure: callers gather an Instance and samples, and get a decision back.
package rules

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// Instance is all that the rules know of an instance. It is a value: no rule changes its argument.
type Instance struct {
	v1.Record

	Lineage v1.Lineage
	// Unstarted are the workloads that driftguard stopped or was to start, until they are seen running on the primary.
	Unstarted []v1.Workload
	// Waiting names the operations that have been admitted, and have not got the instance yet.
	Waiting []string

	Namespace, Name string
	// Mode is spec.mode, or Warn while an override stands.
	Mode v1.Mode
	Sync v1.Sync
	// Kinds is nil for the default ones.
	Kinds workload.Set
	// Pinned is set when the lock is not the rules' to lift, whatever the samples say.
	Pinned bool
	// AssumePrimary are the members that may be enforcing by policy as if they were the primary.
	AssumePrimary []v1.ClusterName
}

// Of reads an instance for the rules, leaving its override and its WorkloadKinds aside.
func Of(di *v1.DisasterInstance) Instance {
	i := Instance{Record: di.Status.Record, Lineage: di.Status.Lineage, Unstarted: di.Status.Unstarted, Namespace: di.Namespace, Name: di.Name, Mode: di.Spec.Mode}
	i.Kinds = workload.Choose(di.Spec.Kinds, workload.Unknown)
	if di.Spec.Sync != nil {
		i.Sync = *di.Spec.Sync
	}
	return i
}

func (i Instance) String() string { return "DisasterInstance " + i.Namespace + "/" + i.Name }

// Clusters returns the primary and the secondary.
func (i Instance) Clusters() []v1.ClusterName {
	return []v1.ClusterName{i.PrimaryCluster, i.SecondaryCluster}
}

// Other returns the cluster of the pair that is not the given one.
func (i Instance) Other(cluster v1.ClusterName) v1.ClusterName {
	if cluster == i.PrimaryCluster {
		return i.SecondaryCluster
	}
	return i.PrimaryCluster
}

// Locked reports whether the last verdict that was not Unknown was a drift.
func (i Instance) Locked() bool { return i.LockedBy != "" }

// Moving reports whether an operation owns the replica counts.
func (i Instance) Moving() bool {
	return i.FSMState == v1.StateFailingOver || i.FSMState == v1.StateFailingBack
}

// Steady reports whether the instance is at rest in a good state.
func (i Instance) Steady() bool {
	return slices.Contains([]v1.State{v1.StateProtected, v1.StatePaused, v1.StateActive}, i.FSMState)
}

// Invalid reports whether the instance guards nothing until its spec is corrected.
func (i Instance) Invalid() bool { return i.FSMState == v1.StatePending && i.Reason != "" }

// SyncHeld reports whether sync waits for a resume or a reprotect.
func (i Instance) SyncHeld() bool {
	return (i.SecondaryHasRun || i.PrimaryReplaced) && len(i.Sync.CronJobs) > 0
}

// Verdict judges the samples against the recorded roles.
func (i Instance) Verdict(samples drift.Samples) drift.Verdict {
	verdict := drift.Judge(i.PrimaryCluster, i.SecondaryCluster, samples)
	switch {
	case i.Invalid():
		verdict.Status, verdict.Reason, verdict.Cause = metav1.ConditionUnknown, v1.ReasonCheckFailed, i.Message
	case i.Moving():
		verdict.Status, verdict.Reason = metav1.ConditionUnknown, v1.ReasonOperationInProgress
		verdict.Cause = "drift is not judged while an operation is moving replicas"
	}
	return verdict
}
