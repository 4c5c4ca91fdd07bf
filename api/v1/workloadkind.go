package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// KindName is the name of a built-in kind or of a WorkloadKind.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
type KindName string

// WorkloadKind says how to stop one more kind of object: by a field, and the value at which it is stopped.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=driftguard
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="the name is a DNS label: it has no dot, and at most 63 characters"
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.spec.group`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Field",type=string,JSONPath=`.spec.field`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkloadKind struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WorkloadKindSpec `json:"spec"`
}

// WorkloadKindSpec describes the kind. While an instance lists it, only version, stopped and ready can change.
type WorkloadKindSpec struct {
	// The API group. It is empty for Kubernetes' core group.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$`
	Group string `json:"group,omitempty"`
	// The API version in which the field has this path.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Version string `json:"version"`
	// The kind, as its objects spell it.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$`
	Kind Kind `json:"kind"`
	// The path of the field that stops an object, one key to an item.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	Field []string `json:"field"`
	// The string, number or boolean at which it is stopped. Leave it out for a replica count, which stops at 0.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	StopValue *runtime.RawExtension `json:"stopValue,omitempty"`
	// It only starts other things, as a CronJob does.
	Trigger bool `json:"trigger,omitempty"`
	// CEL on self, the object, that is true once it has really stopped.
	// +kubebuilder:validation:MaxLength=4096
	Stopped string `json:"stopped,omitempty"`
	// CEL on self that is true once it serves.
	// +kubebuilder:validation:MaxLength=4096
	Ready string `json:"ready,omitempty"`
}

// WorkloadKindList is a list of WorkloadKinds.
//
// +kubebuilder:object:root=true
type WorkloadKindList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkloadKind `json:"items"`
}
