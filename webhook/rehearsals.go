package webhook

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/rehearsal"
)

const (
	// rehearsalBudget leaves time to answer within the 30 s that an API server allows a webhook.
	rehearsalBudget = 27 * time.Second
	// maxRehearsals bounds the load on the members. Others wait their turn.
	maxRehearsals = 8
)

// Rehearser finds out what a move would do, and changes nothing.
type Rehearser interface {
	Rehearse(context.Context, *fleet.Entry, rehearsal.Question, v1.DisasterOperationSpec) rehearsal.Answer
}

// rehearsals serves the plugin's questions. Its refusals are answers, so they are neither logged nor counted.
func (h *Hub) rehearsals() http.Handler {
	turns := make(chan struct{}, maxRehearsals)
	hook := &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			return h.rehearse(ctx, req)
		case <-ctx.Done():
			return refuse("the rehearsal", "%d others are running, so try again", maxRehearsals)
		}
	})}
	return h.within(hook, func(time.Duration) time.Duration { return rehearsalBudget })
}

func (h *Hub) rehearse(ctx context.Context, req admission.Request) admission.Response {
	op, err := decode[v1.DisasterOperation](req.Object, "object")
	if err != nil {
		return malformed(err)
	}
	what, question := "the rehearsal of "+op.Spec.InstanceName, rehearsal.Question(op.Annotations[rehearsal.Annotation])
	if question != rehearsal.Plan && question != rehearsal.Preflight && question != rehearsal.Readiness {
		return malformed(fmt.Errorf("%s is %.64q, but must be plan, preflight or readiness", rehearsal.Annotation, question))
	}
	if !op.Spec.OperationType.IsMove() {
		return refuse(what, "only a failover, undo or repair can be rehearsed")
	}
	if req.Namespace != h.Objects.Namespace {
		return h.elsewhere(what)
	}
	entry, err := h.Source.Fetch(ctx, types.NamespacedName{Namespace: req.Namespace, Name: op.Spec.InstanceName})
	if apierrors.IsNotFound(err) {
		return refuse(what, "there is no such DisasterInstance")
	} else if err != nil {
		return unavailable(err)
	}
	if entry.SpecError != nil {
		return refuse(what, "%v", entry.SpecError)
	}
	response := admission.Denied("")
	response.Result = h.Rehearser.Rehearse(ctx, entry, question, op.Spec).Status()
	return response
}
