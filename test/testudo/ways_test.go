package testudo

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	. "driftguard.io/driftguard/test/harness"
)

// waysIn returns the commands of each way out that a refusal prints. A way begins at a line that is only a comment.
func waysIn(refusal error) (ways [][]string) {
	for _, line := range strings.Split(refusal.Error(), "\n")[1:] {
		if command, _, _ := strings.Cut(strings.TrimSpace(line), "  # "); strings.HasPrefix(command, "#") {
			ways = append(ways, nil)
		} else {
			Expect(ways).NotTo(BeEmpty(), "a command comes before any heading: %v", refusal)
			ways[len(ways)-1] = append(ways[len(ways)-1], command)
		}
	}
	return ways
}

func sends(t v1.OperationType) func(shop) error { return func(s shop) error { return s.try(t) } }

func wakesEast(s shop) error { return s.Scale(env.East, 1) }

// Each of outcomes is where one of the ways ends: Testudo's state, and the counts on east and west.
var _ = DescribeTable("Every way out ends in a steady instance", func(arrange func() shop, request func(shop) error, outcomes ...string) {
	for n, outcome := range outcomes {
		s := arrange()
		refusal := request(s)
		Expect(refusal).To(BeRefused())
		ways := waysIn(refusal)
		Expect(ways).To(HaveLen(len(outcomes)), "%v", refusal)
		By(strings.Join(ways[n], "\n"))

		synced := field(s.dataSync(), "status", "lastTrigger")
		keeps := strings.Contains(strings.Join(ways[n], "\n"), `"paused":true`)
		spared := func() {
			if field(s.dataSync(), "status", "lastTrigger") != synced {
				Expect(s.overwrote()).NotTo(Equal(strings.Fields(outcome)[2]))
			}
		}
		for _, command := range ways[n] {
			if strings.Contains(command, " wait ") {
				s.betweenPolls(false)
			}
			// Nobody answers a question in the middle of a pasted block.
			Must(env.Shell("exec </dev/null; " + strings.Replace(command, "--timeout=10m", "--timeout=1m", 1)))
			if strings.Contains(command, "describe disasterconfigs") {
				s.configIs("Ready")
			}
			if keeps {
				// The schedule may fire at any moment, and must never reach the side that is kept.
				_ = standIn.Schedule(ctx, s.Name)
				spared()
			}
		}
		if len(ways[n]) == 1 && strings.Contains(ways[n][0], " override ") {
			Expect(request(s)).To(Succeed())
		}
		s.betweenPolls(false)
		Eventually(func() string { return s.state() + " " + s.Counts() }).Should(Equal(outcome))
		Eventually(s.locked).Should(BeZero())
		if keeps {
			spared()
		}
	}
},
	Entry("RoleReversed", func() shop { return operated().scaled(0, 3).seen() }, sends("failover"),
		"Active on west 0/3", "Protected on east 3/0"),
	Entry("RoleReversed, before Testudo has seen it", func() shop { return operated().betweenPolls(true).scaled(0, 3) }, wakesEast,
		"Active on west 0/3", "Protected on east 3/0"),
	Entry("RoleReversed, after a failover", func() shop { return operated().do("failover").scaled(3, 0).seen() }, sends("undo"),
		"Protected on east 3/0", "Active on west 0/3"),
	Entry("RoleReversed, after a reprotect and before Testudo has seen it", func() shop { return operated().do("failover", "reprotect").betweenPolls(true).scaled(3, 0) }, sends("failover"),
		"Protected on east 3/0", "Protected on west 0/3"),
	Entry("RoleReversed, in Paused", func() shop { return operated().do("pause").scaled(0, 3) }, sends("resume"),
		"Active on west 0/3", "Paused on east 3/0"),
	Entry("RoleReversed, in ConfigError", func() shop { return operated().configIs("Error").scaled(0, 3) }, wakesEast,
		"Active on west 0/3", "Protected on east 3/0"),
	Entry("RoleReversed, after a sync has failed", func() shop { return operated().syncFails().scaled(0, 3) }, sends("cancel"),
		"Protected on east 3/0"),
	Entry("RoleReversed, after an operation has broken off", func() shop {
		s := operated().betweenPolls(true).scaled(0, 3)
		Expect(asTestudo.Status().Patch(ctx, s.instance.DeepCopy(), merge(`{"status":{"fsmState":"Failed","reason":"StepFailed"}}`))).To(Succeed())
		Expect(env.Plugin("explain", s.Name)).To(Say("RoleReversed", "To keep west"))
		return s
	}, sends("cancel"), "Active on west 0/3", "Protected on east 3/0"),
	Entry("RoleReversed, with a group's sync waiting", func() shop { return operated().scaled(0, 3).seen().syncWaits() }, sends("failover"),
		"Active on west 0/3", "Protected on east 3/0"),
	Entry("RoleReversed, with the primary lost", func() shop {
		s := operated().scaled(0, 3).seen()
		lose(env.East)
		return s
	}, sends("failover"), "Active on west 0/3"),
	Entry("BothStandby", func() shop { return operated().scaled(0, 0).seen() }, sends("failover"), "Protected on east 1/0"),
	Entry("BothStandby, before Testudo has seen it", func() shop { return operated().betweenPolls(true).scaled(0, 0) }, func(s shop) error { return s.Scale(env.West, 3) },
		"Protected on east 1/0"),
	Entry("a drift that has ended, before Testudo has seen that", func() shop {
		s := operated().scaled(0, 0).seen().betweenPolls(true)
		Expect(s.Scale(env.East, 3)).To(Succeed())
		return s
	}, sends("failover"), "Protected on east 3/0"),
	Entry("waking the old primary", func() shop { return operated().do("failover") }, wakesEast, "Active on west 1/3"),
	Entry("an undo the wrong way", func() shop { return operated().do("failover", "reprotect", "failover") }, sends("undo"), "Active on west 0/3"),
	Entry("a cancel the wrong way", func() shop { return operated().do("failover", "reprotect").syncFails() }, sends("cancel"), "Active on west 0/3"),
)

var _ = It("The ways out of a move that is running work", func() {
	s := newShop()
	run(s.operation("failover"), func() {
		ways := waysIn(s.Scale(env.West, 3))
		Expect(ways).To(HaveLen(2))
		Expect(env.Shell(ways[0][0])).To(Say("Running"))
		Must(env.Shell(ways[1][0]))
		Expect(s.Scale(env.West, 3)).To(Succeed())
		Expect(env.Hub.Get(ctx, client.ObjectKeyFromObject(s.instance), s.instance)).To(Succeed())
		s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West)()
	})
	Expect(s.Counts()).To(Equal("0/3"))
})

var _ = It("The way to keep the secondary says that it has two writers, and explain prints it too", func() {
	s := operated().scaled(0, 3).seen()
	Expect(s.try("failover")).To(Mention("two writers"))
	Expect(env.Plugin("explain", s.Name)).To(Say("two writers", `"skipFinalSync":true`, string(testudo.KindOperation)))
})
