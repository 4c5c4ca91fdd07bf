package testudo

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/internal/operator"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("Testudo's scheduled sync", func() {
	It("is refused over a drift that Testudo has yet to see, and under an override too", func() {
		s := operated().betweenPolls(true).scaled(0, 3)
		Expect(standIn.Schedule(ctx, s.Name)).To(BeRefused("triggering DataSync", "RoleReversed"))
		Must(env.Plugin("override", s.Name, "--reason", "by hand", "--yes"))
		Expect(standIn.Schedule(ctx, s.Name)).To(BeRefused("RoleReversed"))
		Expect(s.overwrote()).To(BeEmpty())

		By("but a person can ask for one under an override, and a failover runs its own")
		Expect(s.do("synconce").overwrote()).To(Equal("west"))
		s.do("failover")
	})

	It("runs with no drift", func() {
		s := operated()
		Expect(standIn.Schedule(ctx, s.Name)).To(Succeed())
		Eventually(s.overwrote).Should(Equal("west"))
	})
})

func drill(s shop, t v1.OperationType, config string) *unstructured.Unstructured {
	return object(testudo.KindOperation, "", "{instanceName: %s, operationType: %s, drillConfig: %s}", s.Name, t, strings.ReplaceAll(config, "NS", s.Name))
}

var _ = Describe("An operation", func() {
	It("that would stop or overwrite the only side that serves is refused", func() {
		s := operated().scaled(0, 3).seen()
		Expect(s.try("cancel")).To(BeRefused("would stop west, the only side that serves"))
		for _, t := range []v1.OperationType{"resume", "drill", "drill-cleanup"} {
			Expect(s.try(t)).To(BeRefused("RoleReversed"), string(t))
		}
		for _, op := range []*unstructured.Unstructured{drill(s, "drill", "{namespaceMapping: {NS: copy}}"), drill(s, "drill-cleanup", "{namespaceMapping: {NS: copy}}"), s.operation("pause")} {
			Expect(send(op)).To(BeEmpty())
			Expect(ends(op)).To(Equal("Completed"))
		}
		Expect(s.Counts()).To(Equal("0/3"))
	})

	It("cancel is admitted where it only starts the primary", func() {
		s := operated().do("failover", "undo").scaled(0, 0).seen().do("cancel")
		Expect(s.Counts()).To(Equal("3/0"))
	})

	It("of a drill is refused on the side that has become the primary, and may not delete a protected namespace", func() {
		s := operated().do("failover")
		Expect(send(drill(s, "drill-cleanup", "{targetCluster: west}"))).Error().To(BeRefused("stop west, which is the primary"))
		Expect(send(drill(s, "drill", "{targetCluster: west}"))).Error().To(BeRefused("restore a backup over"))
		Expect(send(drill(s, "drill-cleanup", "{namespaceMapping: {other: NS}}"))).Error().To(BeRefused("would delete " + s.Name + " on east"))
		Expect(s.Counts()).To(Equal("0/3"))
	})

	It("of a drill may not take another instance's namespace for its copy", func() {
		s, other := operated(), operated()
		for _, t := range []v1.OperationType{"drill", "drill-cleanup"} {
			Expect(send(drill(s, t, "{namespaceMapping: {NS: "+other.Name+"}}"))).Error().To(BeRefused("take " + other.Name + " on west for a copy"))
		}
	})

	It("that syncs over a running secondary is warned of", func() {
		s := operated().do("pause")
		Expect(s.Scale(env.West, 1)).To(Succeed())
		Expect(send(s.operation("resume"))).To(ConsistOf(Say("west", "is running, and sync overwrites it")))
	})

	It("is refused where the config would turn it the wrong way", func() {
		s := operated().do("failover", "reprotect").syncFails()
		Expect(s.try("cancel")).To(BeRefused("would stop west, the target of its config"))
		s.do("synconce")
		Eventually(s.state).Should(Equal("Active on west"))

		s.do("reprotect", "failover")
		Expect(s.state()).To(Equal("Active on east"))
		Expect(s.try("undo")).To(BeRefused("record east, the source of its config, as the primary"))
		Expect(s.Counts()).To(Equal("3/0"))
	})

	It("undo keeps others' hands off, though Testudo says Active all the while", func() {
		s := newShop()
		run(s.operation("failover"), s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West))
		run(s.operation("undo"), func() {
			s.scale(env.West, 0)
			Expect(s.Scale(env.West, 3)).To(BeRefused("is running the undo"))
			s.scale(env.East, 3)
			s.become(v1.StateActive, "east", "west")
		})
		Expect(s.Scale(env.East, 4)).To(Succeed())
		Expect(s.Scale(env.West, 1)).To(BeRefused("the secondary"))
		Expect(s.Events(v1.ReasonRoleDriftDetected)()).To(BeEmpty())
	})
})

