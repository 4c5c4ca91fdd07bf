// Package v1 holds driftguard's kinds and the names of their states and reasons.
//
// +kubebuilder:object:generate=true
// +groupName=driftguard.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "driftguard.io", Version: "v1"}

// AddToScheme registers the kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&MemberCluster{}, &MemberClusterList{},
		&DisasterConfig{}, &DisasterConfigList{},
		&DisasterInstance{}, &DisasterInstanceList{},
		&DisasterOperation{}, &DisasterOperationList{},
		&WorkloadKind{}, &WorkloadKindList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
