package webhook

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
)

// RegisterSourceRoutes adds the routes on which the hub asks about another operator's objects, if the source has any.
func (g *Gate) RegisterSourceRoutes(server webhook.Server) { g.register(server, g.Source.Routes()) }

func (g *Gate) register(server webhook.Server, routes []fleet.Route) {
	for _, route := range routes {
		server.Register(route.Path, g.Serve(func(ctx context.Context, req admission.Request) admission.Response {
			asked, err := route.Read(ctx, req)
			if err != nil {
				return malformed(err)
			}
			return g.foreign(ctx, req, asked)
		}))
	}
}

func (g *Gate) foreign(ctx context.Context, req admission.Request, asked fleet.Request) admission.Response {
	switch {
	case asked.Doubt != "":
		return admission.Allowed("").WithWarnings(asked.Doubt)
	case asked.Wakes != nil:
		return g.Answer(req, asked.What, Ruling{Decision: rules.Drill(asked.Wakes.Instance), Entry: asked.Wakes}, v1.ReasonOperationRefused)
	case asked.Overrides != nil:
		if err := g.checkOverride(req, asked.Overrides); err != nil {
			return refuse(asked.What, "%v", err)
		}
	}
	return g.Answer(req, asked.What, g.unlessLocked(ctx, asked.Trusts), v1.ReasonOperationRefused)
}

// unlessLocked returns the firmest ruling on some instances. One that does not exist is its operator's to refuse.
func (g *Gate) unlessLocked(ctx context.Context, keys []types.NamespacedName) (firmest Ruling) {
	rulings := make([]Ruling, len(keys))
	var wg sync.WaitGroup
	for n, key := range keys {
		if cached := g.Fleet.Get(key); cached != nil {
			wg.Go(func() {
				if entry, samples := g.gather(ctx, cached, ""); entry != nil {
					rulings[n] = Ruling{Decision: rules.UnlessLocked(entry.At(time.Now()), samples), Entry: entry, Samples: samples}
				}
			})
		}
	}
	wg.Wait()
	for _, r := range rulings {
		if r.Answer > firmest.Answer {
			firmest = r
		}
	}
	return firmest
}
