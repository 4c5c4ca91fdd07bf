package faults

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// unknownWithin holds the manager to one of its documented deadlines. The quick specs have none.
func unknownWithin(deadline time.Duration, app *App) {
	GinkgoHelper()
	start := time.Now()
	Eventually(app.Condition(v1.ConditionRoleDrift), deadline).Should(HavePrefix("Unknown/CheckFailed"))
	AddReportEntry("Unknown after", time.Since(start).Round(100*time.Millisecond))
}

// recovers waits until a new drift is seen, locked and cleared again.
func recovers() {
	GinkgoHelper()
	Eventually(func() bool {
		restartExited()
		return Sum(ManagerMetrics(replicas[0]), "driftguard_leader")+Sum(ManagerMetrics(replicas[1]), "driftguard_leader") == 1
	}).Should(BeTrue())
	Expect(env.AwaitEnforcing(ctx, "east", "west")).To(Succeed())
	app := env.Protected().Drift(v1.ReasonBothStandby)
	Expect(app.Scale(env.East, 3)).To(Succeed())
	app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
}

func emptied() string {
	if byPolicy {
		return `{"spec":{"variables":null,"validations":[{"expression":"true"}]}}`
	}
	return `{"webhooks":[]}`
}

func cluster(name string) *sandbox.Cluster {
	return map[string]*sandbox.Cluster{"hub": env.Hub, "east": env.East, "west": env.West}[name]
}

