package harness

import (
	"context"
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"driftguard.io/driftguard/test/sandbox"
)

// Watch passes every event of a watch to see until the spec ends.
func Watch(c *sandbox.Cluster, list client.ObjectList, see func(watch.Event), options ...client.ListOption) {
	ctx, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	w := Must(c.Watch(ctx, list, options...))
	go func() {
		for event := range w.ResultChan() {
			if event.Type != watch.Error {
				see(event)
			}
		}
	}()
}

// WatchPods returns a getter for "east/west overlaps=N terminating=B": the application's pods that have not ended,
// how often both sides had some at once, and whether any was seen terminating.
func (a *App) WatchPods() func() string {
	var mu sync.Mutex
	var overlaps, terminating int
	pods := map[*sandbox.Cluster]map[string]bool{a.East: {}, a.West: {}}
	for c := range pods {
		Watch(c, &corev1.PodList{}, func(e watch.Event) {
			mu.Lock()
			defer mu.Unlock()
			pod := e.Object.(*corev1.Pod)
			pods[c][pod.Name] = true
			if e.Type == watch.Deleted || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				delete(pods[c], pod.Name)
			} else if pod.DeletionTimestamp != nil {
				terminating++
			}
			if len(pods[a.East]) > 0 && len(pods[a.West]) > 0 {
				overlaps++
			}
		}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}, client.InNamespace(a.Name))
	}
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprintf("%d/%d overlaps=%d terminating=%t", len(pods[a.East]), len(pods[a.West]), overlaps, terminating > 0)
	}
}
