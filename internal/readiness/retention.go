package readiness

import "driftguard.io/driftguard/guard/rules"

// checkClaimRetention finds the StatefulSets that no move will zero, as that would delete their claims.
func checkClaimRetention(s *snapshot, f *findings) {
	const policy = "has persistentVolumeClaimRetentionPolicy.whenScaled: Delete on %s, so "
	onPrimary, _ := need(f, s.primary.workloads)
	for _, w := range onPrimary {
		if w.DeletesClaims {
			f.failUnless(w.Replicas == 0)(w.Ref().String(), rules.RetainCommand(s.primary.name, w.Ref()), policy+"a failover cannot stop it without deleting its claims", s.primary.name)
		}
	}
	onStandby, _ := need(f, s.standby.workloads)
	for _, w := range onStandby {
		if w.DeletesClaims {
			f.warn(w.Ref().String(), rules.RetainCommand(s.standby.name, w.Ref()), policy+"the move back could not stop it", s.standby.name)
		}
	}
}
