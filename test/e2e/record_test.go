package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("The members' record", func() {
	It("keeps the hold for an instance that is created again after a failover and an undo", func() {
		app, withSync := synced()
		app.Do(withoutSync)
		app.Do(undo)
		warnings := remove(app)

		app.Protect(withSync)
		Expect(app.Fire("east")).To(Mention("is held"))
		Expect(app.Scheduled()).To(BeEmpty())
		Expect(warnings).To(ConsistOf(Say("the sync hold", "record in east, west")))

		app.Do(resume)
		Expect(remove(app)).To(BeEmpty())
		app.Protect(withSync)
		Expect(app.Fire("east")).To(Succeed())
	})

	It("keeps the roles and a pause", func() {
		app := env.Protected()
		app.Do(failover)
		Expect(remove(app)).To(ConsistOf(Say("the refusal to restart east")))
		Expect(app.Create().Await(v1.StateActive, v1.ReasonExpectedRoleMatched).PrimaryCluster).To(BeEquivalentTo("west"))
		app.Do(reprotect)
		app.Do(pause)
		remove(app)
		Expect(app.Create().Await(v1.StatePaused, v1.ReasonExpectedRoleMatched).BaseCluster).To(BeEquivalentTo("west"))
	})

	It("keeps a pending fence, which a new instance carries out once it has read both members", func() {
		app, withSync := synced()
		mend := env.Cut(env.East)
		app.Do(Forced(failover))
		warnings := remove(app)

		Expect(env.Hub.Create(ctx, app.NewInstance(withSync))).To(Succeed())
		Expect(app.Await(v1.StatePending, v1.ReasonCheckFailed)).To(And(
			HaveField("PrimaryCluster", BeEquivalentTo("west")), HaveField("FencedCluster", BeEquivalentTo("east"))))
		Expect(app.Fire("west")).To(Mention("is refused"))
		Expect(app.Try(Forced(RepairTo("west")))).To(Succeed())
		Expect(warnings).To(ConsistOf(Say("the fence on east", "record in west")))

		mend()
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("does not act on the one copy that missed a failover", func() {
		app, withSync := synced()
		mendEast := env.Cut(env.East)
		app.Do(Forced(failover))
		remove(app)
		mendWest := env.Cut(env.West)
		mendEast()

		Expect(env.Hub.Create(ctx, app.NewInstance(withSync))).To(Succeed())
		Expect(app.Await(v1.StatePending, v1.ReasonCheckFailed).PrimaryCluster).To(BeEquivalentTo("east"))
		Expect(app.Fire("east")).To(Mention("is refused"))
		mendWest()
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("gives way to a later forced repair that could not see it", func() {
		app := env.Protected().AwaitRemembered(3)
		mendEast := env.Cut(env.East)
		app.Do(Forced(failover))
		moved := app.Status().Lineage.Generation
		remove(app)
		mendWest := env.Cut(env.West)
		mendEast()
		Expect(env.Hub.Create(ctx, app.NewInstance())).To(Succeed())
		app.Await(v1.StatePending, v1.ReasonCheckFailed)
		awaitSecondAfter(moved)
		app.Do(Forced(RepairTo("east")))

		mendWest()
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		Expect(app.Counts()).To(Equal("3/0"))
	})

	It("is not taken for that of another application with the same name", func() {
		app, other := env.Protected(), env.NewApp(v1.KindDeployment)
		app.Do(failover)
		remove(app)
		app.Protect(func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{other.Name} })
		Eventually(stored(app, env.West, "record.json")).Should(Say(`"primary":"east"`, other.Name))
	})

	It("holds sync for a new instance if it is damaged", func() {
		app, withSync := synced()
		remove(app)
		// A manager that has yet to see the deletion would mend the record.
		restart := env.StopManager()
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			Expect(c.Patch(ctx, configMapOf(app), merge(`{"data":{"record.json":"{"}}`))).To(Succeed())
		}
		restart()
		app.Protect(withSync)
		Expect(app.Fire("east")).To(Mention("is held"))
	})

	It("is written again as soon as its ConfigMap is deleted", func() {
		app := env.Protected().AwaitRemembered(3)
		app.Settled()
		Expect(env.West.Delete(ctx, configMapOf(app))).To(Succeed())
		app.AwaitRemembered(3)
		Eventually(stored(app, env.West, "record.json")).Should(Say(`"primary":"east"`))
	})

	It("is named in the warning for deleting a locked instance", func() {
		Expect(remove(env.Protected().Drift(v1.ReasonRoleReversed))).To(ConsistOf(Say("the lock (RoleReversed)")))
	})
})

// awaitSecondAfter lets the clock pass a generation, as an operation's creation time has whole seconds.
func awaitSecondAfter(generation int64) {
	Eventually(func() int64 { return time.Now().Truncate(time.Second).UnixMilli() }).Should(BeNumerically(">", generation))
}
