package v1

const (
	// DefaultNamespace is where the manager runs unless it is told otherwise.
	DefaultNamespace = "disaster-system"
	// FieldManager marks driftguard's own writes.
	FieldManager = "driftguard"

	// LabelIgnore set to "true" takes a workload out of every scope.
	LabelIgnore = "driftguard.io/ignore"
	// LabelOverride set to "true" on a member's namespace turns enforcement off there.
	LabelOverride = "driftguard.io/override"
	// LabelInstance names the instance that an object belongs to.
	LabelInstance = "driftguard.io/instance"

	// AnnotationOverrideUntil puts an instance in Warn mode until an RFC 3339 time.
	AnnotationOverrideUntil = "driftguard.io/override-until"
	// AnnotationOverrideReason says why, and is required with AnnotationOverrideUntil.
	AnnotationOverrideReason = "driftguard.io/override-reason"
	// AnnotationAcceptedUID holds an operation's own UID. A restore keeps the
	// annotation and changes the UID, which tells a record from a request.
	AnnotationAcceptedUID = "driftguard.io/accepted-uid"
	// AnnotationTrial marks a MemberCluster that only tries credentials out. Nothing is written to its cluster.
	AnnotationTrial = "driftguard.io/trial"
	// AnnotationEnforcement on another operator's record of a cluster stands for a MemberCluster's spec.enforcement.
	AnnotationEnforcement = "driftguard.io/enforcement"
	// AnnotationRecheck on an instance has the readiness checks run again whenever its value changes.
	AnnotationRecheck = "driftguard.io/recheck"
)

// Condition types.
const (
	ConditionRoleDrift     = "RoleDrift"
	ConditionAligned       = "Aligned"
	ConditionServing       = "Serving"
	ConditionEnforcing     = "Enforcing"
	ConditionSyncHeld      = "SyncHeld"
	ConditionFencePending  = "FencePending"
	ConditionFailoverReady = "FailoverReady"
	ConditionReady         = "Ready"
	ConditionConnected     = "Connected"
)

// Reason is a machine-readable cause, in a status, a condition, an event or a refusal.
type Reason string

// Reasons of the RoleDrift condition.
const (
	ReasonExpectedRoleMatched Reason = "ExpectedRoleMatched"
	ReasonBothActiveObserved  Reason = "BothActiveObserved"
	ReasonRoleReversed        Reason = "RoleReversed"
	ReasonBothStandby         Reason = "BothStandby"
	ReasonCheckFailed         Reason = "CheckFailed"
	ReasonNoWorkloadObserved  Reason = "NoWorkloadObserved"
	ReasonOperationInProgress Reason = "OperationInProgress"
)

// Reasons of the Aligned condition.
const (
	ReasonAligned       Reason = "Aligned"
	ReasonSecondaryRuns Reason = "SecondaryRuns"
)

// Reasons of the Serving condition.
const (
	ReasonServing       Reason = "Serving"
	ReasonNothingRuns   Reason = "NothingRuns"
	ReasonNotStarted    Reason = "NotStarted"
	ReasonNoReadyPod    Reason = "NoReadyPod"
	ReasonPartlyStopped Reason = "PartlyStopped"
)

// Reasons of an instance and its events.
const (
	ReasonRoleDriftDetected  Reason = "RoleDriftDetected"
	ReasonRoleDriftRecovered Reason = "RoleDriftRecovered"
	ReasonOperationFailed    Reason = "OperationFailed"
	ReasonConfigNotFound     Reason = "ConfigNotFound"
	ReasonInvalidSpec        Reason = "InvalidSpec"
	ReasonScopeConflict      Reason = "ScopeConflict"
	ReasonSecondaryHasRun    Reason = "SecondaryHasRun"
	ReasonPrimaryReplaced    Reason = "PrimaryReplaced"
	ReasonNotHeld            Reason = "NotHeld"
	ReasonRolesSwapped       Reason = "RolesSwapped"
	ReasonFencePending       Reason = "FencePending"
	ReasonFenced             Reason = "Fenced"
	ReasonFenceRefused       Reason = "FenceRefused"
	ReasonRecordAdopted      Reason = "RecordAdopted"
	ReasonPromoted           Reason = "Promoted"
	ReasonPromotionSpent     Reason = "PromotionSpent"
	ReasonPrimaryIsHub       Reason = "PrimaryIsHub"
	ReasonOverrideSet        Reason = "OverrideSet"
	ReasonWriteRefused       Reason = "WriteRefused"
	ReasonWriteWarned        Reason = "WriteWarned"
	ReasonOperationRefused   Reason = "OperationRefused"
)

// Reasons for which a request is refused or warned about, or an operation fails.
const (
	ReasonInstanceNotFound    Reason = "InstanceNotFound"
	ReasonNotAvailable        Reason = "NotAvailable"
	ReasonWrongCluster        Reason = "WrongCluster"
	ReasonNothingToRepair     Reason = "NothingToRepair"
	ReasonNothingToCancel     Reason = "NothingToCancel"
	ReasonNothingToRun        Reason = "NothingToRun"
	ReasonNoSecondary         Reason = "NoSecondary"
	ReasonPartial             Reason = "Partial"
	ReasonMemberUnreadable    Reason = "MemberUnreadable"
	ReasonSecondaryNotStopped Reason = "SecondaryNotStopped"
	ReasonSecondaryStopping   Reason = "SecondaryStopping"
	ReasonPrimaryNotRunning   Reason = "PrimaryNotRunning"
	ReasonRecordBehind        Reason = "RecordBehind"
	ReasonDeletesClaims       Reason = "DeletesClaims"
	ReasonWorkloadsGone       Reason = "WorkloadsGone"
	ReasonEndsProtection      Reason = "EndsProtection"
	ReasonSyncHeld            Reason = "SyncHeld"
	ReasonNoSyncConfigured    Reason = "NoSyncConfigured"
	ReasonSyncFailed          Reason = "SyncFailed"
	ReasonPreflightFailed     Reason = "PreflightFailed"
	ReasonStopsPrimary        Reason = "StopsPrimary"
	ReasonWakesSecondary      Reason = "WakesSecondary"
	ReasonCancelled           Reason = "Cancelled"
	ReasonTimedOut            Reason = "TimedOut"
	ReasonRestored            Reason = "Restored"
	ReasonOrphaned            Reason = "Orphaned"
)

// Reasons of the Connected and Enforcing conditions.
const (
	ReasonConnected             Reason = "Connected"
	ReasonConnecting            Reason = "Connecting"
	ReasonSecretNotFound        Reason = "SecretNotFound"
	ReasonInvalidKubeconfig     Reason = "InvalidKubeconfig"
	ReasonUnauthorized          Reason = "Unauthorized"
	ReasonNoPermission          Reason = "NoPermission"
	ReasonUnreachable           Reason = "Unreachable"
	ReasonWatchStalled          Reason = "WatchStalled"
	ReasonProbeSucceeded        Reason = "ProbeSucceeded"
	ReasonProbeFailed           Reason = "ProbeFailed"
	ReasonConfigurationRejected Reason = "ConfigurationRejected"
	ReasonNoRoute               Reason = "NoRoute"
	ReasonBadCertificate        Reason = "BadCertificate"
	ReasonNotConnected          Reason = "NotConnected"
	ReasonDuplicateMember       Reason = "DuplicateMember"
	ReasonNotEnforcing          Reason = "NotEnforcing"
	ReasonLocalOverride         Reason = "LocalOverride"
	ReasonNamespaceExcluded     Reason = "NamespaceExcluded"
)
