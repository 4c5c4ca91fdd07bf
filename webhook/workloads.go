package webhook

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// caller is what the path of a member's request says.
type caller struct {
	member   *member.Member
	revision string
}

type callerKey struct{}

// RegisterMemberRoutes adds the routes that members call.
func (g *Gate) RegisterMemberRoutes(server webhook.Server) {
	server.Register(enforce.WorkloadsRoute, g.fromMember(g.workload))
	server.Register(enforce.ClosedRoute, g.fromMember(g.workload))
	server.Register(enforce.ProbeRoute, g.fromMember(func(_ context.Context, c caller, _ admission.Request) admission.Response {
		return admission.Denied(enforce.ProbeAnswer(c.revision))
	}))
}

func (g *Gate) fromMember(handle func(context.Context, caller, admission.Request) admission.Response) http.Handler {
	next := g.Serve(func(ctx context.Context, req admission.Request) admission.Response {
		c, _ := ctx.Value(callerKey{}).(caller)
		return handle(ctx, c, req)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := caller{member: g.Pool.ByToken(r.PathValue("token")), revision: r.PathValue("revision")}
		if c.member == nil && g.Pool.Loaded() {
			http.NotFound(w, r)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, c)))
	})
}

// workload asks about a write once for each description of its kind, of which there is nearly always one.
func (g *Gate) workload(ctx context.Context, c caller, req admission.Request) admission.Response {
	if req.Resource.Resource == "" || req.SubResource != "" && req.SubResource != "scale" {
		return malformed(fmt.Errorf("expected an admission request for a workload or its scale, got resource %.64q and subresource %.64q", req.Resource.Resource, req.SubResource))
	}
	kinds, covering := map[string]*workload.Kind{}, map[string][]*fleet.Entry{}
	for _, e := range g.Fleet.In(c.member.Name, req.Namespace) {
		if kind := e.Scope.Kinds.Find(func(k *workload.Kind) bool { return writes(req, c.member, k) }); kind != nil {
			kinds[kind.Key()], covering[kind.Key()] = kind, append(covering[kind.Key()], e)
		}
	}
	var warnings []string
	response := admission.Allowed("")
	for key, kind := range kinds {
		if response = g.write(ctx, c, req, kind, covering[key]); !response.Allowed {
			return response
		}
		warnings = append(warnings, response.Warnings...)
	}
	response.Warnings = warnings
	return response
}

func (g *Gate) write(ctx context.Context, c caller, req admission.Request, kind *workload.Kind, entries []*fleet.Entry) admission.Response {
	w, err := decodeWrite(c.member.Name, kind, req)
	if err != nil {
		return malformed(err)
	}
	now := time.Now()
	routine := func(e *fleet.Entry) bool { return rules.Routine(e.At(now), w.transition(e.Scope)) }

	// The common write ends here, without a call.
	entries = slices.DeleteFunc(entries, routine)
	if len(entries) == 0 {
		return admission.Allowed("")
	}

	// Another operator scales whole namespaces, so the instance that it moves may not cover this workload.
	byOperator := g.Source.Operator(c.member).Is(req.UserInfo.Username)
	if byOperator {
		entries = g.Fleet.In(w.cluster, w.ref.Namespace)
	}

	ruling, w := g.rule(ctx, &inquiry{Gate: g, member: c.member, write: w, now: now}, entries, byOperator, ptr.Deref(req.DryRun, false))
	if ruling.Answer == rules.Admit {
		return admission.Allowed("")
	}
	return g.Answer(req, w.describe(ruling.Entry.Scope), ruling, v1.ReasonWriteRefused)
}

// rule returns the firmest of the instances' rulings, and the write as it was judged.
func (g *Gate) rule(ctx context.Context, q *inquiry, entries []*fleet.Entry, byOperator, dryRun bool) (Ruling, write) {
	views, w := q.run(ctx, entries)
	views = slices.DeleteFunc(views, func(v view) bool { return v.entry == nil })
	// A neighbour's state must not break a move halfway.
	if byOperator && slices.ContainsFunc(views, func(v view) bool { return v.entry.Instance.Moving() }) {
		return Ruling{}, w
	}

	var witnessStops bool
	ruling := g.zeroings.judge(w, dryRun, func(stopping []v1.WorkloadRef) (firmest Ruling) {
		for _, v := range views {
			if w.cluster == v.entry.Instance.PrimaryCluster && slices.Contains(stopping, v.witness) {
				witnessStops = true
				return Ruling{Decision: rules.Decision{Answer: rules.Reject}}
			}
			if d := w.decide(v.entry.At(q.now), v.entry.Scope, v.samples, stopping); d.Answer > firmest.Answer {
				firmest = Ruling{Decision: d, Entry: v.entry, Samples: v.samples}
			}
		}
		return firmest
	})
	if witnessStops {
		// Its zeroing was admitted after it was read, so it shows nothing.
		q.thorough = true
		return g.rule(ctx, q, entries, byOperator, dryRun)
	}
	return ruling, w
}
