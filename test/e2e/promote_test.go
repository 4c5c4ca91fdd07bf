package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("A promotion", func() {
	promote := func(args ...string) (string, error) {
		return env.Plugin(append([]string{"promote", "--context", "west", "--yes"}, args...)...)
	}
	spent := Say(`"spent":true`)

	It("is adopted by the returning hub, which holds sync and fences the old primary", func() {
		app, _ := synced()
		restart := env.StopManager()
		output := Must(promote(app.Name))
		Expect(app.Counts()).To(Equal("3/3"))

		restart()
		Expect(app.Fire("east")).To(Mention("is refused"))
		Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).PrimaryCluster).To(BeEquivalentTo("west"))
		Expect(app.Counts()).To(Equal("0/3"))
		Expect(app.Condition(v1.ConditionSyncHeld)()).To(HavePrefix("True"))
		Eventually(stored(app, env.West, "promotion.json")).Should(spent)

		env.Follow(output)
		Eventually(app.Condition(v1.ConditionEnforcing)).Should(HavePrefix("True"))
	})

	It("works on a locked standby with the hub's API server gone too", func() {
		app := env.Protected().AwaitRemembered(3).Drift(v1.ReasonBothStandby)
		Eventually(func() error { return app.Scale(env.West, 1, client.DryRunAll) }).Should(Mention(`webhook "locked.`))
		restart := env.StopManager()
		env.Hub.APIServer.Hang()
		DeferCleanup(env.Hub.APIServer.Resume)
		Expect(promote("nobody")).Error().To(Mention("remembers no replicas"))
		Expect(promote(app.Name)).To(Say("cannot stop the other side", "web to 3"))
		Expect(app.Counts()).To(Equal("0/3"))

		env.Hub.APIServer.Resume()
		restart()
		Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).LockedBy).To(BeEmpty())
	})

	It("is adopted by a hub that was there all along", func() {
		app := env.Protected().AwaitRemembered(3)
		Must(promote(app.Name))
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
	})

	It("fences nothing until its workloads are ready, and explain puts its side first", func() {
		app := env.Protected().AwaitRemembered(3)
		neverReady(app, env.West)
		restart := env.StopManager()
		Expect(promote(app.Name, "--timeout", "1s")).Error().To(Mention("could not start Deployment "+app.Name+"/web", "not seen ready"))
		restart()
		Expect(app.Await(v1.StateProtected, v1.ReasonBothActiveObserved).PromotedCluster).To(BeEquivalentTo("west"))
		// Only east serves, so a dry run comes before the repair.
		Expect(Commands(Must(env.Plugin("explain", app.Name)))[:2]).To(HaveExactElements(HaveSuffix("--to west --dry-run"), HaveSuffix("--to west")))
		Consistently(app.Counts).Should(Equal("3/3"))

		Expect(env.West.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"annotations":null}}`))).To(Succeed())
		Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).PromotedCluster).To(BeEmpty())
	})

	It("is spent if its side was stopped again, so that it holds sync and never fences", func() {
		app, _ := synced()
		restart := env.StopManager()
		Must(promote(app.Name))
		Expect(app.Scale(env.West, 0)).To(Succeed())
		restart()
		Expect(app.Fire("east")).To(Mention("is held"))
		Eventually(stored(app, env.West, "promotion.json")).Should(spent)

		Eventually(app.Events(v1.ReasonPromotionSpent)).Should(HaveLen(1))
		app.Drift(v1.ReasonBothActiveObserved)
		Consistently(app.Counts).Should(Equal("3/3"))
		Expect(app.Status().PrimaryCluster).To(BeEquivalentTo("east"))
	})

	It("is not adopted if a move has followed", func() {
		app := env.Protected().AwaitRemembered(3)
		mend := env.Cut(env.West)
		Must(promote(app.Name))
		app.Do(Forced(RepairTo("east")))
		mend()
		Eventually(stored(app, env.West, "promotion.json")).Should(spent)
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		Expect(app.Counts()).To(Equal("3/0"))
	})

	It("goes before a fence that was pending on its side", func() {
		app := env.Protected().AwaitRemembered(3)
		app.Do(failover)
		thaw := freeze(app, env.West, "web")
		app.Do(Forced(undo))
		Eventually(stored(app, env.West, "record.json")).Should(Say(`"fenced":"west"`, fmt.Sprint(`"generation":`, app.Status().Lineage.Generation)))
		restart := env.StopManager()
		thaw()
		Eventually(func() error { return app.Scale(env.West, 3, client.DryRunAll) }).Should(Succeed())
		Must(promote(app.Name))
		restart()
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("leaves alone a remembered workload that has left the scope", func() {
		app := env.NewApp(v1.KindDeployment).Add("batch", 1).Protect().AwaitRemembered(3)
		for _, c := range []client.Client{env.East, env.West} {
			Expect(c.Patch(ctx, app.Workload("batch", 0), merge(`{"metadata":{"labels":{"tier":"back"}}}`))).To(Succeed())
		}
		Expect(app.Edit(selecting("tier", "front"))).To(Succeed())
		Eventually(stored(app, env.West, "replicas.json")).Should(Say("tier=front", "batch"))
		Must(promote(app.Name))
		Expect(app.Get(env.West, "batch").Replicas).To(BeZero())
	})

	It("of all instances starts what it can, and names the rest", func() {
		// The copies of earlier specs' instances outlive them.
		Expect(env.West.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(v1.DefaultNamespace), client.HasLabels{v1.LabelInstance})).To(Succeed())
		whole, moved := env.Protected().AwaitRemembered(3), env.Protected().AwaitRemembered(3)
		partial := env.NewApp(v1.KindDeployment).Add("ledger", 1).Protect().AwaitRemembered(3)
		Expect(env.West.Delete(ctx, partial.Workload("ledger", 0))).To(Succeed())
		moved.Do(failover)
		env.StopManager()

		Expect(promote("--all", whole.Name)).Error().To(Mention("either one NAME or --all"))
		Expect(promote("--all")).Error().To(Mention("could not start Deployment "+partial.Name+"/ledger", moved.Name+" is left alone"))
		Expect([]string{whole.Counts(), partial.Counts()}).To(HaveEach("3/3"))
	})
})
