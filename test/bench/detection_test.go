package bench

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// pause lets a drift's aftermath, the members' new configurations and their probes, end before the next timing.
const pause = 400 * time.Millisecond

func watchIn(ctx context.Context, c *sandbox.Cluster, list client.ObjectList, namespace string) watch.Interface {
	Expect(c.List(ctx, list, client.InNamespace(namespace), client.Limit(1))).To(Succeed())
	return Must(c.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}}, client.InNamespace(namespace)))
}

// until reads a watch until so many different objects have passed a test.
func until[T client.Object](w watch.Interface, count int, test func(T) bool) {
	seen, timeout := map[string]bool{}, time.After(5*time.Minute)
	for len(seen) < count {
		select {
		case event := <-w.ResultChan():
			if object := event.Object.(T); test(object) {
				seen[object.GetName()] = true
			}
		case <-timeout:
			Expect(seen).To(HaveLen(count))
		}
	}
}

func inState(state v1.State) func(*v1.DisasterInstance) bool {
	return func(di *v1.DisasterInstance) bool { return di.Status.FSMState == state }
}

// measureDetection returns the median from sending a drifting write to seeing Failed, and
// that of its floor: one member write and one hub status write, each to its watch event.
func measureDetection(bare *App, record *v1.DisasterOperation) (detection, floor time.Duration) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	instances := watchIn(ctx, env.Hub, &v1.DisasterInstanceList{}, v1.DefaultNamespace)
	operations := watchIn(ctx, env.Hub, &v1.DisasterOperationList{}, v1.DefaultNamespace)
	workloads := watchIn(ctx, env.East, &appsv1.DeploymentList{}, bare.Name)
	manager := Must(env.Hub.As(ManagerUser))

	var ours, theirs timings
	for n := range 30 {
		app := shops[n%10]
		ours.time(func() {
			Expect(app.Scale(env.East, 0)).To(Succeed())
			until(instances, 1, func(di *v1.DisasterInstance) bool { return di.Name == app.Name && inState(v1.StateFailed)(di) })
		})
		Expect(app.Scale(env.East, 3)).To(Succeed())
		until(instances, 1, func(di *v1.DisasterInstance) bool { return di.Name == app.Name && inState(v1.StateProtected)(di) })
		time.Sleep(pause)

		theirs.time(func() {
			Expect(bare.Scale(env.East, int32(4+n%2))).To(Succeed())
			until(workloads, 1, func(*appsv1.Deployment) bool { return true })
			Expect(manager.Status().Patch(ctx, record, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"message":%q}}`, time.Now())))).To(Succeed())
			until(operations, 1, func(*v1.DisasterOperation) bool { return true })
		})
		time.Sleep(pause / 4)
	}
	return ours.median(), theirs.median()
}

// measureStorm drifts every instance at once, and returns the time until all are Failed.
func measureStorm() time.Duration {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	instances := watchIn(ctx, env.Hub, &v1.DisasterInstanceList{}, v1.DefaultNamespace)
	start, done := time.Now(), make(chan time.Duration)
	go func() {
		until(instances, len(shops), inState(v1.StateFailed))
		done <- time.Since(start)
	}()
	parallel(0, len(shops), func(n int) error { return shops[n].Scale(env.East, 0) })
	took := <-done
	stop()
	parallel(0, len(shops), func(n int) error { return shops[n].Scale(env.East, 3) })
	awaitRest()
	return took
}
