// Package webhook holds the admission handlers. Each decodes a request, gathers
// what the rules need, asks them and answers.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
)

const (
	// maxBudget keeps the answer to a failover within 2 s when a member hangs.
	maxBudget = 1500 * time.Millisecond
	// defaultTimeout is that of a webhook entry which sets none.
	defaultTimeout = 10 * time.Second
)

// Gate is what every handler needs.
type Gate struct {
	Fleet  *fleet.Index
	Pool   *member.Pool
	Source fleet.Source
	Events record.EventRecorder
	// Draining is closed once the replica has been told to stop.
	Draining <-chan struct{}

	zeroings  zeroings
	instances shared[*fleet.Entry]
	samples   shared[drift.Sample]
}

// Serve turns a handler into a route. Its context ends at half the request's
// deadline, which leaves the other half for answering without the live reads.
func (g *Gate) Serve(handle admission.HandlerFunc) http.Handler {
	return g.within(measured(handle), func(timeout time.Duration) time.Duration { return min(maxBudget, timeout/2) })
}

// within gives each request a budget, which may depend on the caller's timeout.
func (g *Gate) within(hook http.Handler, budget func(timeout time.Duration) time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.Pool.Loaded() {
			// Not an answer, so the caller's failure policy decides.
			http.Error(w, "driftguard is starting", http.StatusServiceUnavailable)
			return
		}
		select {
		case <-g.Draining:
			// API servers keep connections open, and a call fails if one is closed under it.
			w.Header().Set("Connection", "close")
		default:
		}
		timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
		if err != nil || timeout <= 0 {
			timeout = defaultTimeout
		}
		// A shutdown cancels the request's context, and a cancelled read would pass for a lost member.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), budget(timeout))
		defer cancel()
		hook.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Ruling is a decision and the instance that it concerns.
type Ruling struct {
	rules.Decision

	Entry *fleet.Entry
	// Samples are those that it was made on.
	Samples drift.Samples
}

// Answer words a ruling and, unless the request is a dry run, records it on the
// instance. what names the request, and refused is the reason of a refusal's event.
func (g *Gate) Answer(req admission.Request, what string, r Ruling, refused v1.Reason) admission.Response {
	switch r.Answer {
	case rules.Reject:
		g.record(req, r.Entry.Object, refused, fmt.Sprintf("%s by %q was refused: %s", what, req.UserInfo.Username, r.Why))
		// Denied is a 403. Flux and some operators answer a 409 or 422 by deleting the workload.
		return because(r, admission.Denied(r.Refusal(what, g.Source.Advise(r.Entry, r.Samples, r.Decision))))
	case rules.Warn:
		g.record(req, r.Entry.Object, v1.ReasonWriteWarned, fmt.Sprintf("%s by %q was admitted with a warning: %s", what, req.UserInfo.Username, r.Why))
		return because(r, admission.Allowed("").WithWarnings(r.Warning(what)))
	default:
		return admission.Allowed("")
	}
}

func (g *Gate) record(req admission.Request, instance runtime.Object, reason v1.Reason, message string) {
	if !ptr.Deref(req.DryRun, false) {
		g.Events.Event(instance, corev1.EventTypeWarning, string(reason), message)
	}
}

func decode[T any](raw runtime.RawExtension, field string) (*T, error) {
	object := new(T)
	return object, decodeInto(raw, field, object)
}

// decodeInto is case-sensitive like the API server, and keeps clear of unknown fields.
func decodeInto[P any](raw runtime.RawExtension, field string, pointer P) error {
	if len(raw.Raw) == 0 {
		return errors.New("the admission request has no " + field)
	}
	if err := json.Unmarshal(raw.Raw, pointer); err != nil {
		return fmt.Errorf("the admission request's %s is malformed: %w", field, err)
	}
	return nil
}

func malformed(err error) admission.Response { return admission.Errored(http.StatusBadRequest, err) }

func unavailable(err error) admission.Response {
	return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("driftguard cannot read the hub, so try again: %w", err))
}

func refuse(what, format string, args ...any) admission.Response {
	return admission.Denied(what + " is refused: " + fmt.Sprintf(format, args...))
}
