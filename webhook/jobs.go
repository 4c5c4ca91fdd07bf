package webhook

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/remember"
)

// job closes the gap that suspending leaves: a schedule can fire before the manager has acted.
func (h *Hub) job(ctx context.Context, req admission.Request) admission.Response {
	job, err := decode[metav1.PartialObjectMetadata](req.Object, "object")
	if err != nil {
		return malformed(err)
	}
	for _, owner := range job.OwnerReferences {
		if owner.Kind != "CronJob" || req.Namespace != h.Objects.Namespace {
			continue
		}
		what := fmt.Sprintf("starting a Job of the sync CronJob %s", owner.Name)
		cached, cronJob := h.Fleet.ByCronJob(owner.Name)
		if cached == nil {
			// A restore can bring a CronJob back before its instance.
			var orphan batchv1.CronJob
			if err := h.Objects.Live.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: owner.Name}, &orphan); client.IgnoreNotFound(err) != nil {
				return unavailable(err)
			}
			if name := orphan.Labels[v1.LabelInstance]; name != "" {
				return refuse(what, "it is labelled for the instance %q, which does not list it. Check with: kubectl driftguard status", name)
			}
			continue
		}
		entry, err := h.Source.Fetch(ctx, cached.Key())
		if apierrors.IsNotFound(err) {
			return refuse(what, "%s has just been deleted", cached.Instance)
		} else if err != nil {
			return unavailable(err)
		}
		samples := h.Store.Inspect(ctx, entry, remember.Focus{PodsOn: entry.Instance.SecondaryCluster}, entry.Instance.Clusters()...)
		return h.Answer(req, what, Ruling{rules.Job(entry.Instance, cronJob, samples), entry, samples}, v1.ReasonOperationRefused)
	}
	return admission.Allowed("")
}
