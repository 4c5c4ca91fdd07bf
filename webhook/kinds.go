package webhook

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/workload"
)

// kind admits a WorkloadKind that compiles. What an instance has stopped by it must stay stopped, and be started again by it.
func (h *Hub) kind(ctx context.Context, req admission.Request) admission.Response {
	var old, next v1.WorkloadKind
	if req.Operation != admissionv1.Create {
		if err := decodeInto(req.OldObject, "oldObject", &old); err != nil {
			return malformed(err)
		}
	}
	what := "deleting WorkloadKind " + old.Name
	if req.Operation != admissionv1.Delete {
		if err := decodeInto(req.Object, "object", &next); err != nil {
			return malformed(err)
		}
		if err := workload.Compile(v1.KindName(next.Name), next.Spec).Err; err != nil {
			return admission.Denied(err.Error())
		}
		// One that never compiled has stopped nothing.
		if req.Operation == admissionv1.Create || workload.SameStop(old.Spec, next.Spec) || workload.Compile(v1.KindName(old.Name), old.Spec).Err != nil {
			return admission.Allowed("")
		}
		what = "changing the group, kind, field, stopValue or trigger of WorkloadKind " + old.Name
	}

	var instances v1.DisasterInstanceList
	if err := h.Objects.Live.List(ctx, &instances, client.InNamespace(h.Objects.Namespace)); err != nil {
		return unavailable(err)
	}
	var users []string
	for n := range instances.Items {
		if di := &instances.Items[n]; hub.Lists(di, old.Name) {
			users = append(users, di.Name)
		}
	}
	if len(users) == 0 {
		return admission.Allowed("")
	}
	return refuse(what, "it is in use. First take it out of spec.kinds in the DisasterInstance(s) %s", rules.List(users))
}
