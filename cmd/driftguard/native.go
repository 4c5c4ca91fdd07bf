package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"driftguard.io/driftguard/guard"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/operation"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/remember"
	"driftguard.io/driftguard/webhook"
)

// wiring holds the parts that run with any source.
type wiring struct {
	options
	manager.Manager

	clientset kubernetes.Interface
	gate      *webhook.Gate
	enforcer  *enforce.Enforcer
	checker   *readiness.Checker
}

func (w wiring) gatherer(share time.Duration) *readiness.Gatherer {
	return &readiness.Gatherer{
		Reach: w.gate.Pool.Reach, Hub: w.clientset, Jobs: w.GetClient(), Home: w.namespace, Share: share,
		Kinds: w.source.KnownKinds, Neighbours: w.gate.Fleet.Neighbours,
	}
}

// native adds the parts that run only when the instances and the operations are driftguard's own.
func (w wiring) native(ctx context.Context, source *hub.Source) error {
	callCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	identity, err := member.WhoAmI(callCtx, w.clientset)
	if err != nil {
		return fmt.Errorf("reaching the hub: %w", err)
	}
	cached, live, index, pool, events := w.GetClient(), w.GetAPIReader(), w.gate.Fleet, w.gate.Pool, w.gate.Events
	store, refusals := &remember.Store{Pool: pool}, &fleet.Board{}
	keeper := &remember.Keeper{Store: store, Fleet: index, Events: events, Namespace: w.namespace}
	reconciler := &guard.Reconciler{
		Client: cached, Live: live, Fleet: index, Pool: pool, Enforcer: w.enforcer, Checker: w.checker, Keeper: keeper, FenceRefusals: refusals, Events: events,
	}
	runner := &operation.Runner{
		Client: cached, Live: live, Source: source, Fleet: index, Pool: pool, Store: store, FenceRefusals: refusals,
		Events: events, Gatherer: w.gatherer(0), Enforcer: w.enforcer, Keep: w.keepOperations,
	}
	(&webhook.Hub{Gate: w.gate, Objects: source, Store: store, Rehearser: runner, Identity: identity}).Register(w.GetWebhookServer())
	w.checker.WatchJobs = true
	return errors.Join(reconciler.Setup(w.Manager), runner.Setup(ctx, w.Manager), keeper.Setup(w.Manager))
}
