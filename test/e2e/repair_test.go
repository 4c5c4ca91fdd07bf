package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("A repair", func() {
	drifted := func(reason v1.Reason) func() *App {
		return func() *App { return env.Protected().AwaitRemembered(3).Drift(reason) }
	}
	for from, arrange := range map[string]func() *App{
		"BothStandby":        drifted(v1.ReasonBothStandby),
		"RoleReversed":       drifted(v1.ReasonRoleReversed),
		"BothActiveObserved": drifted(v1.ReasonBothActiveObserved),
		"OperationFailed": func() *App {
			app := env.Protected().AwaitRemembered(3)
			app.Do(failover)
			neverReady(app, env.East)
			op := app.Submit(undo).Reaches(v1.StepWaitReady)
			app.Do(cancel)
			op.Fails(v1.ReasonCancelled)
			Expect(app.Await(v1.StateFailed, v1.ReasonExpectedRoleMatched).Reason).To(Equal(v1.ReasonOperationFailed))
			Expect(env.East.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"annotations":null}}`))).To(Succeed())
			return app
		},
	} {
		DescribeTable("from "+from+" works toward", func(to v1.ClusterName, state v1.State) {
			app := arrange()
			app.Do(RepairTo(to))
			status := app.Status()
			Expect(status).To(And(HaveField("Standing", v1.Standing{FSMState: state}), HaveField("PrimaryCluster", to), HaveField("LockedBy", BeEmpty())))
			Expect(status.Workloads).To(ConsistOf(And(
				HaveField("Primary", HaveValue(BeEquivalentTo(3))), HaveField("Secondary", HaveValue(BeZero())))))
		}, Entry("east", v1.ClusterName("east"), v1.StateProtected), Entry("west", v1.ClusterName("west"), v1.StateActive))
	}

	It("from Pending works toward a secondary that alone has workloads", func() {
		app := env.NewApp(v1.KindDeployment)
		Expect(app.Scale(env.West, 3)).To(Succeed())
		Expect(env.East.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		app.Create().Await(v1.StatePending, v1.ReasonNoWorkloadObserved)
		app.Do(RepairTo("west"))
		Expect(app.Status()).To(And(HaveField("FSMState", v1.StateActive), HaveField("PrimaryCluster", BeEquivalentTo("west"))))
	})

	It("brings back the last healthy counts after workloads were zeroed one by one", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect().AwaitRemembered(3)
		Must(app.ScaleNamed(env.East, "worker", 0))
		Expect(app.Scale(env.East, 4)).To(Succeed())
		app.AwaitRemembered(4).Drift(v1.ReasonBothStandby).Do(RepairTo("west"))
		Expect(app.Counts()).To(Equal("0/4"))
		Expect(app.Get(env.West, "worker").Replicas).To(BeEquivalentTo(2))
	})

	It("returns a paused instance to Paused, as recovery does", func() {
		app := env.Protected().AwaitRemembered(3)
		app.Do(pause)
		Expect(app.Drift(v1.ReasonBothStandby).Scale(env.East, 3)).To(Succeed())
		app.Await(v1.StatePaused, v1.ReasonExpectedRoleMatched)
		app.Drift(v1.ReasonRoleReversed).Do(RepairTo("east"))
		Expect(app.Status().FSMState).To(Equal(v1.StatePaused))
	})
})
