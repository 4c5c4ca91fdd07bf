package workload

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "driftguard.io/driftguard/api/v1"
)

// rollout describes Argo's Rollouts. Their phase says nothing: it is Healthy at zero, and Paused while they serve.
var rollout = &Kind{
	Alias: "rollout", Name: "Rollout", Resource: schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
	Stop: specReplicas, Scale: true,
	View: func(object runtime.Object, w *Workload) {
		r := as[argoRollout](object)
		// An absent count is 1 here, so it needs no remembering.
		w.Selector, w.Template, w.Value, w.Ready = r.Spec.Selector, r.Spec.Template, "", r.Status.AvailableReplicas
		w.Stopped, w.Lingers = r.Status.Replicas == 0, w.Replicas == 0 && r.Status.Replicas > 0
		w.Serving = r.Status.ObservedGeneration == strconv.FormatInt(w.Generation, 10) && w.Ready >= w.Replicas
		if ref := r.Spec.WorkloadRef; ref != nil {
			w.Drives = ref.in(w.Namespace)
		}
		r.addHazards(w)
	},
}

// target is a reference to a workload that is a Deployment unless it says otherwise.
type target struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (t target) in(namespace string) ID {
	return idOf(namespace, cmp.Or(t.APIVersion, "apps/v1"), cmp.Or(t.Kind, "Deployment"), t.Name)
}

type argoRollout struct {
	Spec struct {
		Selector    *metav1.LabelSelector  `json:"selector"`
		WorkloadRef *target                `json:"workloadRef"`
		Paused      bool                   `json:"paused"`
		Strategy    rolloutStrategy        `json:"strategy"`
		Template    corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration string `json:"observedGeneration"`
		Replicas           int32  `json:"replicas"`
		AvailableReplicas  int32  `json:"availableReplicas"`
		CurrentStepIndex   int    `json:"currentStepIndex"`
		CurrentPodHash     string `json:"currentPodHash"`
		StableRS           string `json:"stableRS"`
	} `json:"status"`
}

type rolloutStrategy struct {
	BlueGreen *struct {
		PreviewReplicaCount int32 `json:"previewReplicaCount"`
	} `json:"blueGreen"`
	Canary *struct {
		Steps []struct {
			SetCanaryScale *struct {
				Replicas int32 `json:"replicas"`
			} `json:"setCanaryScale"`
		} `json:"steps"`
	} `json:"canary"`
}

func (r argoRollout) addHazards(w *Workload) {
	patch := "patch rollouts.argoproj.io " + w.Name + " --type=merge "
	updating := r.Status.StableRS != "" && r.Status.StableRS != r.Status.CurrentPodHash
	runs := w.Replicas > 0 || r.Status.Replicas > 0
	promote := patch + `--subresource=status -p '{"status":{"promoteFull":true}}'`
	if r.Spec.Paused && r.Spec.Strategy.Canary != nil {
		w.addHazard(Hazard{OnStop: runs, OnStart: true, Why: "has spec.paused, so it ignores its count: it would neither start, nor lose its pods at zero", Kubectl: patch + `-p '{"spec":{"paused":false}}'`})
	}
	if blueGreen := r.Spec.Strategy.BlueGreen; blueGreen != nil && blueGreen.PreviewReplicaCount > 0 {
		w.addHazard(Hazard{
			OnStop: runs, Risk: !updating, Why: "has previewReplicaCount, so it keeps its preview pods at zero for as long as an update lasts",
			Kubectl: patch + `-p '{"spec":{"strategy":{"blueGreen":{"previewReplicaCount":null}}}}'`,
		})
	}
	if pinned := r.pinnedCanaries(); pinned > 0 {
		w.addHazard(Hazard{OnStop: runs, Why: fmt.Sprintf("is at a setCanaryScale step, so it would keep %d pod(s) at zero until it is promoted", pinned), Kubectl: promote})
	}
	if updating && w.Replicas == 0 {
		w.addHazard(Hazard{OnStart: true, Why: "has an update that is not promoted, so it would start the old version", Kubectl: promote})
	}
}

// pinnedCanaries returns the count that the last setCanaryScale step so far has fixed.
func (r argoRollout) pinnedCanaries() (replicas int32) {
	canary, at := r.Spec.Strategy.Canary, r.Status.CurrentStepIndex
	if canary == nil || at < 0 || at >= len(canary.Steps) {
		return 0
	}
	for _, step := range canary.Steps[:at+1] {
		if step.SetCanaryScale != nil {
			replicas = step.SetCanaryScale.Replicas
		}
	}
	return replicas
}

// DrivenRuns is the hazard of a workload that runs pods of its own, and is left to one that only borrows its template.
func DrivenRuns(driver, driven v1.WorkloadRef) Hazard {
	return Hazard{
		WorkloadRef: driver, OnStop: true, Why: fmt.Sprintf("refers to %s, which would keep pods of its own at zero", driven),
		Kubectl: fmt.Sprintf("scale %s %s --replicas=0", strings.ToLower(string(driven.Kind)), ShellWord(driven.Name)),
	}
}
