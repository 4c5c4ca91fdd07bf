package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("Sync", func() {
	var app *App
	BeforeEach(func() {
		app = env.NewApp(v1.KindDeployment)
		app.Protect(app.WithSync())
		Eventually(app.Scheduled).Should(ConsistOf("east"))
	})

	It("keeps only the primary's CronJobs running, and only in Protected", func() {
		Expect(app.Fire("west")).To(Mention("it copies from west"))
		Expect(app.Fire("east")).To(Succeed())
		app.Do(pause)
		Expect(app.Scheduled()).To(BeEmpty())
		Eventually(app.RunningJobs).Should(BeEmpty())
		Expect(app.Fire("east")).To(Mention("is Paused"))
		app.Do(resume)
		Expect(app.Scheduled()).To(ConsistOf("east"))

		Expect(app.Scale(env.East, 0)).To(Succeed())
		Expect(app.Fire("east")).To(Mention("BothStandby"))
		Eventually(app.Scheduled).Should(BeEmpty())
		Expect(app.Scale(env.East, 3)).To(Succeed())
		Eventually(app.Scheduled).Should(ConsistOf("east"))

		Expect(env.Hub.Delete(ctx, app.Instance())).To(Succeed())
		Eventually(app.Scheduled).Should(BeEmpty())
	})

	It("runs once by hand, and reports the Job's end", func() {
		for _, t := range []v1.OperationType{v1.OperationSyncOnce, v1.OperationSyncData} {
			op := app.Submit(Op(t))
			app.EndJob(true)
			op.Completes()
		}
		op := app.Submit(syncOnce)
		app.EndJob(false)
		Expect(op.Fails(v1.ReasonSyncFailed)).To(Say(app.Name + "-east-"))

		Expect(app.Ask(Op(v1.OperationSyncResource))).To(ConsistOf(Say("no CronJob")))
		app.Submit(Op(v1.OperationSyncResource)).Fails(v1.ReasonNoSyncConfigured)
		Expect(app.Status().FSMState).To(Equal(v1.StateProtected))
	})

	It("by hand is stopped by cancel, and by a drift", func() {
		for reason, stop := range map[v1.Reason]func(){
			v1.ReasonCancelled:         func() { app.Do(cancel) },
			v1.ReasonRoleDriftDetected: func() { app.Drift(v1.ReasonBothStandby) },
		} {
			op := app.Submit(syncOnce)
			Eventually(app.RunningJobs).Should(HaveLen(1))
			stop()
			op.Fails(reason)
			Eventually(app.RunningJobs).Should(BeEmpty())
			Expect(app.Scale(env.East, 3)).To(Succeed())
		}
	})

	It("is held once the secondary has run, until resume", func() {
		app.Drift(v1.ReasonBothActiveObserved)
		Expect(app.Condition(v1.ConditionSyncHeld)()).To(HavePrefix("True"))
		Eventually(app.Scheduled).Should(BeEmpty())
		Expect(app.Try(resume)).To(BeRefused("is running"))

		Expect(app.Scale(env.West, 0)).To(Succeed())
		Expect(app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched).AvailableOperations).To(ConsistOf(v1.OperationFailover, v1.OperationResume))
		Expect(app.Fire("east")).To(Mention("is held"))
		Expect(app.Try(syncOnce)).To(BeRefused("sync held"))
		Expect(app.Try(failover)).To(BeRefused("--skip-final-sync"))
		app.Do(resume)
		Expect(app.Condition(v1.ConditionSyncHeld)()).To(HavePrefix("False"))
		Expect(app.Scheduled()).To(ConsistOf("east"))
	})

	DescribeTable("runs last in a failover", func(when v1.FinalSync, counts string) {
		Expect(app.Edit(func(di *v1.DisasterInstance) { di.Spec.Sync.FinalSync = when })).To(Succeed())
		op := app.Submit(failover)
		Eventually(app.RunningJobs).Should(HaveLen(1))
		Expect(app.Counts()).To(Equal(counts))
		app.EndJob(true)
		op.Completes()
		Expect(app.Scheduled()).To(BeEmpty())

		app.Do(undo)
		Expect(app.Condition(v1.ConditionSyncHeld)()).To(HavePrefix("True"), "west has been running")
	}, Entry(nil, v1.FinalSyncAfterStop, "0/0"), Entry(nil, v1.FinalSyncBeforeStop, "3/0"))

	It("in a failover can create a workload, which is then raised", func() {
		Expect(env.East.Create(ctx, app.Workload("new", 2))).To(Succeed())
		op := app.Submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true}).Reaches(v1.StepFinalSync)
		Expect(env.West.Create(ctx, app.Workload("new", 0))).To(Succeed())
		app.EndJob(true)
		op.Completes()
		Expect(app.Get(env.West, "new").Replicas).To(BeEquivalentTo(2))
	})

	It("never copies from a primary whose workloads are gone", func() {
		app.AwaitRemembered(3)
		Expect(env.East.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		Expect(app.Fire("east")).To(Mention("PrimaryReplaced"))
		Expect(app.Try(failover)).To(BeRefused("--skip-final-sync"))
		app.Do(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipFinalSync: true})
		Expect(app.Get(env.West, "web").Replicas).To(BeEquivalentTo(3))
	})

	It("waits for the secondary's pods to stop", func() {
		removePod := plantPod(app, env.West)
		Expect(app.Fire("east")).To(Mention("still has Pod " + app.Name + "/web-0"))
		op := app.Submit(syncOnce)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("web-0")))
		Expect(app.RunningJobs()).To(BeEmpty())
		removePod()
		app.EndJob(true)
		op.Completes()
	})

	It("in one direction only is not called protection in the other, and that failover must do without", func() {
		Expect(app.Edit(func(di *v1.DisasterInstance) { di.Spec.Sync.CronJobs = di.Spec.Sync.CronJobs[:1] })).To(Succeed())
		app.Do(withoutSync)
		Expect(app.Ask(reprotect)).To(ConsistOf(Say("copies data from west")))
		Expect(app.Do(reprotect).Message).To(And(Say("no CronJob"), Not(Say("protected from"))))
		Expect(app.Try(Forced(failover))).To(Succeed())
		env.Follow(refusal(app.Try(failover), "east would start on old data", "--skip-final-sync"))
		Expect(app.Counts()).To(Equal("3/0"))
	})

	It("is not turned toward the good side when a failover is cancelled with its target lost", func() {
		app.AwaitRemembered(3)
		op := submitHeld(app, withoutSync, v1.StepWaitStopped).Reaches(v1.StepWaitStopped)
		env.Cut(env.West)
		release(op)
		op.Reaches(v1.StepScaleUp)
		app.Do(cancel)
		Expect(op.Fails(v1.ReasonCancelled)).To(And(Say("west cannot be read"), Not(Say("has been raised"))))
		Expect(env.Plugin("explain", app.Name)).NotTo(Say("driftguard reprotect"))
		env.Follow(refusal(app.Try(reprotect), "is not seen running"))
		Expect(app.Counts()).To(Equal("3/0"))
	})

	DescribeTable("that does not finish rolls a failover back", func(reason v1.Reason, stop func()) {
		op := app.Submit(failover).Reaches(v1.StepFinalSync)
		stop()
		op.Fails(reason)
		Expect(app.Counts()).To(Equal("3/0"))
		Expect(app.Status()).To(And(HaveField("FSMState", v1.StateProtected), HaveField("PrimaryCluster", BeEquivalentTo("east"))))
		Expect(app.Scheduled()).To(ConsistOf("east"))
	}, Entry(nil, v1.ReasonSyncFailed, func() { app.EndJob(false) }), Entry(nil, v1.ReasonCancelled, func() { app.Do(cancel) }))

	DescribeTable("does not run over the live side after a restore of the hub", func(restore func(before v1.DisasterInstanceStatus) v1.DisasterInstanceStatus) {
		before := app.Status()
		app.Do(Forced(failover))
		app.Do(reprotect)
		app.Rewrite(func(s *v1.DisasterInstanceStatus) { *s = restore(before) })
		Expect(app.Fire("east")).To(Mention("is refused"))
		Eventually(app.Status).Should(And(HaveField("FSMState", v1.StateProtected), HaveField("PrimaryCluster", BeEquivalentTo("west"))))
		Eventually(app.Scheduled).Should(ConsistOf("west"))
		Expect(app.Counts()).To(Equal("0/3"))
	},
		Entry("with no status", func(v1.DisasterInstanceStatus) v1.DisasterInstanceStatus { return v1.DisasterInstanceStatus{} }),
		Entry("with an old one", func(before v1.DisasterInstanceStatus) v1.DisasterInstanceStatus { return before }),
	)
})
