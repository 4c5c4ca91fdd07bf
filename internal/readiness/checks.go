package readiness

import v1 "driftguard.io/driftguard/api/v1"

// checks are all the checks, in the order in which they are shown. To add one, add a row here and write
// its function: it reads the snapshot, and reports through the findings.
var checks = []struct {
	name v1.Check
	run  func(*snapshot, *findings)
}{
	{v1.CheckSkeleton, checkSkeleton},
	{v1.CheckVersionDrift, checkVersions},
	{v1.CheckScheduling, checkScheduling},
	{v1.CheckCapacity, checkCapacity},
	{v1.CheckFaultDomains, checkFaultDomains},
	{v1.CheckReplicaOwnership, checkOwnership},
	{v1.CheckSyncWindow, checkSyncWindow},
	{v1.CheckLonghorn, checkLonghorn},
	{v1.CheckClaimRetention, checkClaimRetention},
	{v1.CheckCoverage, checkCoverage},
}
