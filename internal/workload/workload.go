// Package workload describes the kinds that driftguard samples, guards and moves. It is pure.
// No other package knows one kind from another: they all read these descriptions.
package workload

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
)

// Workload is an object of any kind, as the rest of driftguard sees it.
type Workload struct {
	metav1.ObjectMeta

	Kind           v1.Kind
	Selector       *metav1.LabelSelector
	Template       corev1.PodTemplateSpec
	ClaimTemplates []corev1.PersistentVolumeClaim
	// Replicas is the count that is asked for, and Ready the count of ready pods. A kind with no count has 1 while it runs.
	Replicas, Ready int32
	// Value is that of its stop field, in JSON. It is empty for a count.
	Value   string
	Trigger bool
	// Stopped is set once its controller has no pods and will make none. Serving is set once it has all that are asked for.
	Stopped, Serving bool
	// Lingers is set if it is at its stop value, and its status says that it still runs. The default kinds never set it.
	Lingers bool
	// Failure is its controller's reason for making no pod, if its status has one.
	Failure string
	// Paused is set if raising it would start no pod, or those of an old template.
	Paused bool
	// DeletesClaims is set if its claims are deleted when it is scaled down, and OwnsClaims if they are deleted with it.
	DeletesClaims, OwnsClaims bool

	// Drives is a workload that it controls without owning it.
	Drives ID
	// Wakes is a workload that it lets idle at zero, and raises when there is work.
	Wakes ID
	// LastRun is the schedule of a trigger's latest run.
	LastRun time.Time
	Hazards []Hazard
}

// Ref names the workload.
func (w *Workload) Ref() v1.WorkloadRef {
	return v1.WorkloadRef{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}
}

// State is what a move needs to start its twin alike.
func (w *Workload) State() v1.Workload {
	return v1.Workload{WorkloadRef: w.Ref(), Replicas: w.Replicas, Value: w.Value, Trigger: w.Trigger}
}

// Hazard is something about a workload that would spoil a move.
type Hazard struct {
	v1.WorkloadRef

	// OnStop is set if it matters on the side being left, and OnStart if on the side being raised.
	OnStop, OnStart bool
	// Risk is set if it does no harm as things stand, so that it stops no move.
	Risk bool
	// Why follows the workload's name in a sentence.
	Why string
	// Fix is in words, unless Kubectl has the arguments of a command.
	Fix, Kubectl string
}

// Remedy returns the fix for a cluster, whose name it takes for that of its context.
func (h Hazard) Remedy(cluster v1.ClusterName) string {
	if h.Kubectl == "" {
		return h.Fix
	}
	return kubectl(cluster, h.Namespace, h.Kubectl)
}

func (w *Workload) addHazard(h Hazard) {
	h.WorkloadRef = w.Ref()
	w.Hazards = append(w.Hazards, h)
}
