package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DisasterInstance is one protected application.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=di,categories=driftguard
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label value, so it has at most 63 characters"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.fsmState`
// +kubebuilder:printcolumn:name="Primary",type=string,JSONPath=`.status.primaryCluster`
// +kubebuilder:printcolumn:name="Secondary",type=string,JSONPath=`.status.secondaryCluster`
// +kubebuilder:printcolumn:name="Drift",type=string,JSONPath=`.status.conditions[?(@.type=="RoleDrift")].reason`
// +kubebuilder:printcolumn:name="Serving",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Serving")].status`
// +kubebuilder:printcolumn:name="Enforcing",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforcing")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DisasterInstance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DisasterInstanceSpec   `json:"spec"`
	Status DisasterInstanceStatus `json:"status,omitzero,omitempty"`
}

// Mode says how firmly manual scaling is judged.
//
// +kubebuilder:validation:Enum=Enforce;Strict;Warn
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeStrict  Mode = "Strict"
	ModeWarn    Mode = "Warn"
)

// DisasterInstanceSpec says what is protected, and how.
type DisasterInstanceSpec struct {
	// The DisasterConfig that names the two clusters. It never changes.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the config of an instance never changes; create another instance"
	Config string `json:"config"`
	// The namespaces that hold the workloads, in both clusters.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	Namespaces []string `json:"namespaces"`
	// Narrows the scope to the workloads with these labels.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// The kinds that are covered: built-in ones, and WorkloadKinds by name. Unset means deployment and statefulset.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	Kinds []KindName `json:"kinds,omitempty"`
	// Enforce refuses what worsens a drift, Strict also what would start one, and Warn no scaling at all.
	// +kubebuilder:default=Enforce
	Mode Mode `json:"mode,omitempty"`
	// The CronJobs that copy data between the clusters.
	Sync *Sync `json:"sync,omitempty"`
}

// SyncType says what a CronJob copies.
//
// +kubebuilder:validation:Enum=Data;Resource
type SyncType string

// The sync types.
const (
	SyncData     SyncType = "Data"
	SyncResource SyncType = "Resource"
)

// FinalSync says when a failover runs its last sync.
//
// +kubebuilder:validation:Enum=AfterStop;BeforeStop
type FinalSync string

// The moments for a final sync.
const (
	FinalSyncAfterStop  FinalSync = "AfterStop"
	FinalSyncBeforeStop FinalSync = "BeforeStop"
)

// Sync hands CronJobs to driftguard, which from then on suspends and resumes them.
type Sync struct {
	// CronJobs in the manager's namespace, per type and direction.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	CronJobs []SyncCronJob `json:"cronJobs,omitempty"`
	// BeforeStop is for tools that need running pods, and loses the writes made after it.
	// +kubebuilder:default=AfterStop
	FinalSync FinalSync `json:"finalSync,omitempty"`
	// The last successful sync should be younger than this.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	Window *metav1.Duration `json:"window,omitempty"`
}

// SyncCronJob is one CronJob that copies from one cluster to the other.
type SyncCronJob struct {
	// The CronJob's name.
	// +kubebuilder:validation:MaxLength=52
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// What it copies.
	Type SyncType `json:"type"`
	// It runs only while this cluster is the primary.
	FromCluster ClusterName `json:"fromCluster"`
}

// State is the position of an instance in its state machine.
type State string

// The states.
const (
	StatePending     State = "Pending"
	StateProtected   State = "Protected"
	StatePaused      State = "Paused"
	StateFailingOver State = "FailingOver"
	StateActive      State = "Active"
	StateFailingBack State = "FailingBack"
	StateFailed      State = "Failed"
)

// Standing is a state together with its cause.
type Standing struct {
	// Pending, Protected, Paused, FailingOver, Active, FailingBack or Failed.
	FSMState State `json:"fsmState,omitempty"`
	// Why the instance is Failed, or cannot leave Pending.
	Reason Reason `json:"reason,omitempty"`
	// The reason, in words.
	Message string `json:"message,omitempty"`
}

// Record is the part of the status that cannot be derived again from the clusters.
type Record struct {
	Standing `json:",inline"`

	// The cluster that is expected to run.
	PrimaryCluster ClusterName `json:"primaryCluster,omitempty"`
	// The cluster that is expected to wait at zero.
	SecondaryCluster ClusterName `json:"secondaryCluster,omitempty"`
	// The primary when Protected: the config's source, until a reprotect moves it.
	BaseCluster ClusterName `json:"baseCluster,omitempty"`
	// The drift reason under which the instance is locked. It outlasts an Unknown verdict.
	LockedBy Reason `json:"lockedBy,omitempty"`
	// A pause stands, so the instance recovers to Paused.
	Paused bool `json:"paused,omitempty"`
	// The secondary has been running since the last resume or reprotect, which holds sync.
	SecondaryHasRun bool `json:"secondaryHasRun,omitempty"`
	// The primary has lost a namespace or all its workloads, and perhaps its data, which holds sync.
	PrimaryReplaced bool `json:"primaryReplaced,omitempty"`
	// A cluster that a forced move or a promotion left running. It is zeroed when it answers.
	FencedCluster ClusterName `json:"fencedCluster,omitempty"`
	// The secondary, while it runs because of a promotion that has not been adopted.
	PromotedCluster ClusterName `json:"promotedCluster,omitempty"`
	// The one operation that may act on the instance.
	ActiveOperation *ActiveOperation `json:"activeOperation,omitempty"`
}