var _ = Describe("The promises hold", func() {
	It("through a rolling restart, with no failed call", Label("quick"), func() {
		l := startLoad(true)
		for _, m := range replicas {
			m.Terminate()
			Expect(m.Run(ctx)).To(Succeed())
			l.awaitMore()
		}
		recovers()
		l.check()
		Expect(l.where(func(r record) bool { return r.Verdict == closed || r.Verdict == unanswered })).To(BeEmpty())
	})

	It("with a lock that follows each drift within about a second", func() {
		l, wake := startLoad(false), func(app *App) error { return app.Scale(env.West, 3, client.DryRunAll) }
		var lags []time.Duration
		for n := range 10 {
			// An API server loads policies on a beat of one second, so each drift falls at another point of it.
			time.Sleep(time.Duration(n) * 100 * time.Millisecond)
			Expect(l.fresh.Scale(env.East, 0)).To(Succeed())
			drifted := time.Now()
			Eventually(wake, 3*time.Second).WithArguments(l.fresh).Should(BeRefused("BothStandby"))
			lags = append(lags, time.Since(drifted).Round(10*time.Millisecond))
			Expect(l.fresh.Scale(env.East, 3)).To(Succeed())
			Eventually(wake).WithArguments(l.fresh).Should(Succeed())
			Eventually(func() error { return l.fresh.Scale(env.East, 0, client.DryRunAll) }).Should(Succeed())
		}
		AddReportEntry("longest time to a refusal", slices.Max(lags))
		l.check()
	})

	It("with the leader killed", func() {
		l := startLoad(false)
		leader().Kill()
		l.awaitMore()
		// The survivor refuses on a live read while nobody leads, and records the drift once it does.
		Expect(l.fresh.Scale(env.East, 0)).To(Succeed())
		if !byPolicy {
			Expect(l.fresh.Scale(env.West, 3)).To(BeRefused("BothStandby"))
		}
		l.fresh.Await(v1.StateFailed, v1.ReasonBothStandby)
		Eventually(func() error { return l.fresh.Scale(env.West, 3, client.DryRunAll) }).Should(BeRefused("BothStandby"))
		recovers()
		l.check()
	})

	for _, name := range []string{"east", "west", "hub"} {
		during := func(l *load) {
			if name == "hub" {
				// The leader gives up its lease and exits. The other replica goes on from its cache.
				Eventually(func() bool { return ready(replicas[0]) && ready(replicas[1]) }).Should(BeFalse())
				Expect(l.locked.Scale(env.East, 3, client.DryRunAll)).To(BeRefused("RoleReversed"))
				return
			}
			unknownWithin(15*time.Second, l.healthy)
			Expect(l.healthy.Ask(Op(v1.OperationFailover))).To(ConsistOf(Say(name + " cannot be read")))
			l.awaitMore()
		}
		It("with the API server of "+name+" hung", func() {
			l, server := startLoad(false), cluster(name).APIServer
			server.Hang()
			DeferCleanup(server.Resume)
			during(l)
			server.Resume()
			recovers()
			l.check(name)
		})
		It("with the API server of "+name+" killed and restarted", func() {
			l := startLoad(false)
			cluster(name).APIServer.Kill()
			during(l)
			Expect(cluster(name).StartAPIServer(ctx)).To(Succeed())
			recovers()
			l.check(name)
		})
	}

	It("with a replica that starts while a member is hung", func() {
		l := startLoad(false)
		restore := env.Lose(env.East)
		replicas[0].Terminate()
		Expect(replicas[0].Run(ctx)).To(Succeed(), "a dead member does not keep it unready")
		restore()
		recovers()
		l.check("east")
	})

	DescribeTable("with the link from the hub to a member", func(damage func(*link)) {
		l := startLoad(false)
		damage(toMember["east"])
		DeferCleanup(toMember["east"].mend)
		unknownWithin(15*time.Second, l.healthy)
		l.awaitMore()
		toMember["east"].mend()
		recovers()
		l.check()
	}, Entry("cut", (*link).sever), Entry("stalled", func(l *link) { l.stalled.Store(true) }))

	DescribeTable("with the link from the members to the hub", func(damage func(*link)) {
		l := startLoad(false)
		damage(fromMembers)
		DeferCleanup(fromMembers.mend)
		if byPolicy {
			recovers()
			l.check()
			Expect(l.where(func(r record) bool { return r.Verdict == closed })).To(BeEmpty())
			return
		}
		Eventually(l.healthy.Condition(v1.ConditionEnforcing)).Should(And(HavePrefix("False/NoRoute"), Not(MatchRegexp(`[0-9a-f]{32}`))))
		l.awaitMore()
		fromMembers.mend()
		recovers()
		l.check()
		Expect(l.where(func(r record) bool { return r.Verdict == closed })).NotTo(BeEmpty())
	}, Entry("cut", Label("quick"), (*link).sever), Entry("stalled", func(l *link) { l.stalled.Store(true) }))

	It("with every link delayed", func() {
		l := startLoad(true)
		for _, link := range []*link{toMember["east"], toMember["west"], fromMembers} {
			link.delay.Store(int64(15 * time.Millisecond))
			DeferCleanup(link.mend)
		}
		recovers()
		l.check()
	})

	It("with a watch stalled while probes pass", func() {
		l, proxy := startLoad(true), watchProxies["east"]
		proxy.stalled.Store(true)
		DeferCleanup(func() { proxy.stalled.Store(false) })
		unknownWithin(90*time.Second, l.healthy)
		Eventually(env.Member("east", v1.ConditionConnected)).Should(HavePrefix("False/WatchStalled"))
		Consistently(l.healthy.Condition(v1.ConditionRoleDrift), 5*time.Second).Should(HavePrefix("Unknown"), "a fresh list does not restore trust")
		proxy.stalled.Store(false)
		recovers()
		l.check()
	})

	It("with credentials rotated", Label("quick"), func() {
		l := startLoad(true)
		join(env.East)
		join(env.West)
		recovers()
		l.check()
	})

	It("with credentials revoked", func() {
		l := startLoad(false)
		Expect(env.East.Delete(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: "driftguard-member"}})).To(Succeed())
		Eventually(env.Member("east", v1.ConditionConnected)).Should(HavePrefix("False/Unauthorized"))
		l.awaitMore()
		join(env.East)
		recovers()
		l.check()
	})

	DescribeTable("but for a moment, with a member's configuration", func(damage ...string) {
		l, start, kind := startLoad(false), time.Now(), "validatingwebhookconfiguration"
		if byPolicy {
			kind = "validatingadmissionpolicy"
		}
		Must(env.Kubectl("", append(damage, "--context", "east", kind, "driftguard")...))
		Eventually(func() (string, error) {
			return env.Kubectl("", "--context", "east", "get", kind, "driftguard", "-o", "yaml")
		}).Should(Say(l.locked.Name))
		recovers()

		// Nothing is judged until the configuration is back. Those requests are counted apart.
		end := start.Add(3 * time.Second)
		l.mu.Lock()
		for n, r := range l.records {
			if r.Request == "raise east" && r.Verdict == admitted && r.Start.After(start) && r.Start.Before(end) {
				l.records[n].Class = "request against a lock, while the configuration was gone"
			}
		}
		l.mu.Unlock()
		Eventually(time.Now).Should(BeTemporally(">", end))
		l.check()
	}, Entry("deleted", "delete"), Entry("edited", "patch", "--type=merge", "-p", emptied()))

	It("with the hub restored without status", func() {
		l := startLoad(false)
		for _, m := range replicas {
			m.Kill()
		}
		for _, app := range []*App{l.healthy, l.locked} {
			app.Rewrite(func(s *v1.DisasterInstanceStatus) { *s = v1.DisasterInstanceStatus{} })
		}
		l.awaitMore()
		recovers()
		l.check()
	})
})
