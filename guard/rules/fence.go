package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// FenceActs reports whether the fenced cluster is to be zeroed now. The other must be
// seen running, or the fence could stop the only side that serves.
func (i Instance) FenceActs(samples drift.Samples) bool {
	fenced, stays := i.FencedCluster, i.PrimaryCluster
	if i.ActiveOperation != nil {
		// A move's fence does not wait for the roles to swap: its ScaleUp may never end.
		stays = i.ActiveOperation.ToCluster
	}
	// A promotion is a later word than the fence, and is decided on first.
	return fenced != "" && fenced != stays && !i.stands(samples.Of(fenced)) && i.checkRecord(samples).Answer != Reject &&
		samples.Of(fenced).Live() && samples.Of(stays).InService()
}

// fencedMayWake keeps the fence on a member that would still let GitOps raise it again at once.
func (i Instance) fencedMayWake() bool {
	return i.FencedCluster != i.PrimaryCluster && slices.Contains(i.AssumePrimary, i.FencedCluster)
}

// settleFence handles a fence on the primary, which is left by a forced move that
// broke off or was forgotten. If its target runs, that may be the only survivor.
func (i Instance) settleFence(samples drift.Samples) Instance {
	if i.Invalid() || i.FencedCluster != i.PrimaryCluster {
		return i
	}
	switch secondary := samples.Of(i.SecondaryCluster); {
	case secondary.Role() == drift.Active:
		i = i.owing(i.Inventory(samples)).swapped(time.Time{})
		if i.FSMState != v1.StatePending && i.Reason != v1.ReasonOperationFailed {
			i.Standing = i.atRest()
		}
	case secondary.Err == nil:
		i.FencedCluster = ""
	}
	return i
}

// WhyUnstoppable says why StatefulSets of a cluster are never zeroed, and ends with the fix for the first.
func WhyUnstoppable(cluster v1.ClusterName, refs []v1.WorkloadRef) string {
	return fmt.Sprintf("%s on %s has persistentVolumeClaimRetentionPolicy.whenScaled: Delete, so zeroing it would delete its claims. Keep them with: %s",
		List(refs), cluster, RetainCommand(cluster, refs[0]))
}

// RetainCommand makes a StatefulSet keep its claims. It takes the cluster's name for that of its context.
func RetainCommand(cluster v1.ClusterName, ref v1.WorkloadRef) string {
	return fmt.Sprintf(`kubectl --context %s -n %s patch %s %s -p '{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Retain"}}}'`,
		cluster, ref.Namespace, strings.ToLower(string(ref.Kind)), ref.Name)
}

// UnpauseCommand resumes a Deployment's rollout.
func UnpauseCommand(cluster v1.ClusterName, ref v1.WorkloadRef) string {
	return fmt.Sprintf("kubectl --context %s -n %s rollout resume %s %s", cluster, ref.Namespace, strings.ToLower(string(ref.Kind)), ref.Name)
}
