package rules

import (
	"fmt"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// These rules are for operations that another operator runs, and whose states are its own to check.

// UnlessLocked refuses an operation that trusts the roles of a locked instance.
// With no repair to offer, the override lifts the refusal, or a lost primary would be a dead end.
func UnlessLocked(i Instance, samples drift.Samples) Decision {
	i = i.Observe(samples)
	switch {
	case !i.Locked():
		return Decision{}
	case i.Mode == v1.ModeWarn:
		return warn(v1.ReasonRoleDriftDetected, i.whyLocked(samples))
	default:
		return reject(v1.ReasonRoleDriftDetected, i.whyLocked(samples), i.Remedies(samples)...)
	}
}

// Drill warns of a drill that starts the standby's own workloads.
func Drill(i Instance) Decision {
	return warn(v1.ReasonWakesSecondary, fmt.Sprintf("with no namespace mapping it starts the protected workloads on %s, the secondary of %s", i.SecondaryCluster, i))
}
