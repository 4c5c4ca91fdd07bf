package workload

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// The first leaves the target's count alone, and the second has KEDA hold it at a count.
	paused         = "autoscaling.keda.sh/paused"
	pausedReplicas = "autoscaling.keda.sh/paused-replicas"
	// KEDA takes every value for a pause but those that Go parses as false.
	unpausedCEL = `%[1]s.metadata.?annotations[?"` + paused + `"].orValue("false") in ["false", "False", "FALSE", "f", "F", "0"]`
)

var (
	kedaVersion = schema.GroupVersion{Group: "keda.sh", Version: "v1alpha1"}
	pauseField  = []string{"metadata", "annotations", paused}
)

var scaledObject = &Kind{
	Alias: "scaledobject", Name: "ScaledObject", Resource: kedaVersion.WithResource("scaledobjects"), Trigger: true,
	Stop: Stop{
		Field: pauseField, Value: `"true"`, Replaces: pausedReplicas,
		CEL: `(` + unpausedCEL + ` && !%[1]s.metadata.?annotations[?"` + pausedReplicas + `"].hasValue() ? 1 : 0)`,
	},
	View: func(object runtime.Object, w *Workload) {
		s := as[kedaScaler](object)
		s.view(w)
		if s.Spec.MinReplicaCount == 0 || s.Spec.IdleReplicaCount != nil && *s.Spec.IdleReplicaCount == 0 {
			w.Wakes = s.Spec.ScaleTargetRef.in(w.Namespace)
		}
		if count, held := w.Annotations[pausedReplicas]; held {
			w.Replicas = 0
			w.addHazard(Hazard{
				OnStop: count != "0", OnStart: true, Why: fmt.Sprintf("has %s: %.20q, so KEDA would hold its target at that count", pausedReplicas, count),
				// The plain pause takes its place, or KEDA would wake a secondary at once.
				Kubectl: fmt.Sprintf("annotate scaledobjects.keda.sh %s --overwrite %s=true %s-", w.Name, paused, pausedReplicas),
			})
		}
	},
}

var scaledJob = &Kind{
	Alias: "scaledjob", Name: "ScaledJob", Resource: kedaVersion.WithResource("scaledjobs"), Trigger: true, MakesJobs: true,
	Stop: Stop{Field: pauseField, Value: `"true"`, CEL: `(` + unpausedCEL + ` ? 1 : 0)`},
	View: func(object runtime.Object, w *Workload) { as[kedaScaler](object).view(w) },
}

type kedaScaler struct {
	Spec struct {
		ScaleTargetRef   target `json:"scaleTargetRef"`
		MinReplicaCount  int32  `json:"minReplicaCount"`
		IdleReplicaCount *int32 `json:"idleReplicaCount"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (s kedaScaler) view(w *Workload) {
	if text, has := w.Annotations[paused]; has {
		pause, err := strconv.ParseBool(text)
		w.Replicas = oneIf(err == nil && !pause)
	}
	// One that KEDA has never seen has no condition, and starts nothing.
	seen := meta.FindStatusCondition(s.Status.Conditions, "Paused")
	w.Stopped, w.Serving = seen == nil || seen.Status == metav1.ConditionTrue, true
}
