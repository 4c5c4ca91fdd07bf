package webhook

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/workload"
)

// instance checks only what a request changes, so that an old fault never blocks an override.
func (h *Hub) instance(ctx context.Context, req admission.Request) admission.Response {
	if req.Operation == admissionv1.Delete {
		return h.deleteInstance(ctx, req)
	}
	di, err := decode[v1.DisasterInstance](req.Object, "object")
	old := &v1.DisasterInstance{}
	if err == nil && req.Operation == admissionv1.Update {
		old, err = decode[v1.DisasterInstance](req.OldObject, "oldObject")
	}
	if err != nil {
		return malformed(err)
	}
	what := fmt.Sprintf("DisasterInstance %s/%s", req.Namespace, di.Name)
	if req.Operation == admissionv1.Create && req.Namespace != h.Objects.Namespace {
		return h.elsewhere(what)
	}
	entry, err := h.Objects.Compile(ctx, di, h.Objects.Live)
	if err != nil {
		return unavailable(err)
	}

	// An instance from before the limit goes on working, and can be edited in other ways.
	if !equality.Semantic.DeepEqual(old.Spec.LabelSelector, di.Spec.LabelSelector) {
		if err := drift.CheckSelectorSize(di.Spec.LabelSelector); err != nil {
			return refuse(what, "%v", err)
		}
	}

	if !slices.Equal(old.Spec.Kinds, di.Spec.Kinds) {
		if err := entry.Scope.Kinds.Check(); err != nil {
			return refuse(what, "in spec.kinds, %v", err)
		}
		if entry.Scope.Kinds.Find(func(k *workload.Kind) bool { return !k.Trigger }) == nil {
			return refuse(what, "spec.kinds has only triggers, which cannot tell a primary from a secondary. Add a kind that runs, such as deployment")
		}
	}

	var warnings []string
	if !equality.Semantic.DeepEqual(old.Spec, di.Spec) {
		if err := h.checkSpec(entry, req.Operation == admissionv1.Update); err != nil {
			return refuse(what, "%v", err)
		}
		for _, cluster := range entry.Instance.Clusters() {
			if m := h.Pool.Get(cluster); m == nil {
				warnings = append(warnings, fmt.Sprintf("MemberCluster %s does not exist, so nothing is guarded yet; add it with: kubectl driftguard join %[1]s", cluster))
			} else if m.Local && cluster == entry.Instance.PrimaryCluster {
				warnings = append(warnings, entry.Instance.WhyExposed())
			}
		}
	}

	if req.Operation == admissionv1.Update {
		response := h.changeScope(ctx, req, old, entry)
		if !response.Allowed {
			return response
		}
		warnings = append(warnings, response.Warnings...)
	}
	if overrideChanged(old, di) {
		if err := h.checkOverride(req, di); err != nil {
			return refuse(what, "%v", err)
		}
	}
	return admission.Allowed("").WithWarnings(warnings...)
}

func (h *Hub) changeScope(ctx context.Context, req admission.Request, old *v1.DisasterInstance, next *fleet.Entry) admission.Response {
	entry, err := h.Objects.Compile(ctx, old, h.Objects.Live)
	if err != nil {
		return unavailable(err)
	}
	if entry.Scope.Equal(next.Scope) {
		return admission.Allowed("")
	}
	change := rules.ScopeChange{Narrows: !next.Scope.Covers(entry.Scope), Overridden: time.Now().Before(next.OverrideEnd)}
	samples := h.Pool.Live(ctx, entry.Scope, entry.Instance.Clusters()...)
	what := "changing the scope of " + old.Name
	if change.Narrows {
		what = "narrowing the scope of " + old.Name
	}
	return h.Answer(req, what, Ruling{rules.ChangeScope(entry.Instance, change, samples), entry, samples}, v1.ReasonOperationRefused)
}

func (h *Hub) deleteInstance(ctx context.Context, req admission.Request) admission.Response {
	di, err := decode[v1.DisasterInstance](req.OldObject, "oldObject")
	if err != nil {
		return malformed(err)
	}
	if di.Status.PrimaryCluster == "" {
		return admission.Allowed("")
	}
	entry, err := h.Objects.Compile(ctx, di, h.Objects.Live)
	if err != nil {
		return unavailable(err)
	}
	// The status is about to go, and its last change may not have reached the members.
	clusters := entry.Instance.Clusters()
	var holders []v1.ClusterName
	if ptr.Deref(req.DryRun, false) || entry.Instance.Moving() {
		holders = h.Store.Holders(ctx, entry, clusters...)
	} else {
		holders = h.Store.Persist(ctx, entry, clusters...)
	}
	return h.Answer(req, "deleting "+entry.Instance.String(), Ruling{Decision: rules.DeleteInstance(entry.Instance, holders), Entry: entry}, v1.ReasonOperationRefused)
}

// checkOverride validates an instance's new override, and records who set it.
func (g *Gate) checkOverride(req admission.Request, instance client.Object) error {
	annotations := instance.GetAnnotations()
	until, err := rules.OverrideEnd(annotations, time.Now())
	if !until.IsZero() {
		g.record(req, instance, v1.ReasonOverrideSet, fmt.Sprintf("%q set an override until %s: %.500q",
			req.UserInfo.Username, until.UTC().Format(time.RFC3339), annotations[v1.AnnotationOverrideReason]))
	}
	return err
}

func overrideChanged(old, di *v1.DisasterInstance) bool {
	return slices.ContainsFunc([]string{v1.AnnotationOverrideUntil, v1.AnnotationOverrideReason}, func(key string) bool {
		was, had := old.Annotations[key]
		now, has := di.Annotations[key]
		return was != now || had != has
	})
}

func (h *Hub) checkSpec(entry *fleet.Entry, exists bool) error {
	if entry.SpecError != nil {
		return entry.SpecError
	}
	for _, rival := range h.Fleet.Rivals(entry) {
		// A newer rival is flagged, and must not keep the instance that works from being edited.
		if fleet.ByAge(rival.Object, entry.Object) < 0 || !rival.Instance.Invalid() || !exists {
			return fmt.Errorf("its scope can overlap that of %s. Give them different namespaces, or selectors that exclude each other", rival.Instance)
		}
	}
	for _, job := range entry.Instance.Sync.CronJobs {
		if !entry.Uses(job.FromCluster) {
			return fmt.Errorf("the CronJob %s has fromCluster %s, which is neither %s nor %s",
				job.Name, job.FromCluster, entry.Instance.PrimaryCluster, entry.Instance.SecondaryCluster)
		}
		if owner, _ := h.Fleet.ByCronJob(job.Name); owner != nil && owner.Key() != entry.Key() {
			return fmt.Errorf("the CronJob %s already belongs to %s", job.Name, owner.Instance)
		}
	}
	return nil
}
