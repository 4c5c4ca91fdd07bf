package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DisasterOperation is one request to act on an instance, and its record afterwards.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=do,categories=driftguard
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Instance",type=string,JSONPath=`.spec.instanceName`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.operationType`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Step",type=string,JSONPath=`.status.currentStep`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type DisasterOperation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DisasterOperationSpec   `json:"spec"`
	Status DisasterOperationStatus `json:"status,omitzero,omitempty"`
}

// Restored reports whether the operation is a copy of one that was accepted before.
func (o *DisasterOperation) Restored() bool {
	uid, ok := o.Annotations[AnnotationAcceptedUID]
	return ok && uid != string(o.UID)
}

// OperationType says what an operation does.
//
// +kubebuilder:validation:Enum=failover;reprotect;undo;cancel;pause;resume;synconce;syncdata;syncresource;repair
type OperationType string

// The operation types.
const (
	OperationFailover     OperationType = "failover"
	OperationReprotect    OperationType = "reprotect"
	OperationUndo         OperationType = "undo"
	OperationCancel       OperationType = "cancel"
	OperationPause        OperationType = "pause"
	OperationResume       OperationType = "resume"
	OperationSyncOnce     OperationType = "synconce"
	OperationSyncData     OperationType = "syncdata"
	OperationSyncResource OperationType = "syncresource"
	OperationRepair       OperationType = "repair"
)

// IsSync reports whether the type is one of the three manual syncs.
func (t OperationType) IsSync() bool {
	return t == OperationSyncOnce || t == OperationSyncData || t == OperationSyncResource
}

// IsMove reports whether the type scales workloads.
func (t OperationType) IsMove() bool {
	return t == OperationFailover || t == OperationUndo || t == OperationRepair
}

// DisasterOperationSpec is the request. It never changes.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the spec of an operation never changes; create another operation"
// +kubebuilder:validation:XValidation:rule="self.operationType != 'repair' || has(self.toCluster)",message="repair needs toCluster: the cluster that must be primary afterwards"
type DisasterOperationSpec struct {
	// The DisasterInstance, in the same namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	InstanceName string `json:"instanceName"`
	// What to do.
	OperationType OperationType `json:"operationType"`
	// The cluster that must be primary afterwards: required for repair, checked when given.
	ToCluster ClusterName `json:"toCluster,omitempty"`
	// In a move, do not wait for the cluster being left, and run no final sync. In resume and reprotect, lift the hold of a replaced primary.
	// +kubebuilder:default=false
	Force bool `json:"force,omitempty"`
	// Do not run the failover readiness checks.
	// +kubebuilder:default=false
	SkipPreflight bool `json:"skipPreflight,omitempty"`
	// Do not run the final sync.
	// +kubebuilder:default=false
	SkipFinalSync bool `json:"skipFinalSync,omitempty"`
	// Leave the other cluster running, and do not fence it.
	// +kubebuilder:default=false
	SkipScaleDownSource bool `json:"skipScaleDownSource,omitempty"`
	// Do not wait for the raised workloads to become ready.
	// +kubebuilder:default=false
	SkipPodReadyCheck bool `json:"skipPodReadyCheck,omitempty"`
	// The operation fails this long after its creation.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10080
	TimeoutMinutes int32 `json:"timeoutMinutes,omitempty"`
}

// Progress is the state of an operation or of one of its steps.
type Progress string

// The values of Progress. Only a step is ever Skipped.
const (
	Pending   Progress = "Pending"
	Running   Progress = "Running"
	Completed Progress = "Completed"
	Failed    Progress = "Failed"
	Skipped   Progress = "Skipped"
)

// StepName names a step of an operation.
type StepName string

// The steps.
const (
	StepPreflight     StepName = "Preflight"
	StepSuspendSync   StepName = "SuspendSync"
	StepScaleDown     StepName = "ScaleDown"
	StepWaitStopped   StepName = "WaitStopped"
	StepFinalSync     StepName = "FinalSync"
	StepScaleUp       StepName = "ScaleUp"
	StepSwapRoles     StepName = "SwapRoles"
	StepWaitReady     StepName = "WaitReady"
	StepStartTriggers StepName = "StartTriggers"
	StepRollback      StepName = "Rollback"
	StepSync          StepName = "Sync"
	StepCancel        StepName = "Cancel"
)

