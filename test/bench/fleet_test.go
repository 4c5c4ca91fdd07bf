package bench

import (
	"errors"
	"fmt"
	"strings"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const workloadsEach = 10

var shops []*App

// realistic returns a Deployment as a chart would render it: about 5 kB of JSON once stored.
func realistic(app *App, name string, replicas int32) *appsv1.Deployment {
	d := app.Workload(name, replicas).(*appsv1.Deployment)
	for _, key := range []string{"name", "instance", "version", "component", "managed-by"} {
		d.Labels["app.kubernetes.io/"+key] = map[string]string{"name": name, "instance": app.Name}[key] + "x"
	}
	d.Annotations = map[string]string{"example.com/last-applied": strings.Repeat("configuration ", 100)}
	c := &d.Spec.Template.Spec.Containers[0]
	c.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")}
	for n := range 15 {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: "https://service.example.com/" + name})
	}
	return d
}

// populate makes ten workloads on each side. Only web runs, so that one write starts a drift.
func populate(app *App, sides map[*sandbox.Cluster]int32) (err error) {
	for c, replicas := range sides {
		err = errors.Join(err, c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app.Name}}), c.Create(ctx, realistic(app, "web", replicas)))
		for n := 1; n < workloadsEach; n++ {
			err = errors.Join(err, c.Create(ctx, realistic(app, fmt.Sprint("worker-", n), 0)))
		}
	}
	return err
}

func newShop(name string) *App {
	app := &App{Env: env, Name: name, Kind: v1.KindDeployment}
	Expect(populate(app, map[*sandbox.Cluster]int32{env.East: 3})).To(Succeed())
	return app
}

// grow adds instances until there are n, and waits until all are at rest.
func grow(n int) {
	from := len(shops)
	for len(shops) < n {
		shops = append(shops, &App{Env: env, Name: fmt.Sprint("shop-", len(shops)), Kind: v1.KindDeployment})
	}
	parallel(from, n, func(n int) error { return populate(shops[n], map[*sandbox.Cluster]int32{env.East: 3, env.West: 0}) })
	parallel(from, n, func(n int) error { return env.Hub.Create(ctx, shops[n].NewInstance()) })
	awaitRest()
}

func awaitRest() {
	Eventually(func() (resting int) {
		var list v1.DisasterInstanceList
		Expect(env.Hub.List(ctx, &list)).To(Succeed())
		for _, di := range list.Items {
			if strings.HasPrefix(di.Name, "shop-") && di.Status.FSMState == v1.StateProtected &&
				meta.IsStatusConditionTrue(di.Status.Conditions, v1.ConditionEnforcing) && meta.IsStatusConditionTrue(di.Status.Conditions, v1.ConditionFailoverReady) {
				resting++
			}
		}
		return resting
	}, "5m", "1s").Should(Equal(len(shops)))
	awaitIdle()
}

// awaitIdle waits until the manager has gone a second with next to no writes.
func awaitIdle() {
	last := -100.0
	Eventually(func() (made float64) {
		now := requestsSent("method=PUT")
		made, last = now-last, now
		return made
	}, "5m", "1s").Should(BeNumerically("<", 3))
}

// requestsSent counts the manager's requests since its start that have all the given labels.
func requestsSent(labels ...string) float64 {
	return Sum(ManagerMetrics(env.Manager), "rest_client_requests_total", labels...)
}
