package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("A fence", func() {
	It("acts as soon as anything runs on the target, while ScaleUp is still retrying", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
		thaw := freeze(app, env.West, "worker")
		mend := env.Cut(env.East)
		op := app.Submit(Forced(failover))
		Eventually(op.Read).Should(HaveField("Status.Message", Say("change freeze")))
		Expect(app.Counts()).To(Equal("3/3"))

		mend()
		Eventually(app.Counts).Should(Equal("0/3"))
		Expect(op.Read().Status.CurrentStep).To(Equal(v1.StepScaleUp))
		thaw()
		op.Completes()
	})

	It("shows a policy's refusal, and acts once that is lifted", func() {
		app := env.Protected().AwaitRemembered(3)
		thaw := freeze(app, env.East, "web")
		app.Do(Forced(failover))
		Eventually(app.Condition(v1.ConditionFencePending)).Should(And(HavePrefix("True/FenceRefused"), Say("change freeze")))
		Eventually(app.Events(v1.ReasonFenceRefused)).Should(ContainElement(Say("change freeze")))
		Expect(env.Plugin("explain", app.Name)).To(Say("FencePending=True (FenceRefused)"))
		thaw()
		Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).FencedCluster).To(BeEmpty())
	})

	It("outlasts a forced repair the other way that is cancelled before it raises anything", func() {
		app := env.Protected().AwaitRemembered(3)
		mendEast := env.Cut(env.East)
		app.Do(Forced(failover))
		mendWest := env.Cut(env.West)
		mendEast()

		op := submitHeld(app, Forced(RepairTo("east")), v1.StepScaleDown)
		Eventually(app.Status).Should(HaveField("FencedCluster", BeEquivalentTo("west")))
		stop := app.Submit(cancel)
		Eventually(stop.Read).Should(HaveField("Status.State", v1.Running))
		release(op)
		op.Fails(v1.ReasonCancelled)
		Expect(app.Status().FencedCluster).To(BeEquivalentTo("east"))
		mendWest()
		Eventually(app.Counts).Should(Equal("0/3"))
	})

	It("outlasts its own forced repair, if that breaks off with the target partly running", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
		freeze(app, env.West, "worker")
		mend := env.Cut(env.East)
		app.Await(v1.StateProtected, v1.ReasonCheckFailed)
		op := app.Submit(Forced(RepairTo("west")))
		Eventually(op.Read).Should(HaveField("Status.Message", Say("change freeze")))
		app.Do(cancel)
		op.Fails(v1.ReasonCancelled)
		Expect(app.Status()).To(And(HaveField("PrimaryCluster", BeEquivalentTo("west")), HaveField("FencedCluster", BeEquivalentTo("east"))))
		mend()
		Eventually(app.Counts).Should(Equal("0/3"))
	})
})