var _ = Describe("The console", func() {
	It("is judged like a person, on the hub and in a member", func() {
		s := newShop()
		data := create(object("DataSync", s.Name, "{instance: %s}", s.Name))
		run(s.operation("failover"), func() {
			Expect(s.Scale(Must(env.West.As(operator.Console)), 3, client.DryRunAll)).To(BeRefused("is running the failover"))
			Expect(s.Scale(Must(env.West.As(operator.User)), 3, client.DryRunAll)).To(Succeed())
		})
		Expect(s.Scale(env.East, 0)).To(Succeed())
		Expect(update(Must(env.Hub.As(operator.Console)), data, `{"spec":{"trigger":{"manual":"2026-01-01T00:00:00Z"}}}`)).To(BeRefused("BothStandby"))

		Eventually(s.locked).Should(Equal(1.0))
		child := s.operation("failover")
		child.SetLabels(map[string]string{"testudo.softcdata.com/owner-operation": "none"})
		Expect(send(child)).Error().To(BeRefused("BothStandby"))
	})
})

var _ = DescribeTable("The guard stands", func(spoil func(shop) shop) {
	s := spoil(operated())
	Expect(s.ScaleNamed(env.East, "web", 0)).To(ConsistOf(Say("last running workload")))
	Expect(s.Scale(env.West, 3)).To(BeRefused("BothStandby"))
	Expect(standIn.Schedule(ctx, s.Name)).To(BeRefused("BothStandby"))
	Eventually(s.locked).Should(Equal(1.0))

	failedOver := spoil(operated().do("failover"))
	Expect(failedOver.Scale(env.East, 3)).To(BeRefused("has failed over"))
},
	Entry("in ConfigError", func(s shop) shop { return s.configIs("NotReady") }),
	Entry("after a sync has failed", shop.syncFails),
)

var _ = Describe("A group that continues past failures", func() {
	moves := func(drifted shop) {
		GinkgoHelper()
		first, last, counts := operated(), operated(), drifted.Counts()
		Expect(send(groupOf("Stop", "failover", first, drifted, last))).Error().To(BeRefused(drifted.Name))

		op := groupOf("Continue", "failover", first, drifted, last)
		Expect(send(op)).To(ConsistOf(Say(drifted.Name+" is left behind", "RoleReversed")))
		Eventually(first.state).Should(Equal("Active on west"))
		Consistently(drifted.state).Should(BeElementOf("Protected on east", "Failed on east"))
		drifted.betweenPolls(false)
		Expect(ends(op)).To(Equal("Completed"))
		Expect(ends(object(testudo.KindOperation, op.GetName()+"-"+drifted.Name, "{}"))).To(HavePrefix("Failed InvalidState"))
		Expect(drifted.state()).To(Equal("Failed on east"))
		Expect([]string{first.Counts(), drifted.Counts(), last.Counts()}).To(HaveExactElements("0/3", counts, "0/3"))
		Expect(drifted.overwrote()).To(BeEmpty())
		Expect(drifted.Scale(env.East, 1)).To(BeRefused("RoleReversed"))
	}

	It("goes on without an instance that Testudo knows to have drifted", func() {
		moves(operated().scaled(0, 3).seen())
	})

	It("goes on without one that only driftguard knows of, once Testudo has seen the drift too", func() {
		moves(operated().betweenPolls(true).scaled(0, 3))
	})

	It("has its sync of a drifted instance wait, under an override too", func() {
		s := operated().scaled(0, 3).seen().syncWaits()
		Must(env.Plugin("override", s.Name, "--reason", "by hand", "--yes"))
		Consistently(s.overwrote).Should(BeEmpty())
	})

	It("is still refused a drill, which no later refusal could stop", func() {
		Expect(send(groupOf("Continue", "drill", operated().scaled(0, 3)))).Error().To(BeRefused("RoleReversed"))
	})
})

var _ = It("Two instances in one namespace do not refuse Testudo's writes for each other", func() {
	app := env.NewApp(v1.KindDeployment).Add("other", 2)
	for _, c := range []*sandbox.Cluster{env.East, env.West} {
		Expect(c.Patch(ctx, app.Workload("other", 0), merge(`{"metadata":{"labels":{"tier":"back"}}}`))).To(Succeed())
	}
	s := operate(app, app.Name, "{matchLabels: {tier: front}}").guarded()
	back := operate(app, app.Name+"-back", "{matchLabels: {tier: back}}")
	Eventually(func() ([]string, error) { return app.ScaleNamed(env.East, "other", 0, client.DryRunAll) }).Should(HaveLen(1))

	op := s.operation("failover")
	warnings := Must(send(op))
	Expect(ends(op)).To(Equal("Completed"))
	Expect(app.Get(env.West, "other").Replicas).To(BeEquivalentTo(2))
	Expect(warnings).To(ConsistOf(Say("also stops and starts the workloads of " + app.Name + "-back")))
	Expect(app.ScaleNamed(env.East, "other", 1)).Error().To(BeRefused("RoleReversed"), "a person is still refused")

	Expect(env.Plugin("explain", back.instance.GetName())).To(Say("outside the selector move too"))
	By("a cleanup for one is kept from the side on which the other serves")
	Eventually(func() error {
		return Must(env.Hub.As(operator.Console)).Create(ctx, drill(s, "drill-cleanup", "{targetCluster: east}"), client.DryRunAll)
	}).Should(BeRefused("where", app.Name+"-back may be serving"))
})
