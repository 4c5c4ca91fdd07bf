package rules

import (
	"fmt"
	"slices"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// ScopeChange is an edit of an instance's namespaces, selector or kinds.
type ScopeChange struct {
	// Narrows is set if some workload, existing or not, would leave the scope.
	Narrows bool
	// Overridden is set while an override stands.
	Overridden bool
}

// ChangeScope decides on an edit, given live samples of the old scope. What leaves the scope
// is no longer seen, so narrowing would lift a lock or a fence whose cause is still there.
func ChangeScope(i Instance, change ScopeChange, samples drift.Samples) Decision {
	i = i.Observe(samples)
	switch {
	case i.Moving():
		return reject(v1.ReasonOperationInProgress, i.whyBusy(), cancelIt)
	case !change.Narrows || change.Overridden || i.Invalid():
		return Decision{}
	case i.Locked():
		remedies := slices.DeleteFunc(i.Remedies(samples), func(r Remedy) bool { return r.Override })
		return reject(v1.ReasonRoleDriftDetected, i.whyLocked(samples)+", and a narrower scope could hide that", append(remedies, override)...)
	case i.FencedCluster != "":
		return reject(v1.ReasonFencePending, fmt.Sprintf("%s is still to be fenced, and what leaves the scope of %s would go on running there", i.FencedCluster, i), override)
	case i.FSMState == v1.StateActive || len(i.Unstarted) > 0:
		return warn(v1.ReasonEndsProtection, fmt.Sprintf("what leaves the scope of %s is forgotten: no later move stops it on %s, or starts it where it is stopped", i, i.PrimaryCluster))
	}
	return Decision{}
}

// DeleteInstance decides whether an instance may be deleted. keptIn are the members known to hold its record.
func DeleteInstance(i Instance, keptIn []v1.ClusterName) Decision {
	if i.Moving() {
		return reject(v1.ReasonOperationInProgress, i.whyBusy(), cancelIt)
	}
	var ends []string
	if i.FSMState == v1.StateActive {
		ends = append(ends, fmt.Sprintf("the refusal to restart %s after the failover", i.SecondaryCluster))
	}
	if i.Locked() {
		ends = append(ends, fmt.Sprintf("the lock (%s)", i.LockedBy))
	}
	if i.SyncHeld() {
		ends = append(ends, fmt.Sprintf("the sync hold, while %s may have the only copy of some data", i.SecondaryCluster))
	}
	if i.FencedCluster != "" {
		ends = append(ends, fmt.Sprintf("the fence on %s, which nothing will then stop", i.FencedCluster))
	}
	if len(ends) == 0 {
		return Decision{}
	}
	why := "this ends " + strings.Join(ends, "; ")
	if len(keptIn) == 0 {
		return warn(v1.ReasonEndsProtection, why+". No member could be shown to hold its record")
	}
	return warn(v1.ReasonEndsProtection, fmt.Sprintf("%s. A new instance of the same name gets the roles, any hold and any fence back from the record in %s", why, List(keptIn)))
}
