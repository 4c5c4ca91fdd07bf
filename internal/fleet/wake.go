package fleet

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/topic"
)

// minorDelay folds a burst of ordinary scaling into one reconcile, off the path of the next write.
const minorDelay = 200 * time.Millisecond

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Wake has a controller queue an instance when it changes, or
// when a change on one of the topics concerns it.
func (x *Index) Wake(changes ...*topic.Topic[member.Change]) source.Source {
	return source.Func(func(_ context.Context, queue Queue) error {
		add := func(entries []*Entry) {
			for _, e := range entries {
				queue.Add(reconcile.Request{NamespacedName: e.Key()})
			}
		}
		x.Updates.Subscribe(func(u Update) {
			add(u.Entries())
			// A new or vanished scope can start or end another instance's conflict.
			if u.Old == nil || u.New == nil || u.Old.Object.GetGeneration() != u.New.Object.GetGeneration() {
				for _, e := range u.Entries() {
					add(x.Rivals(e))
				}
			}
		})
		for _, t := range changes {
			t.Subscribe(func(c member.Change) {
				if !c.Minor {
					add(x.Affected(c))
					return
				}
				for _, e := range x.Affected(c) {
					queue.AddAfter(reconcile.Request{NamespacedName: e.Key()}, minorDelay)
				}
			})
		}
		add(x.All())
		return nil
	})
}
