package webhook

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// write is any request that can change a workload's count or take it out of a scope.
type write struct {
	cluster v1.ClusterName
	kind    *workload.Kind
	ref     v1.WorkloadRef
	// before is nil for a create, and after for a delete.
	before, after *side
	scale         bool
}

// side is a workload before or after a write.
type side struct {
	replicas int32
	// labels is nil while unknown, as it is for a Scale.
	labels labels.Labels
	// deletesClaims is not known of a Scale.
	deletesClaims bool
}

func decodeWrite(cluster v1.ClusterName, req admission.Request) (write, error) {
	kind := workload.OfResource(req.Resource.Resource)
	if kind == nil || req.SubResource != "" && req.SubResource != kind.Subresource {
		return write{}, fmt.Errorf("expected an admission request for a workload or its scale, got resource %.64q and subresource %.64q",
			req.Resource.Resource, req.SubResource)
	}
	w := write{cluster: cluster, kind: kind, ref: v1.WorkloadRef{Kind: kind.Name, Namespace: req.Namespace}, scale: req.SubResource != ""}
	if w.scale && req.Operation != admissionv1.Update {
		return write{}, fmt.Errorf("a scale can only be updated, got the operation %.64q", req.Operation)
	}
	var err error
	if req.Operation != admissionv1.Create {
		if w.before, err = w.decodeSide(req.OldObject, "oldObject"); err != nil {
			return write{}, err
		}
	}
	if req.Operation != admissionv1.Delete {
		w.after, err = w.decodeSide(req.Object, "object")
	}
	return w, err
}

// decodeSide also takes the workload's name, which the request itself lacks when a collection is deleted.
func (w *write) decodeSide(raw runtime.RawExtension, field string) (*side, error) {
	if w.scale {
		scale, err := decode[autoscalingv1.Scale](raw, field)
		if err != nil {
			return nil, err
		}
		w.ref.Name = scale.Name
		return &side{replicas: scale.Spec.Replicas}, nil
	}
	object := w.kind.New()
	if err := decodeInto(raw, field, object); err != nil {
		return nil, err
	}
	seen := w.kind.Read(object)
	w.ref.Name = seen.Name
	return &side{replicas: seen.Replicas, labels: labels.Set(seen.Labels), deletesClaims: seen.DeletesClaims}, nil
}

// in takes a workload whose labels are unknown to be in scope.
func (s *side) in(scope drift.Scope) bool {
	return s != nil && (s.labels == nil || scope.Selector.Matches(s.labels))
}

func (w write) transition(scope drift.Scope) rules.Transition {
	t := rules.Transition{Cluster: w.cluster, Workload: w.ref, Create: w.before == nil}
	if w.before.in(scope) {
		t.Old, t.Delete = w.before.replicas, w.after == nil
	}
	if w.after.in(scope) {
		t.New = w.after.replicas
	}
	// One write that wakes a workload and takes it out of scope is a waking, not 0 to 0.
	if w.before.in(scope) && t.Old == 0 && w.after != nil {
		t.New = w.after.replicas
	}
	return t
}

// deletesClaims reports whether the write zeroes a StatefulSet that loses its claims by that.
func (w write) deletesClaims(samples drift.Samples) bool {
	if w.before == nil || w.after == nil || w.before.replicas == 0 || w.after.replicas > 0 {
		return false
	}
	if w.scale {
		return slices.Contains(samples.Of(w.cluster).DeletesClaims, w.ref)
	}
	return w.after.deletesClaims
}

func (w write) describe(scope drift.Scope) string {
	switch t := w.transition(scope); {
	case w.before == nil:
		return fmt.Sprintf("creating %s with %d replicas on %s", w.ref, t.New, w.cluster)
	case w.after == nil:
		return fmt.Sprintf("deleting %s on %s", w.ref, w.cluster)
	case !w.before.in(scope):
		return fmt.Sprintf("relabelling %s into scope with %d replicas on %s", w.ref, t.New, w.cluster)
	case !w.after.in(scope) && t.New == 0:
		return fmt.Sprintf("relabelling %s out of scope with %d replicas on %s", w.ref, t.Old, w.cluster)
	default:
		return fmt.Sprintf("scaling %s from %d to %d on %s", w.ref, t.Old, t.New, w.cluster)
	}
}
