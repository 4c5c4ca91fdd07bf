package webhook

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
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

	samples, running := make([]drift.Samples, len(entries)), make([]v1.ClusterName, len(entries))
	for n, e := range entries {
		if w.transition(e.Scope).Old > 0 && !kind.Trigger {
			running[n] = w.cluster
		}
	}
	// A Scale has no labels. They are read beside the samples, so that the request waits once.
	var wg sync.WaitGroup
	if w.scale {
		wg.Go(func() {
			w.before.labels = c.member.Labels(ctx, kind, w.ref)
			w.after.labels = w.before.labels
		})
	}
	for n := range entries {
		wg.Go(func() { entries[n], samples[n] = g.gather(ctx, entries[n], running[n]) })
	}
	wg.Wait()

	// A neighbour's state must not break a move halfway.
	if byOperator && slices.ContainsFunc(entries, func(e *fleet.Entry) bool { return e != nil && e.Instance.Moving() }) {
		return admission.Allowed("")
	}
	firmest := g.zeroings.judge(w, ptr.Deref(req.DryRun, false), func(stopping []v1.WorkloadRef) (firmest Ruling) {
		for n, e := range entries {
			if e == nil {
				continue
			}
			t := w.transition(e.Scope)
			t.Stopping, t.DeletesClaims, t.Owner = stopping, w.deletesClaims(samples[n]), w.owner(e.Scope, samples[n].Of(w.cluster))
			if d := rules.Write(e.At(now), t, samples[n]); d.Answer > firmest.Answer {
				firmest = Ruling{Decision: d, Entry: e, Samples: samples[n]}
			}
		}
		return firmest
	})
	if firmest.Answer == rules.Admit {
		return admission.Allowed("")
	}
	return g.Answer(req, w.describe(firmest.Entry.Scope), firmest, v1.ReasonWriteRefused)
}

// gather reads an instance and both its members live, and falls back on the cache
// for what does not answer in time. It returns a nil entry for a deleted instance.
//
// running is a cluster that the request itself shows to be running, if any. A primary
// that runs is not drifting, so without a lock the secondary's cache will do.
func (g *Gate) gather(ctx context.Context, cached *fleet.Entry, running v1.ClusterName) (*fleet.Entry, drift.Samples) {
	needs := func(e *fleet.Entry) []v1.ClusterName {
		if e.Instance.PrimaryCluster == running && !e.Instance.Locked() {
			return []v1.ClusterName{running}
		}
		return e.Instance.Clusters()
	}
	var samples drift.Samples
	var wg sync.WaitGroup
	wg.Go(func() { samples = g.Pool.Live(ctx, cached.Scope, needs(cached)...) })
	entry, err := g.Source.Fetch(ctx, cached.Key())
	wg.Wait()

	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil || entry.SpecError != nil {
		entry = cached
	}
	if !slices.Equal(needs(entry), needs(cached)) {
		samples = g.Pool.Live(ctx, cached.Scope, needs(entry)...)
	}
	for _, cluster := range entry.Instance.Clusters() {
		// A cache may show a drift, but only a live read may lift a lock.
		if samples.Of(cluster).Err != nil && !entry.Instance.Locked() {
			samples[cluster] = g.Pool.Cached(cached.Scope, cluster).Of(cluster)
		}
	}
	return entry, samples
}
