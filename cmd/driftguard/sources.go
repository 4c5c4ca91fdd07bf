package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"driftguard.io/driftguard/guard"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/operation"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/remember"
	"driftguard.io/driftguard/internal/testudo"
	"driftguard.io/driftguard/internal/uninstall"
	"driftguard.io/driftguard/webhook"
)

// source is all that differs with --source.
type source struct {
	// watched says which of the hub's namespaces are cached.
	watched func(o options) map[string]cache.Config
	// wire fills the fleet and the pool, and adds the hub's routes.
	wire func(ctx context.Context, w wiring) error
	// registry reads the members without a cache.
	registry func(o options, live client.Client, config *rest.Config) uninstall.Registry
}

var sources = map[string]source{
	"driftguard": {
		watched: func(o options) map[string]cache.Config { return map[string]cache.Config{o.namespace: {}} },
		wire:    wireOwn,
		registry: func(o options, live client.Client, config *rest.Config) uninstall.Registry {
			return &hub.Source{Namespace: o.namespace, AllowUnsafeKubeconfig: o.allowUnsafeKubeconfig, Client: live, Config: config}
		},
	},
	"testudo": {
		watched: func(options) map[string]cache.Config { return nil },
		wire:    wireTestudo,
		registry: func(o options, live client.Client, _ *rest.Config) uninstall.Registry {
			return &testudo.Source{AllowUnsafeKubeconfig: o.allowUnsafeKubeconfig, SkipTLSVerify: o.testudoSkipTLSVerify, Cache: live}
		},
	},
}

// wiring is what every source is wired to.
type wiring struct {
	options
	manager.Manager

	config    *rest.Config
	clientset kubernetes.Interface
	gate      *webhook.Gate
	enforcer  *enforce.Enforcer
	checker   *readiness.Checker
}

func (w wiring) gatherer(share time.Duration) *readiness.Gatherer {
	return &readiness.Gatherer{Reach: w.gate.Pool.Reach, Hub: w.clientset, Jobs: w.GetClient(), Home: w.namespace, Share: share}
}

func wireOwn(ctx context.Context, w wiring) error {
	callCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	identity, err := member.WhoAmI(callCtx, w.clientset)
	if err != nil {
		return fmt.Errorf("reaching the hub: %w", err)
	}
	cached, live, index, pool, events := w.GetClient(), w.GetAPIReader(), w.gate.Fleet, w.gate.Pool, w.gate.Events
	s := &hub.Source{Namespace: w.namespace, AllowUnsafeKubeconfig: w.allowUnsafeKubeconfig, Fleet: index, Pool: pool, Client: cached, Live: live, Config: w.config}
	w.gate.Source, w.enforcer.Registry = s, s
	store, refusals := &remember.Store{Pool: pool}, &fleet.Board{}
	keeper := &remember.Keeper{Store: store, Fleet: index, Events: events, Namespace: w.namespace}
	(&webhook.Hub{Gate: w.gate, Objects: s, Store: store, Identity: identity}).Register(w.GetWebhookServer())
	return errors.Join(
		s.Setup(ctx, w.Manager),
		(&guard.Reconciler{
			Client: cached, Live: live, Fleet: index, Pool: pool, Enforcer: w.enforcer, Checker: w.checker, Keeper: keeper, FenceRefusals: refusals, Events: events,
		}).Setup(w.Manager),
		(&operation.Runner{
			Client: cached, Live: live, Source: s, Fleet: index, Pool: pool, Store: store, FenceRefusals: refusals,
			Events: events, Gatherer: w.gatherer(0), Keep: w.keepOperations,
		}).Setup(ctx, w.Manager),
		keeper.Setup(w.Manager),
	)
}

func wireTestudo(ctx context.Context, w wiring) error {
	s := &testudo.Source{
		AllowUnsafeKubeconfig: w.allowUnsafeKubeconfig, SkipTLSVerify: w.testudoSkipTLSVerify, Users: w.testudoUsers,
		Fleet: w.gate.Fleet, Pool: w.gate.Pool, Events: w.gate.Events, Cache: w.GetCache(), Live: w.GetAPIReader(),
	}
	w.gate.Source, w.enforcer.Registry, w.enforcer.Exempt = s, s, append([]string{w.namespace}, testudo.SystemNamespaces...)
	w.enforcer.SharedIdentity = true
	(&webhook.Testudo{Gate: w.gate, Objects: s}).Register(w.GetWebhookServer())
	return s.Setup(ctx, w.Manager)
}
