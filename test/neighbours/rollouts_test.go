package neighbours

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

func rollout(spec string) Manifest {
	return Manifest{Running: "2", Stopped: "0", Text: `{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: NAME}, spec: {replicas: VALUE, ` + spec + `}}`}
}

const template = `selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: app, image: "shop:1"}]}}, `

var (
	canary       = rollout(template + "strategy: {canary: {steps: [{setWeight: 50}, {pause: {}}]}}")
	withRollouts = Covering("deployment", "rollout")
)

var _ = Describe("Beside Argo Rollouts", func() {
	patch := func(app *App, c *sandbox.Cluster, patch string) {
		GinkgoHelper()
		Must(app.In(c, "", "patch", "rollout", "api", "--type=merge", "-p", patch))
	}
	const update = `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"shop:2"}]}}}}`
	healthy := func(app *App) *App {
		GinkgoHelper()
		Eventually(app.Field(canary, "api", "status", "phase")).Should(Equal("Healthy/Healthy"))
		return app
	}
	// mended follows Preflight's advice, after which the failover has to work.
	mended := func(app *App, why string) {
		GinkgoHelper()
		message := app.Submit(failover).Fails(v1.ReasonPreflightFailed)
		Expect(message).To(Say(why))
		env.Follow(message)
		Eventually(func() (string, error) { return env.Plugin("failover", app.Name, "--dry-run") }).Should(Say("dry run"))
		census := app.WatchPods()
		app.Do(failover)
		Eventually(census).Should(And(HavePrefix("0/"), Say("overlaps=0")))
	}

	It("a Rollout, and one with a workloadRef, go through a failover, an undo and a fence", func() {
		borrower := rollout("workloadRef: {apiVersion: apps/v1, kind: Deployment, name: lent, scaleDown: onsuccess}, strategy: {canary: {}}")
		app := healthy(env.NewApp(v1.KindDeployment).Add("lent", 0).Twins(canary, "api").Twins(borrower, "front"))
		app.Protect(withRollouts).AwaitRemembered(3)
		Expect(app.Status().Workloads).NotTo(ContainElement(HaveField("Name", "lent")))
		census := app.WatchPods()
		aroundAndFenced(app, func(on *sandbox.Cluster) { Eventually(census).Should(HavePrefix(only(on, "7", "0"))) })
		Expect(app.In(env.East, "", "scale", "rollout", "api", "--replicas=2")).Error().To(Mention("is refused", "has failed over"))
	})

	It("an update that is not promoted on the target is named, and the advice starts the new version", func() {
		app := healthy(env.NewApp(v1.KindDeployment).Twins(canary, "api")).Protect(withRollouts)
		patch(app, env.West, update)
		Eventually(app.Field(canary, "api", "status", "phase")).Should(HaveSuffix("/Paused"))
		mended(app, "would start the old version")
		Expect(app.In(env.West, "", "get", "pods", "-l", "app=api", "-o", "jsonpath={.items[*].spec.containers[0].image}")).To(Equal("shop:2 shop:2"))
	})

	It("a paused canary is named", func() {
		app := healthy(env.NewApp(v1.KindDeployment).Twins(canary, "api")).Protect(withRollouts)
		patch(app, env.East, `{"spec":{"paused":true}}`)
		mended(app, "has spec.paused")
	})

	It("a canary at a setCanaryScale step is named", func() {
		pinned := rollout(template + "strategy: {canary: {trafficRouting: {}, canaryService: canary, stableService: stable, steps: [{setCanaryScale: {replicas: 1}}, {pause: {}}]}}")
		app := healthy(withServices(env.NewApp(v1.KindDeployment), "canary", "stable").Twins(pinned, "api")).Protect(withRollouts)
		patch(app, env.East, update)
		Eventually(app.Field(canary, "api", "status", "phase")).Should(HavePrefix("Paused/"))
		mended(app, "setCanaryScale")
	})

	It("preview pods are named", func() {
		preview := rollout(template + "strategy: {blueGreen: {activeService: active, previewReplicaCount: 1, autoPromotionEnabled: false}}")
		app := healthy(withServices(env.NewApp(v1.KindDeployment), "active").Twins(preview, "api")).Protect(withRollouts)
		patch(app, env.East, update)
		Eventually(app.Field(canary, "api", "status", "phase")).Should(HavePrefix("Paused/"))
		mended(app, "previewReplicaCount")
	})

	It("a workloadRef with pods of its own is named", func() {
		borrower := rollout("workloadRef: {apiVersion: apps/v1, kind: Deployment, name: lent, scaleDown: never}, strategy: {canary: {}}")
		app := healthy(env.NewApp(v1.KindDeployment).Add("lent", 1).Twins(borrower, "api")).Protect(withRollouts)
		mended(app, "would keep pods of its own")
	})
})

func withServices(app *App, names ...string) *App {
	service := Manifest{Text: `{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {app: api}, ports: [{port: 80}]}}`}
	for _, name := range names {
		app.Twins(service, name)
	}
	return app
}
