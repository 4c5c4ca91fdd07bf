package readiness

import (
	"slices"

	"driftguard.io/driftguard/guard/rules"
)

// checkClaimRetention finds the StatefulSets that no move will zero, as that would delete their claims.
func checkClaimRetention(s *snapshot, f *findings) {
	const policy = "has persistentVolumeClaimRetentionPolicy.whenScaled: Delete on %s, so "
	_, _, _ = needBoth(f, s.primary.workloads, s.standby.workloads)
	_, running := s.primary.sample.Zeroable()
	for _, ref := range s.primary.sample.DeletesClaims {
		f.failUnless(!slices.Contains(running, ref))(ref.String(), rules.RetainCommand(s.primary.name, ref), policy+"a failover cannot stop it without deleting its claims", s.primary.name)
	}
	for _, ref := range s.standby.sample.DeletesClaims {
		f.warn(ref.String(), rules.RetainCommand(s.standby.name, ref), policy+"the move back could not stop it", s.standby.name)
	}
}