// ActiveOperation is an operation's claim on an instance.
type ActiveOperation struct {
	// The operation's name.
	Name string `json:"name"`
	// Its UID, which is what grants it the instance.
	UID types.UID `json:"uid"`
	// Its type.
	Type OperationType `json:"type"`
	// The cluster that is primary once it succeeds.
	ToCluster ClusterName `json:"toCluster"`
	// Where the instance returns to if the operation changes nothing.
	Before Standing `json:"before"`
	// The fence that was pending, and is again if the operation does not take effect.
	FencedBefore ClusterName `json:"fencedBefore,omitempty"`
}

// Lineage orders the record on the hub and its copies in the members.
type Lineage struct {
	// Rises with each change to the roles, a hold, a pause or a fence. The highest copy wins.
	Generation int64 `json:"generation,omitempty"`
	// The generation at which a move or a promotion last took effect.
	LastMove int64 `json:"lastMove,omitempty"`
	// What was last seen on the primary.
	Footprint *Footprint `json:"footprint,omitempty"`
}

// Footprint tells an application in one cluster from one that was made anew under the same names.
type Footprint struct {
	// The UID of each namespace in scope, or nothing for one that does not exist.
	Namespaces map[string]types.UID `json:"namespaces,omitempty"`
	// The lowest few UIDs of the workloads.
	Workloads []types.UID `json:"workloads,omitempty"`
	// The lowest UIDs of the StatefulSets whose claims are deleted with them.
	ClaimOwners []types.UID `json:"claimOwners,omitempty"`
}

// Kind is the kind of a workload.
type Kind string

// The kinds that are covered by default.
const (
	KindDeployment  Kind = "Deployment"
	KindStatefulSet Kind = "StatefulSet"
)

// WorkloadRef names a workload in either cluster.
type WorkloadRef struct {
	// The workload's kind, such as Deployment.
	Kind Kind `json:"kind"`
	// The workload's namespace.
	Namespace string `json:"namespace"`
	// The workload's name.
	Name string `json:"name"`
}

func (r WorkloadRef) String() string { return string(r.Kind) + " " + r.Namespace + "/" + r.Name }

// Workload is a workload and a replica count.
type Workload struct {
	WorkloadRef `json:",inline"`

	// The count. A kind that has none counts as 1 while it runs.
	Replicas int32 `json:"replicas"`
	// The JSON value of its stop field, or null if it has no such field. It is unset for a count.
	Value string `json:"value,omitempty"`
	// It only starts other things, so it stops first and starts last.
	Trigger bool `json:"trigger,omitempty"`
}

// WorkloadStatus is one workload's count on both sides.
type WorkloadStatus struct {
	WorkloadRef `json:",inline"`

	// Unset if the primary lacks the workload or cannot be read.
	Primary *int32 `json:"primary,omitempty"`
	// Unset if the secondary lacks the workload or cannot be read.
	Secondary *int32 `json:"secondary,omitempty"`
	// It only starts other things, and has no say in a cluster's role.
	Trigger bool `json:"trigger,omitempty"`
}

// Remedy is something that a person can do about an instance.
type Remedy struct {
	// What it achieves.
	Purpose string `json:"purpose"`
	// The command line, if it has one.
	Command string `json:"command,omitempty"`
}

// UnreadableCluster is a member that the manager cannot read.
type UnreadableCluster struct {
	// The member's name.
	Name ClusterName `json:"name"`
	// The cause, as in the member's Connected condition.
	Reason Reason `json:"reason"`
	// When the manager first saw that.
	Since metav1.Time `json:"since"`
}

// DisasterInstanceStatus is written by the manager alone.
type DisasterInstanceStatus struct {
	Record `json:",inline"`

	// What orders this status and the members' copies of it.
	Lineage Lineage `json:"lineage,omitzero,omitempty"`
	// What driftguard stopped or was to start, and has not yet been seen running on the primary. The next move starts it.
	Unstarted []Workload `json:"unstarted,omitempty"`
	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The operations that this state offers. repair is never listed.
	AvailableOperations []OperationType `json:"availableOperations,omitempty"`
	// What leads on from this state, the likeliest first. kubectl driftguard explain prints these.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Those of the two clusters that could not be read.
	UnreadableClusters []UnreadableCluster `json:"unreadableClusters,omitempty"`
	// The first 50 workloads, those that contradict their cluster's role first.
	Workloads []WorkloadStatus `json:"workloads,omitempty"`
	// How many more workloads are in scope.
	WorkloadsOmitted int32 `json:"workloadsOmitted,omitempty"`
	// The 20 worst findings of the last failover readiness checks.
	Findings []Finding `json:"findings,omitempty"`
	// When those checks began.
	LastCheckTime *metav1.Time `json:"lastCheckTime,omitempty"`
	// When every CronJob that copies from the primary had last succeeded.
	LastSyncTime *metav1.Time `json:"lastSyncTime,omitempty"`
	// RoleDrift, Aligned, Serving, Enforcing, SyncHeld, FailoverReady and Ready; and FencePending while there is a fence.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DisasterInstanceList is a list of DisasterInstances.
//
// +kubebuilder:object:root=true
type DisasterInstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DisasterInstance `json:"items"`
}
