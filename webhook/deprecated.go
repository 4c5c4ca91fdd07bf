package webhook

import (
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"driftguard.io/driftguard/internal/testudo"
)

// This is released API that driftguard itself no longer uses.

// Testudo admits requests to Testudo.
//
// Deprecated: Use Gate.RegisterSourceRoutes.
type Testudo struct {
	*Gate

	Objects *testudo.Source
}

// Register adds the routes that the hub calls.
func (t *Testudo) Register(server webhook.Server) { t.register(server, t.Objects.Routes()) }
