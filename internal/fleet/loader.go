package fleet

import (
	"context"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Loader runs a Source's handlers on changes in the hub's cache. They run one at
// a time, on every replica, and take no turn through a work queue.
type Loader struct {
	mu            sync.Mutex
	registrations []toolscache.ResourceEventHandlerRegistration
}

// On calls handle with the key of each object of a kind that is added, changed or deleted.
// It must be called before the manager starts.
func (l *Loader) On(ctx context.Context, informers cache.Informers, kind client.Object, handle func(client.ObjectKey)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	each := func(object any) {
		if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
			l.Do(func() { handle(name.AsNamespacedName()) })
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: each, DeleteFunc: each, UpdateFunc: func(_, object any) { each(object) },
	})
	l.registrations = append(l.registrations, registration)
	return err
}

// Do runs a function in turn with the handlers.
func (l *Loader) Do(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// Then returns a runnable that calls load, in turn with the handlers, once every object that existed at the start has been handled.
func (l *Loader) Then(load func(context.Context)) manager.Runnable {
	return everyReplica(func(ctx context.Context) error {
		for _, registration := range l.registrations {
			if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
				return nil
			}
		}
		l.Do(func() { load(ctx) })
		return nil
	})
}

type everyReplica func(context.Context) error

func (run everyReplica) Start(ctx context.Context) error { return run(ctx) }

func (everyReplica) NeedLeaderElection() bool { return false }
