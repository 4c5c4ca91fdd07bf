package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterName is the name of a MemberCluster.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type ClusterName string

// MemberCluster is a cluster that driftguard watches and guards.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=driftguard
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Connected",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name="Enforcing",type=string,JSONPath=`.status.conditions[?(@.type=="Enforcing")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Enforcing")].reason`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Enforcement",type=string,JSONPath=`.spec.enforcement`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type MemberCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MemberClusterSpec   `json:"spec"`
	Status MemberClusterStatus `json:"status,omitzero,omitempty"`
}

// MemberClusterSpec says how to reach a member.
//
// +kubebuilder:validation:XValidation:rule="has(self.kubeconfigSecretRef) != (has(self.local) && self.local)",message="set either kubeconfigSecretRef or local: true"
type MemberClusterSpec struct {
	// The Secret, in the manager's namespace, that holds the member's kubeconfig.
	KubeconfigSecretRef *SecretKeyRef `json:"kubeconfigSecretRef,omitempty"`
	// The member is the hub itself.
	Local bool `json:"local,omitempty"`
	// How the member enforces the rules. With Webhook, or unset, its API server calls the hub. With Policy it
	// decides alone, from ValidatingAdmissionPolicies that the hub keeps current.
	Enforcement Enforcement `json:"enforcement,omitempty"`
}

// Enforcement is how a member enforces the rules. Empty stands for Webhook.
//
// +kubebuilder:validation:Enum=Webhook;Policy
type Enforcement string

// The forms of enforcement.
const (
	EnforcementWebhook Enforcement = "Webhook"
	EnforcementPolicy  Enforcement = "Policy"
)

// SecretKeyRef names one key of a Secret.
type SecretKeyRef struct {
	// The Secret's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The key in its data.
	// +kubebuilder:default=kubeconfig
	Key string `json:"key,omitempty"`
}

// MemberClusterStatus is what the manager last saw of a member.
type MemberClusterStatus struct {
	// The version of the member's API server.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// A short hash of the kubeconfig that the conditions speak of.
	KubeconfigHash string `json:"kubeconfigHash,omitempty"`
	// Connected and Enforcing.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MemberClusterList is a list of MemberClusters.
//
// +kubebuilder:object:root=true
type MemberClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MemberCluster `json:"items"`
}
