package webhook

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// write is any request that can change a workload's count or take it out of a scope.
type write struct {
	cluster v1.ClusterName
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
	// whenScaled is a StatefulSet's policy for its claims. A Scale has none.
	whenScaled appsv1.PersistentVolumeClaimRetentionPolicyType
}

// counted is the little that is decoded of a Deployment, a StatefulSet or a Scale.
type counted struct {
	Metadata struct {
		Name   string     `json:"name"`
		Labels labels.Set `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Replicas  *int32                                                 `json:"replicas"`
		Retention appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy"`
	} `json:"spec"`
}

var kinds = map[string]v1.Kind{"deployments": v1.KindDeployment, "statefulsets": v1.KindStatefulSet}

func decodeWrite(cluster v1.ClusterName, req admission.Request) (write, error) {
	kind, ok := kinds[req.Resource.Resource]
	if !ok || req.SubResource != "" && req.SubResource != "scale" {
		return write{}, fmt.Errorf("expected an admission request for deployments, statefulsets or their scale, got resource %.64q and subresource %.64q",
			req.Resource.Resource, req.SubResource)
	}
	w := write{cluster: cluster, ref: v1.WorkloadRef{Kind: kind, Namespace: req.Namespace}, scale: req.SubResource == "scale"}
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

func (w *write) decodeSide(raw runtime.RawExtension, field string) (*side, error) {
	object, err := decode[counted](raw, field)
	if err != nil {
		return nil, err
	}
	// The request itself has no name when a collection is deleted.
	w.ref.Name = object.Metadata.Name
	if w.scale {
		return &side{replicas: ptr.Deref(object.Spec.Replicas, 0)}, nil
	}
	return &side{replicas: ptr.Deref(object.Spec.Replicas, 1), labels: object.Metadata.Labels, whenScaled: object.Spec.Retention.WhenScaled}, nil
}

// in takes a workload whose labels are unknown to be in scope.
func (s *side) in(scope drift.Scope) bool {
	return s != nil && (s.labels == nil || scope.Selector.Matches(s.labels))
}

func (w write) transition(scope drift.Scope) rules.Transition {
	t := rules.Transition{Cluster: w.cluster, Workload: w.ref}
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
	return w.after.whenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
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
