package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("The inventory", func() {
	// withLedger has a workload that only east has.
	withLedger := func() *App {
		app := env.NewApp(v1.KindDeployment)
		Expect(env.East.Create(ctx, app.Workload("ledger", 2))).To(Succeed())
		return app.Protect().AwaitRemembered(3)
	}
	serving := func(app *App) func() string { return app.Condition(v1.ConditionServing) }

	It("makes a forced failover Partial for what the target lacks, and has undo start that again", func() {
		app := withLedger()
		mend := env.Cut(env.East)
		Expect(env.Plugin("failover", app.Name, "--force", "--yes")).Error().To(And(
			Mention("cannot start", "failed (Partial)", "as west lacks them: Deployment "+app.Name+"/ledger"), Not(Mention("every workload"))))
		Expect(operationsOf(app)).To(ConsistOf(HaveField("Status.Unstarted", ConsistOf(HaveField("Name", "ledger")))))
		Expect(app.Status().FSMState).To(Equal(v1.StateActive))

		mend()
		Eventually(replicas(app, env.East, "ledger")).Should(BeZero())
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		Expect(serving(app)()).To(And(HavePrefix("False/NotStarted"), Say("/ledger")))
		Expect(app.Condition(v1.ConditionReady)()).To(HavePrefix("False/NotStarted"))
		Expect(explain(app)()).To(Say("not serving", "create Deployment "+app.Name+"/ledger on west with 2 replica(s)"))

		By("a new instance, which has only the members' word")
		remove(app)
		app.Create().Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		app.Do(undo)
		Expect(replicas(app, env.East, "ledger")()).To(BeEquivalentTo(2))
		Eventually(serving(app)).Should(HavePrefix("True"))
		Expect(app.Status().Unstarted).To(BeEmpty())
	})

	It("takes in what a fence stops, though it never ran while the hub could see it", func() {
		app := env.Protected().AwaitRemembered(3)
		mend := env.Cut(env.East)
		app.Do(Forced(failover))
		Must(env.Kubectl("", "--context=east", "label", "namespace", app.Name, v1.LabelOverride+"=true"))
		Eventually(func() error { return env.East.Create(ctx, app.Workload("late", 4)) }).Should(Succeed())
		mend()
		Eventually(replicas(app, env.East, "late")).Should(BeZero())
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		app.Do(undo)
		Expect(replicas(app, env.East, "late")()).To(BeEquivalentTo(4))
	})

	Context("after a partly refused ScaleUp and a cancel", func() {
		var app *App
		var message string
		var thaw func()
		BeforeEach(func() {
			app = env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
			thaw = freeze(app, env.West, "worker")
			op := app.Submit(unchecked)
			Eventually(app.Counts).Should(Equal("0/3"))
			app.Do(cancel)
			message = op.Fails(v1.ReasonPartial)
			Expect(message).To(Say("stopped by the cancel", "at zero on west: Deployment "+app.Name+"/worker"))
			Eventually(serving(app)).Should(And(HavePrefix("False/NotStarted"), Say("/worker")))
		})

		It("has undo start all that the failover stopped", func() {
			app.Do(undo)
			Expect(replicas(app, env.East, "worker")()).To(BeEquivalentTo(2))
		})

		It("leads to the command that starts the rest in place", func() {
			thaw()
			_, advice, _ := strings.Cut(env.Follow(message), "What you can do")
			Eventually(func() (string, error) { return env.Shell(Commands(advice)[0]) }).Should(Say("scaled"))
			Expect(replicas(app, env.West, "worker")()).To(BeEquivalentTo(2))
			Eventually(serving(app)).Should(HavePrefix("True"))
		})
	})

	rename := func(app *App, from, to string) {
		Expect(env.East.Create(ctx, app.Workload(to, 0))).To(Succeed())
		Expect(env.East.Delete(ctx, app.Workload(from, 0))).To(Succeed())
	}

	It("names what a rename has left behind, until it is gone from both sides", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
		app.Do(failover)
		rename(app, "worker", "consumer")
		Expect(app.Submit(undo).Fails(v1.ReasonPartial)).To(Say("as east lacks them", "/worker"))
		Expect(waysOut(app)[0].Purpose).To(Say("/worker", "or delete it on west too"))
		Expect(env.West.Delete(ctx, app.Workload("worker", 0))).To(Succeed())
		Eventually(serving(app)).Should(HavePrefix("True"))
	})

	It("has a way back after the only workload was renamed, and no advice that goes in a circle", func() {
		app := env.Protected().AwaitRemembered(3)
		app.Do(failover)
		rename(app, "web", "front")
		Eventually(func() []v1.Remedy { return waysOut(app) }).ShouldNot(ContainElement(HaveField("Command", Say("undo"))))
		Expect(refusal(app.Try(RepairTo("east")))).NotTo(Say("driftguard undo"))
		message := app.Submit(undo).Fails(v1.ReasonNothingToRun)
		Expect(message).To(Say("it lacks Deployment "+app.Name+"/web", "set the counts by hand and repair toward east"))
		Expect(replicas(app, env.West, "web")()).To(BeEquivalentTo(3))

		env.Follow(message)
		Must(app.ScaleNamed(env.East, "front", 3))
		app.Submit(RepairTo("east")).Fails(v1.ReasonPartial)
		app.Await(v1.StatePending, v1.ReasonExpectedRoleMatched)
		Expect(env.West.Create(ctx, app.Workload("front", 0))).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
	})

	It("leaves a workload that was zeroed on purpose stopped, in a repair toward a primary that runs and in a failover", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
		Must(app.ScaleNamed(env.East, "worker", 0))
		Eventually(serving(app)).Should(And(HavePrefix("False/PartlyStopped"), Say("/worker")))
		Expect(app.Condition(v1.ConditionReady)()).To(HavePrefix("True"))

		Expect(app.Drift(v1.ReasonBothActiveObserved).Do(RepairTo("east")).Message).To(Say("left stopped", "/worker"))
		Expect(replicas(app, env.East, "worker")()).To(BeZero())
		Expect(app.Do(failover).Message).To(Say("left stopped", "/worker"))
		Expect(replicas(app, env.West, "worker")()).To(BeZero())
	})

	It("takes in what is first started during a move", func() {
		app := env.Protected(InMode(v1.ModeWarn)).AwaitRemembered(3)
		release := plantPod(app, env.East)
		op := app.Submit(failover).Reaches(v1.StepWaitStopped)
		Expect(env.West.Create(ctx, app.Workload("late", 0))).To(Succeed())
		Expect(env.East.Create(ctx, app.Workload("late", 2))).To(Succeed())
		release()
		op.Completes()
		Expect(replicas(app, env.East, "late")()).To(BeZero())
		Expect(replicas(app, env.West, "late")()).To(BeEquivalentTo(2))
	})

	It("starts no twin of a workload that runs out of scope on the primary, and names it", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
		Must(env.Kubectl("", "--context=east", "-n", app.Name, "label", "deployment", "worker", v1.LabelIgnore+"=true"))
		Eventually(stored(app, env.West, "replicas.json")).ShouldNot(Say("worker"))
		env.Cut(env.East)
		Expect(app.Do(Forced(failover)).Message).To(Say("left stopped", "/worker"))
		Expect(replicas(app, env.West, "worker")()).To(BeZero())
	})

	It("has one command for all that is stopped beside a workload that runs", func() {
		app := env.NewApp(v1.KindDeployment)
		counts := map[string]int32{"a": 1, "b": 2, "c": 2, "d": 4}
		for name, count := range counts {
			app.Add(name, count)
		}
		app.Protect().AwaitRemembered(3)
		for name := range counts {
			Must(app.ScaleNamed(env.East, name, 0))
		}
		Eventually(func() []v1.Remedy { return waysOut(app) }).Should(ConsistOf(HaveField("Purpose", Say("/a", "/b", "/c", "/d"))))
		Must(env.Shell(waysOut(app)[0].Command))
		for name, count := range counts {
			Expect(replicas(app, env.East, name)()).To(Equal(count))
		}
	})

	It("is not Ready on a replaced primary that lacks a workload, and advises no deletion on the secondary", func() {
		app, _ := synced()
		app.Add("db", 2)
		Eventually(stored(app, env.West, "replicas.json")).Should(Say(`"db"`))
		for _, name := range []string{"db", "web"} {
			behindTheWebhook(env.East, app.Workload(name, 0))
		}
		Eventually(app.Condition(v1.ConditionSyncHeld)).Should(HavePrefix("True/PrimaryReplaced"))
		Expect(env.East.Create(ctx, app.Workload("web", 3))).To(Succeed())
		Eventually(app.Condition(v1.ConditionReady)).Should(And(HavePrefix("False/PrimaryReplaced"), Say("/db")))
		Expect(waysOut(app)).To(HaveEach(HaveField("Command", Say("failover", "--skip-final-sync"))))
	})

	It("lets go of a workload that was taken out of both sides, even if the primary is then lost", func() {
		app := env.NewApp(v1.KindDeployment).Add("old", 2).Protect().AwaitRemembered(3)
		Expect(env.East.Delete(ctx, app.Workload("old", 0))).To(Succeed())
		Expect(env.West.Delete(ctx, app.Workload("old", 0))).To(Succeed())
		Eventually(stored(app, env.West, "replicas.json")).Should(Say(`"removed":true`))
		Eventually(serving(app)).Should(HavePrefix("True"))
		env.Cut(env.East)
		Expect(app.Do(Forced(failover)).Message).NotTo(Say("/old"))
	})
})
