package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// A scene is one state of an instance.
type scene struct {
	// arrange brings it about.
	arrange func() *App
	// serves is the only side that has a ready pod, if there is one such.
	serves string
}

func fresh() *App { return env.Protected().AwaitRemembered(3) }

func onWest() *App {
	app := fresh()
	app.Do(failover)
	return app
}

// losing cuts a member off, and waits until the instance shows it.
func losing(app *App, c *sandbox.Cluster) *App {
	env.Cut(c)
	Eventually(app.Condition(v1.ConditionRoleDrift)).Should(Say(c.Name + " cannot be read"))
	return app
}

func brokenUndo() *App {
	app := onWest()
	thaw := freeze(app, env.West, "web")
	op := app.Submit(undo).Reaches(v1.StepScaleDown)
	app.Do(cancel)
	op.Fails(v1.ReasonCancelled)
	thaw()
	return app
}

var scenes = map[string]scene{
	"Protected": {fresh, "east"},
	"Strict":    {func() *App { return env.Protected(InMode(v1.ModeStrict)).AwaitRemembered(3) }, "east"},
	"Paused": {func() *App {
		app := fresh()
		app.Do(pause)
		return app
	}, "east"},
	"held": {func() *App {
		app, _ := synced()
		Expect(app.Drift(v1.ReasonBothActiveObserved).Scale(env.West, 0)).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		return app
	}, "east"},
	"PrimaryReplaced": {func() *App {
		app, _ := synced()
		Expect(env.East.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		Eventually(app.Condition(v1.ConditionSyncHeld)).Should(HavePrefix("True/PrimaryReplaced"))
		Expect(env.East.Create(ctx, app.Workload("web", 3))).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		return app
	}, "east"},
	"Active":       {onWest, "west"},
	"BothStandby":  {func() *App { return fresh().Drift(v1.ReasonBothStandby) }, ""},
	"RoleReversed": {func() *App { return fresh().Drift(v1.ReasonRoleReversed) }, "west"},
	"BothActiveObserved": {func() *App {
		app := fresh()
		Eventually(app.Condition(v1.ConditionServing)).Should(HavePrefix("True"))
		return app.Drift(v1.ReasonBothActiveObserved)
	}, ""},
	"BothActiveObserved, with no ready pod on the primary": {func() *App {
		app := fresh()
		neverReady(app, env.East)
		app.Drift(v1.ReasonBothActiveObserved)
		// Readiness reaches the status a moment after the counts.
		Eventually(func() string { return waysOut(app)[0].Command }).Should(HaveSuffix("--to west"))
		return app
	}, "west"},
	"OperationFailed": {brokenUndo, "west"},
	"FailingOver": {func() *App {
		app := fresh()
		plantPod(app, env.East)
		app.Submit(failover).Reaches(v1.StepWaitStopped)
		return app
	}, ""},
	"FailingBack": {func() *App {
		app := onWest()
		freeze(app, env.West, "web")
		app.Submit(undo).Reaches(v1.StepScaleDown)
		return app
	}, "west"},
	"Pending, with no standby": {func() *App {
		app := env.NewApp(v1.KindDeployment)
		Expect(env.West.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		app.Create().Await(v1.StatePending, v1.ReasonNoWorkloadObserved)
		return app
	}, "east"},
	"Protected, with the primary lost":      {func() *App { return losing(fresh(), env.East) }, ""},
	"Protected, with the secondary lost":    {func() *App { return losing(fresh(), env.West) }, "east"},
	"Active, with the old primary lost":     {func() *App { return losing(onWest(), env.East) }, "west"},
	"Active, with the new primary lost":     {func() *App { return losing(onWest(), env.West) }, ""},
	"BothStandby, with the primary lost":    {func() *App { return losing(fresh().Drift(v1.ReasonBothStandby), env.East) }, ""},
	"RoleReversed, with the primary lost":   {func() *App { return losing(fresh().Drift(v1.ReasonRoleReversed), env.East) }, "west"},
	"OperationFailed, with the target lost": {func() *App { return losing(brokenUndo(), env.East) }, "west"},
}

// firstCommands returns the first command of explain, and of the refusal of each request that does not itself ask to stop a side.
func firstCommands(app *App, serves string) []string {
	first := sets.New[string]()
	for _, way := range waysOut(app) {
		if way.Command != "" {
			first.Insert(way.Command)
			break
		}
	}
	refusals := []error{app.Try(Op(v1.OperationSyncOnce)), app.Try(pause), app.Try(resume), app.Try(reprotect), app.Try(cancel)}
	for _, c := range []*sandbox.Cluster{env.East, env.West} {
		refusals = append(refusals, app.Scale(c, 5, client.DryRunAll), c.Create(ctx, app.Workload("new", 1), client.DryRunAll))
		if c.Name == serves {
			refusals = append(refusals, app.Try(RepairTo(v1.ClusterName(c.Name))))
		}
	}
	if serves == "" {
		refusals = append(refusals, app.Try(failover), app.Try(undo))
	}
	for _, err := range refusals {
		if err != nil && strings.Contains(err.Error(), "is refused") {
			Expect(Commands(err.Error())).NotTo(BeEmpty(), "%v", err)
			command := Commands(err.Error())[0]
			if strings.Contains(err.Error(), "Scale it up on east") {
				command = "kubectl --context east -n " + app.Name + " scale deployment web --replicas=3"
			}
			first.Insert(command)
		}
	}
	return sets.List(first)
}

func onlyLooks(command string) bool {
	return strings.Contains(command, " explain ") || strings.Contains(command, " describe ") || strings.HasSuffix(command, "--dry-run")
}

var _ = Describe("The first way out", func() {
	for name, s := range scenes {
		It("works, ends steady and spares the side that serves, in "+name, func() {
			for nth, of := 0, 1; nth < of; nth++ {
				of = followFirstWay(s, nth)
			}
		})
	}
})

// followFirstWay sets the scene, and takes one of the first ways that change something. It returns how many of those there are.
func followFirstWay(s scene, nth int) (choices int) {
	app, clusters := s.arrange(), map[string]*sandbox.Cluster{"east": env.East, "west": env.West}
	serving := clusters[s.serves]
	var generation int64
	if serving != nil {
		Eventually(func() int32 { return app.Get(serving, "web").Ready }).ShouldNot(BeZero())
		generation = app.Get(serving, "web").Generation
	}

	for round := 0; round == 0 || !rules.Of(app.Instance()).Steady(); round++ {
		Expect(round).To(BeNumerically("<", 3), "the advice leads nowhere")
		var acts []string
		for _, command := range firstCommands(app, s.serves) {
			if onlyLooks(command) {
				Must(env.Shell(command))
			} else {
				acts = append(acts, command)
			}
		}
		choices = max(choices, len(acts))
		if len(acts) > 0 {
			before := app.Instance()
			Must(env.Shell(acts[min(nth, len(acts)-1)]))
			if !rules.Of(before).Steady() {
				Eventually(app.Status).ShouldNot(HaveField("FSMState", before.Status.FSMState))
			}
		} else if ways := waysOut(app); len(ways) > 0 && strings.HasPrefix(ways[0].Purpose, "build the standby") {
			Expect(env.West.Create(ctx, app.Workload("web", 0))).To(Succeed())
			app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		}
	}

	primary := clusters[string(app.Status().PrimaryCluster)]
	Expect(app.Get(primary, "web").Replicas).To(BeEquivalentTo(3))
	Expect(env.Member(primary.Name, v1.ConditionConnected)()).To(HavePrefix("True"))
	if serving != nil {
		Expect(app.Get(serving, "web").Generation).To(Equal(generation), "the side that serves was scaled")
	}
	return choices
}
