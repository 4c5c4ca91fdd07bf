package webhook

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
)

func (h *Hub) operation(ctx context.Context, req admission.Request) admission.Response {
	if req.Operation == admissionv1.Delete {
		return h.deleteOperation(ctx, req)
	}
	op, err := decode[v1.DisasterOperation](req.Object, "object")
	if err != nil {
		return malformed(err)
	}
	what := fmt.Sprintf("%s of %s", op.Spec.OperationType, op.Spec.InstanceName)
	if req.Namespace != h.Objects.Namespace {
		return h.elsewhere(what)
	}
	if op.Restored() {
		return admission.Allowed("").WithWarnings(fmt.Sprintf("%s has the annotation %s, so it is kept as a record and does not run", what, v1.AnnotationAcceptedUID))
	}

	entry, err := h.Source.Fetch(ctx, types.NamespacedName{Namespace: req.Namespace, Name: op.Spec.InstanceName})
	if apierrors.IsNotFound(err) {
		return refuse(what, "there is no DisasterInstance %s/%s. List them with: kubectl get di -n %[1]s", req.Namespace, op.Spec.InstanceName)
	} else if err != nil {
		return unavailable(err)
	}
	instance := entry.Instance
	if op.Spec.OperationType == v1.OperationCancel && instance.ActiveOperation == nil {
		if instance.Waiting, err = h.Objects.Waiting(ctx, instance); err != nil {
			return unavailable(err)
		}
	}
	// The namespaces show a replaced primary before the status does.
	samples := member.SampleEach(instance.Clusters(), func(cluster v1.ClusterName) drift.Sample {
		return h.Pool.Inspect(ctx, cluster, member.Inspection{Scope: entry.Scope})
	})
	response := h.Answer(req, what, Ruling{rules.Operation(instance, op.Spec, samples), entry, samples}, v1.ReasonOperationRefused)
	if response.Allowed && !ptr.Deref(req.DryRun, false) {
		log.FromContext(ctx).Info("admitted an operation", "instance", entry.Key().String(), "cluster", "hub", "operation", op.Name, "spec", op.Spec)
	}
	if di, ok := entry.Object.(*v1.DisasterInstance); ok && response.Allowed && op.Spec.OperationType == v1.OperationFailover {
		response = response.WithWarnings(readinessWarnings(di.Status)...)
	}
	return response
}

// readinessWarnings passes on the worst findings of the last checks. The runner makes fresh ones.
func readinessWarnings(status v1.DisasterInstanceStatus) (warnings []string) {
	checked, age := status.LastCheckTime, ""
	if checked != nil {
		age = fmt.Sprintf("(checked %s ago)", duration.HumanDuration(time.Since(checked.Time)))
	}
	syncedSince := checked != nil && status.LastSyncTime != nil && !status.LastSyncTime.Before(checked)
	for _, f := range status.Findings[:min(len(status.Findings), 5)] {
		if f.Result == v1.ResultSkipped || f.Check == v1.CheckSyncWindow && syncedSince {
			continue
		}
		// The API server drops a warning that has a control character.
		warnings = append(warnings, strings.Join(strings.Fields(fmt.Sprintf("readiness %s: %s %s", f.Result, f, age)), " "))
	}
	return warnings
}

func (h *Hub) deleteOperation(ctx context.Context, req admission.Request) admission.Response {
	op, err := decode[v1.DisasterOperation](req.OldObject, "oldObject")
	if err != nil {
		return malformed(err)
	}
	if req.Namespace != h.Objects.Namespace {
		return admission.Allowed("")
	}
	entry, err := h.Source.Fetch(ctx, types.NamespacedName{Namespace: req.Namespace, Name: op.Spec.InstanceName})
	if apierrors.IsNotFound(err) {
		return admission.Allowed("")
	} else if err != nil {
		return unavailable(err)
	}
	samples := h.Pool.Live(ctx, entry.Scope, entry.Instance.Clusters()...)
	return h.Answer(req, "deleting DisasterOperation "+op.Name, Ruling{rules.DeleteOperation(entry.Instance, op, samples), entry, samples}, v1.ReasonOperationRefused)
}
