package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("With no workloads on the secondary", func() {
	const advice = "create the workloads on west with replicas: 0"
	empty := func(app *App, c *sandbox.Cluster) { Expect(c.Delete(ctx, app.Workload("web", 0))).To(Succeed()) }

	It("a new instance stays Pending, with advice to build the standby", func() {
		app := env.NewApp(v1.KindDeployment)
		empty(app, env.West)
		app.Create().Await(v1.StatePending, v1.ReasonNoWorkloadObserved)
		Expect(explain(app)()).To(And(Say("no standby on west", advice), Not(Say("driftguard repair"))))
		Expect(app.Try(Forced(RepairTo("east")))).To(BeRefused(advice))
		Expect(env.West.Create(ctx, app.Workload("web", 0))).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
	})

	It("or only with others than the primary runs, it stays Pending too", func() {
		app := env.NewApp(v1.KindDeployment)
		empty(app, env.West)
		Expect(env.West.Create(ctx, app.Workload("other", 0))).To(Succeed())
		app.Create().Await(v1.StatePending, v1.ReasonExpectedRoleMatched)
		Expect(explain(app)()).To(Say("no standby on west", advice))
		Expect(env.West.Create(ctx, app.Workload("web", 0))).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
	})

	It("a repair that starts the primary ends in Pending", func() {
		app := env.Protected().AwaitRemembered(3).Drift(v1.ReasonBothStandby)
		behindTheWebhook(env.West, app.Workload("web", 0))
		app.Do(RepairTo("east"))
		Expect(replicas(app, env.East, "web")()).To(BeEquivalentTo(3))
		app.Await(v1.StatePending, v1.ReasonNoWorkloadObserved)
	})

	It("reprotect is refused until there are some", func() {
		app := env.Protected()
		app.Do(failover)
		empty(app, env.East)
		Expect(app.Try(reprotect)).To(BeRefused("create the workloads on east with replicas: 0"))
		Expect(env.East.Create(ctx, app.Workload("web", 0))).To(Succeed())
		app.Do(reprotect)
	})

	It("an instance that had some is no longer shown as Protected", func() {
		app := env.Protected()
		empty(app, env.West)
		Eventually(explain(app)).Should(Say(advice))
		Expect(env.Plugin("status", app.Name)).To(And(Say("no standby on west"), Not(Say("Protected"))))
	})
})

var _ = It("A refused create on the secondary says to create it with replicas: 0, which is admitted", func() {
	for n, app := range []*App{env.Protected(InMode(v1.ModeStrict)), env.Protected().Drift(v1.ReasonBothStandby)} {
		Expect(env.West.Create(ctx, app.Workload("new", 2))).To(BeRefused("create it with replicas: 0"), "case %d", n)
		Expect(env.West.Create(ctx, app.Workload("new", 0))).To(Succeed())
	}
})

var _ = It("status says for how long a member has been unreachable, and not Protected", func() {
	app := env.Protected()
	env.Cut(env.East)
	status := func() (string, error) { return env.Plugin("status", app.Name) }
	Eventually(status).Should(And(MatchRegexp(`east unreachable for \d+s`), Not(Say("Protected")), Not(Say("CheckFailed"))))
	app.Rewrite(func(s *v1.DisasterInstanceStatus) {
		s.UnreadableClusters[0].Since.Time = time.Now().Add(-2 * time.Minute)
	})
	Consistently(status).Should(Say("east unreachable for 2m"))
})

var _ = It("A drift under an override is planned work, and one command brings the counts back", func() {
	app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect(InMode(v1.ModeStrict)).AwaitRemembered(3)
	Expect(app.Override(time.Hour)).To(Succeed())
	Must(app.ScaleNamed(env.East, "worker", 0))
	app.Drift(v1.ReasonBothStandby)
	Expect(explain(app)()).To(Say("planned work: incident 7"))
	first := waysOut(app)[0]
	Expect(first.Purpose).To(Say("bring the remembered counts back"))
	Must(env.Shell(first.Command))
	Expect(app.Counts()).To(Equal("3/0"))
	Expect(replicas(app, env.East, "worker")()).To(BeEquivalentTo(2))
})
