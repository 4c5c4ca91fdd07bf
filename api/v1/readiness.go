package v1

// Check names a failover readiness check.
type Check string

// The checks.
const (
	CheckSkeleton         Check = "Skeleton"
	CheckVersionDrift     Check = "VersionDrift"
	CheckScheduling       Check = "Scheduling"
	CheckCapacity         Check = "Capacity"
	CheckFaultDomains     Check = "FaultDomains"
	CheckReplicaOwnership Check = "ReplicaOwnership"
	CheckSyncWindow       Check = "SyncWindow"
	CheckClaimRetention   Check = "ClaimRetention"
	CheckCoverage         Check = "Coverage"
	CheckLonghorn         Check = "Longhorn"
)

// Result is the outcome of a check.
type Result string

// The results. Fail means that a failover would not work, and Warn names a risk.
const (
	ResultPass    Result = "Pass"
	ResultSkipped Result = "Skipped"
	ResultWarn    Result = "Warn"
	ResultFail    Result = "Fail"
)

// Reasons of the FailoverReady condition.
const (
	ReasonChecksPassed  Reason = "ChecksPassed"
	ReasonChecksWarn    Reason = "ChecksWarn"
	ReasonChecksFailed  Reason = "ChecksFailed"
	ReasonChecksSkipped Reason = "ChecksSkipped"
)

// Finding is one thing that a check found, or could not look at.
type Finding struct {
	// The check that found it.
	Check Check `json:"check"`
	// Fail, Warn or Skipped.
	Result Result `json:"result"`
	// The object at fault.
	Object string `json:"object,omitempty"`
	// What is wrong with it, or why it was not looked at.
	Message string `json:"message"`
	// What to do about it.
	Fix string `json:"fix,omitempty"`
}

func (f Finding) String() string {
	if f.Object == "" {
		return string(f.Check) + ": " + f.Message
	}
	return string(f.Check) + ": " + f.Object + " " + f.Message
}
