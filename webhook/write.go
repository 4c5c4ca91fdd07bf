package webhook

import (
	"cmp"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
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
	// labels is nil while unknown. A Scale shows neither them nor deletesClaims.
	labels        labels.Labels
	deletesClaims bool
	owner         workload.ID
}

// writes reports whether a request is for a kind's objects, or for their count.
func writes(req admission.Request, m *member.Member, kind *workload.Kind) bool {
	switch {
	case kind.Err != nil || req.Resource.Group != kind.Resource.Group:
		return false
	case req.SubResource != "":
		return m.Scalable(kind) == req.Resource.Resource
	case kind.Spec != nil:
		return req.Kind.Kind == string(kind.Name) && req.Resource.Version == kind.Resource.Version
	default:
		return req.Resource.Resource == kind.Resource.Resource
	}
}

func decodeWrite(cluster v1.ClusterName, kind *workload.Kind, req admission.Request) (write, error) {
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
	return &side{replicas: seen.Replicas, labels: labels.Set(seen.Labels), deletesClaims: seen.DeletesClaims, owner: workload.Owner(seen)}, nil
}

// withParent returns a Scale with what its workload shows, if that is known.
func (w write) withParent(parent *member.Parent) write {
	if parent != nil {
		w.before = &side{replicas: w.before.replicas, labels: parent.Labels}
		w.after = &side{replicas: w.after.replicas, labels: parent.Labels, deletesClaims: parent.DeletesClaims}
	}
	return w
}

// decide asks the rules about the write for one instance.
func (w write) decide(i rules.Instance, scope drift.Scope, samples drift.Samples, stopping []v1.WorkloadRef) rules.Decision {
	t := w.transition(scope)
	t.Stopping, t.DeletesClaims, t.Owner = stopping, w.deletesClaims(), w.owner(scope, samples.Of(w.cluster))
	return rules.Write(i, t, samples)
}

// in takes a workload whose labels are unknown to be in scope.
func (s *side) in(scope drift.Scope) bool {
	return s != nil && (s.labels == nil || scope.Selector.Matches(s.labels))
}

func (w write) transition(scope drift.Scope) rules.Transition {
	t := rules.Transition{Cluster: w.cluster, Workload: w.ref, Trigger: w.kind.Trigger, Create: w.before == nil}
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

// owner returns the covered object that the workload is left to. One that is being created is in no sample yet.
func (w write) owner(scope drift.Scope, sample drift.Sample) v1.WorkloadRef {
	if owner, owned := sample.Owners[w.ref]; owned || w.before != nil || !w.mayBeOwned(scope) {
		return owner
	}
	top := sample.Top(w.after.owner.WorkloadRef)
	if _, covered := drift.Counts(sample.Workloads)[top]; !covered {
		return v1.WorkloadRef{}
	}
	return top
}

// mayBeOwned reports whether the request itself names an owner of a covered kind.
func (w write) mayBeOwned(scope drift.Scope) bool {
	return scope.Kinds != nil && scope.Kinds.Of(cmp.Or(w.after, w.before).owner) != nil
}

// deletesClaims reports whether the write zeroes a StatefulSet that loses its claims by that.
func (w write) deletesClaims() bool {
	return w.before != nil && w.after != nil && w.before.replicas > 0 && w.after.replicas == 0 && w.after.deletesClaims
}

func (w write) describe(scope drift.Scope) string {
	with := func(replicas int32) string {
		switch {
		case w.kind.Stop.Counts():
			return fmt.Sprintf("with %d replicas", replicas)
		case replicas == 0:
			return "stopped"
		}
		return "running"
	}
	switch t := w.transition(scope); {
	case w.before == nil:
		return fmt.Sprintf("creating %s %s on %s", w.ref, with(t.New), w.cluster)
	case w.after == nil:
		return fmt.Sprintf("deleting %s on %s", w.ref, w.cluster)
	case !w.before.in(scope):
		return fmt.Sprintf("relabelling %s into scope %s on %s", w.ref, with(t.New), w.cluster)
	case !w.after.in(scope) && t.New == 0:
		return fmt.Sprintf("relabelling %s out of scope %s on %s", w.ref, with(t.Old), w.cluster)
	case !w.kind.Stop.Counts() && t.New > 0:
		return fmt.Sprintf("starting %s on %s", w.ref, w.cluster)
	case !w.kind.Stop.Counts():
		return fmt.Sprintf("stopping %s on %s", w.ref, w.cluster)
	default:
		return fmt.Sprintf("scaling %s from %d to %d on %s", w.ref, t.Old, t.New, w.cluster)
	}
}
