package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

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
	case asked.Overrides != nil:
		if err := g.checkOverride(req, asked.Overrides); err != nil {
			return refuse(asked.What, "%v", err)
		}
	}
	rulings := g.judgeEach(ctx, asked)
	if at := slices.IndexFunc(rulings, func(r Ruling) bool { return r.Answer == rules.Reject }); at >= 0 {
		return g.Answer(req, asked.What, rulings[at], v1.ReasonOperationRefused)
	}
	response := admission.Allowed("")
	var names, warnings []string
	for _, r := range rulings {
		if r.Answer == rules.Warn {
			response = g.Answer(req, asked.What, r, v1.ReasonOperationRefused)
			names, warnings = append(names, r.Entry.Instance.Name), append(warnings, response.Warnings...)
		}
	}
	if len(names) > 1 {
		// An API server passes on only the first 4 kB.
		warnings = slices.Insert(warnings, 0, fmt.Sprintf("%s: see the events of %s", asked.What, strings.Join(names, ", ")))
	}
	response.Warnings = warnings
	return response
}

// judgeEach returns a ruling for each instance. One that does not exist is its operator's to refuse.
func (g *Gate) judgeEach(ctx context.Context, asked fleet.Request) []Ruling {
	rulings := make([]Ruling, len(asked.Concerns))
	var wg sync.WaitGroup
	for n, key := range asked.Concerns {
		if cached := g.Fleet.Get(key); cached != nil {
			wg.Go(func() {
				if v := g.gatherAll(ctx, cached); v.entry != nil {
					rulings[n] = Ruling{Decision: asked.Judge(v.entry, v.samples), Entry: v.entry, Samples: v.samples}
				}
			})
		}
	}
	wg.Wait()
	return rulings
}