// Step is one step of an operation. It is recorded as Running before it acts.
type Step struct {
	// The step's name.
	Name StepName `json:"name"`
	// Pending, Running, Completed, Failed or Skipped.
	State Progress `json:"state"`
	// What the step did, or is waiting for.
	Message string `json:"message,omitempty"`
	// When it began.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When it ended.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// Outcome tells the instance how an operation has left it.
type Outcome string

// The outcomes.
const (
	// OutcomeApplied means that the operation took effect, though workloads may be unready.
	OutcomeApplied Outcome = "Applied"
	// OutcomeUnchanged means that nothing was changed, or that all of it was rolled back.
	OutcomeUnchanged Outcome = "Unchanged"
	// OutcomeBroken means that a move stopped halfway.
	OutcomeBroken Outcome = "Broken"
)

// Move is what a failover, undo or repair settled on before it changed anything.
type Move struct {
	// The cluster being left.
	From ClusterName `json:"from"`
	// The cluster being raised.
	To ClusterName `json:"to"`
	// The counts to raise it to.
	Raise []Workload `json:"raise,omitempty"`
	// The counts that a rollback restores.
	Restore []Workload `json:"restore,omitempty"`
	// The cluster being raised was running already.
	TargetWasActive bool `json:"targetWasActive,omitempty"`
	// The cluster being left could not be zeroed, and is to be fenced.
	Fence bool `json:"fence,omitempty"`
	// The workloads that Preflight found, against which every later step is judged.
	Found *Found `json:"found,omitempty"`
}

// Found is what a move's Preflight found in the two clusters.
type Found struct {
	// Every workload of the cluster being left, running or not.
	Stop []PodOwner `json:"stop,omitempty"`
	// Those to raise that the other cluster lacked. The final sync may yet create them.
	Absent []WorkloadRef `json:"absent,omitempty"`
	// Those of the inventory that somebody had stopped on the primary, and that the move leaves stopped.
	Idle []WorkloadRef `json:"idle,omitempty"`
}

// PodOwner is a workload and the way to find its pods, which can outlive it.
type PodOwner struct {
	WorkloadRef `json:",inline"`

	// The label selector of its pods.
	Selector string `json:"selector,omitempty"`
}

// DisasterOperationStatus is the operation's journal.
type DisasterOperationStatus struct {
	// Pending, Running, Completed or Failed.
	State Progress `json:"state,omitempty"`
	// Why it failed, or is giving up.
	Reason Reason `json:"reason,omitempty"`
	// The result in words, or what the operation is waiting for.
	Message string `json:"message,omitempty"`
	// The step that is running.
	CurrentStep StepName `json:"currentStep,omitempty"`
	// Every step, in order.
	Steps []Step `json:"steps,omitempty"`
	// The clusters and counts of a move.
	Move *Move `json:"move,omitempty"`
	// What the move was to leave running, and did not. The reason is then Partial, unless something else went wrong.
	Unstarted []WorkloadRef `json:"unstarted,omitempty"`
	// The UID of the running operation that this one stops.
	Stops types.UID `json:"stops,omitempty"`
	// The UIDs of the operations that were waiting for the instance, and that this cancel ends.
	Withdraws []types.UID `json:"withdraws,omitempty"`
	// Applied, Unchanged or Broken. Set just before the operation gives up the instance.
	Outcome Outcome `json:"outcome,omitempty"`
	// When it began.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When it ended.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// Finished reports whether the operation will never act again.
func (s *DisasterOperationStatus) Finished() bool { return s.State == Completed || s.State == Failed }

// Plans reports whether the operation has the step at all.
func (s *DisasterOperationStatus) Plans(name StepName) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Name == name })
}

// Began reports whether the step may have acted.
func (s *DisasterOperationStatus) Began(name StepName) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Name == name && step.StartTime != nil })
}

// DisasterOperationList is a list of DisasterOperations.
//
// +kubebuilder:object:root=true
type DisasterOperationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DisasterOperation `json:"items"`
}
