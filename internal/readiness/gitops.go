package readiness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// gitOpsObject is an Argo CD Application or a Flux Kustomization.
type gitOpsObject struct {
	name string
	// failure is empty unless it is failing.
	failure string
	// It deploys these workloads, or else, if it has never listed any, to this namespace.
	workloads []v1.WorkloadRef
	namespace string
}

func (o gitOpsObject) deploys(w workload.Workload) bool {
	return slices.Contains(o.workloads, w.Ref()) || len(o.workloads) == 0 && o.namespace == w.Namespace ||
		o.name == "Kustomization "+w.Labels["kustomize.toolkit.fluxcd.io/namespace"]+"/"+w.Labels["kustomize.toolkit.fluxcd.io/name"]
}

type objectName struct{ Namespace, Name string }

type application struct {
	Metadata objectName
	Spec     struct{ Destination struct{ Namespace string } }
	Status   struct {
		Resources      []v1.WorkloadRef
		Conditions     []struct{ Type, Message string }
		OperationState struct{ Phase, Message string }
	}
}

type kustomization struct {
	Metadata objectName
	Spec     struct{ TargetNamespace string }
	Status   struct {
		Conditions []metav1.Condition
		Inventory  struct{ Entries []struct{ ID string } }
	}
}

func (r reader) gitOps(ctx context.Context) read[[]gitOpsObject] {
	return fetch(r, "Applications and Kustomizations", func() (objects []gitOpsObject, err error) {
		applications, _, argoErr := listCustom[application](ctx, r, "argoproj.io/v1alpha1", "applications")
		kustomizations, _, fluxErr := listCustom[kustomization](ctx, r, "kustomize.toolkit.fluxcd.io/v1", "kustomizations")
		for _, a := range applications {
			objects = append(objects, a.object())
		}
		for _, k := range kustomizations {
			objects = append(objects, k.object())
		}
		return objects, errors.Join(argoErr, fluxErr)
	})
}

func (a application) object() gitOpsObject {
	o := gitOpsObject{name: "Application " + a.Metadata.Namespace + "/" + a.Metadata.Name, workloads: a.Status.Resources, namespace: a.Spec.Destination.Namespace}
	for _, c := range a.Status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			o.failure = c.Type + ": " + c.Message
		}
	}
	if state := a.Status.OperationState; state.Phase == "Failed" || state.Phase == "Error" {
		o.failure = state.Phase + ": " + state.Message
	}
	return o
}

func (k kustomization) object() gitOpsObject {
	o := gitOpsObject{name: "Kustomization " + k.Metadata.Namespace + "/" + k.Metadata.Name, namespace: k.Spec.TargetNamespace}
	for _, c := range k.Status.Conditions {
		if c.Type == "Ready" && c.Status == metav1.ConditionFalse {
			o.failure = fmt.Sprintf("%s: %s", c.Reason, c.Message)
		}
	}
	for _, entry := range k.Status.Inventory.Entries {
		// The form is namespace_name_group_kind.
		if parts := strings.Split(entry.ID, "_"); len(parts) == 4 {
			o.workloads = append(o.workloads, v1.WorkloadRef{Namespace: parts[0], Name: parts[1], Kind: v1.Kind(parts[3])})
		}
	}
	return o
}
