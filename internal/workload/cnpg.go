package workload

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// hibernation names both the annotation and the condition that follows it.
	hibernation = "cnpg.io/hibernation"
	cnpgHealthy = "Cluster in healthy state"
)

// cnpgCluster describes CloudNativePG's Clusters.
var cnpgCluster = &Kind{
	Alias: "cnpg-cluster", Name: "Cluster", Resource: schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: "clusters"},
	Stop: Stop{Field: []string{"metadata", "annotations", hibernation}, Value: `"on"`}, MakesJobs: true,
	View: func(object runtime.Object, w *Workload) {
		c := as[postgresCluster](object)
		state := meta.FindStatusCondition(c.Status.Conditions, hibernation)
		w.Stopped = state != nil && state.Status == metav1.ConditionTrue
		w.Lingers = w.Replicas == 0 && state != nil && !w.Stopped
		w.Ready, w.Serving = oneIf(c.Status.ReadyInstances > 0), !w.Stopped && c.Status.ReadyInstances >= max(c.Spec.Instances, 1)
		if phase := c.Status.Phase; phase != "" && phase != cnpgHealthy && w.Replicas > 0 {
			w.Failure = phase
			w.addHazard(Hazard{OnStop: true, Why: fmt.Sprintf("is in the phase %.100q, and hibernates only once it is healthy", phase), Fix: "wait until it is healthy"})
		}
	},
}

type postgresCluster struct {
	Spec struct {
		Instances int32 `json:"instances"`
	} `json:"spec"`
	Status struct {
		Phase          string             `json:"phase"`
		ReadyInstances int32              `json:"readyInstances"`
		Conditions     []metav1.Condition `json:"conditions"`
	} `json:"status"`
}
