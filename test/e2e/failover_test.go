package e2e

import (
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var (
	reprotect, undo, cancel = Op(v1.OperationReprotect), Op(v1.OperationUndo), Op(v1.OperationCancel)
	pause, resume, syncOnce = Op(v1.OperationPause), Op(v1.OperationResume), Op(v1.OperationSyncOnce)
)

// history returns a getter for each distinct value that a view of the instance takes from now on.
func history(app *App, view func(v1.DisasterInstanceStatus) string) func() []string {
	var mu sync.Mutex
	di := app.Instance()
	values := []string{view(di.Status)}
	Watch(env.Hub, &v1.DisasterInstanceList{}, func(e watch.Event) {
		mu.Lock()
		defer mu.Unlock()
		values = slices.Compact(append(values, view(e.Object.(*v1.DisasterInstance).Status)))
	}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: di.ResourceVersion}}, client.InNamespace(di.Namespace), client.MatchingFields{"metadata.name": di.Name})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(values)
	}
}

func neverReady(app *App, c *sandbox.Cluster) {
	Expect(c.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"annotations":{"`+sandbox.AnnotationUnready+`":"true"}}}`))).To(Succeed())
}

var _ = Describe("A failover", func() {
	It("goes there and back twice under the real controllers, never Failed and never with pods on both sides", func() {
		withControllers(env.East, env.West)
		app := env.NewApp(v1.KindDeployment)
		db := (&App{Env: env, Name: app.Name, Kind: v1.KindStatefulSet}).Add("db", 2)

		census := app.WatchPods()
		Eventually(census).Should(HavePrefix("5/0"))

		states := history(app.Protect(), func(s v1.DisasterInstanceStatus) string { return string(s.FSMState) })
		for _, want := range []string{"0/5", "5/0"} {
			app.Do(failover)
			Eventually(census).Should(Equal(want + " overlaps=0 terminating=true"))
			app.Do(reprotect)
		}
		Expect(app.Counts()).To(Equal("3/0"))
		Expect(db.Get(env.East, "db").Replicas).To(BeEquivalentTo(2))
		Expect(app.Status().Record).To(Equal(v1.Record{
			Standing: v1.Standing{FSMState: v1.StateProtected}, PrimaryCluster: "east", SecondaryCluster: "west", BaseCluster: "east",
		}))
		Eventually(states).Should(HaveExactElements(
			"Protected", "FailingOver", "Active", "FailingBack", "Protected", "FailingOver", "Active", "FailingBack", "Protected"))
	})

	It("shows its steps, uses the live counts inside its scope, and is taken back by undo", func() {
		app := env.NewApp(v1.KindDeployment).Add("idle", 0).Add("agent", 1)
		Expect(env.East.Patch(ctx, app.Workload("agent", 0), merge(`{"metadata":{"labels":{"driftguard.io/ignore":"true"}}}`))).To(Succeed())
		app.Protect()
		Expect(app.Scale(env.East, 7)).To(Succeed())

		op := app.Submit(failover)
		Expect(op.Completes().Steps).To(And(HaveLen(6), HaveEach(And(
			HaveField("State", v1.Completed), HaveField("Message", Not(BeEmpty())), HaveField("StartTime", Not(BeNil())), HaveField("CompletionTime", Not(BeNil()))))))
		Expect(app.Status().FSMState).To(Equal(v1.StateActive))
		Expect(app.Counts()).To(Equal("0/7"))
		Expect(app.Get(env.West, "idle").Replicas).To(BeZero())
		Expect(app.Get(env.East, "agent").Replicas).To(BeEquivalentTo(1))
		Eventually((&App{Env: env, Name: op.Name}).Events("ScaleUp")).Should(ConsistOf("west is scaled up"))
		Expect(env.Kubectl("", "-n", v1.DefaultNamespace, "get", "do", op.Name)).To(Say("STEP", "Completed"))

		app.Do(undo)
		Expect(app.Status().FSMState).To(Equal(v1.StateProtected))
		Expect(app.Counts()).To(Equal("7/0"))
	})

	It("runs once, of 20 sent at once", func() {
		app := env.Protected()
		together(20, func() {
			Expect(env.Hub.Create(ctx, app.NewOperation(failover))).To(Or(Succeed(), BeRefused()))
		})
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		var ran []v1.DisasterOperation
		Eventually(func(g Gomega) {
			ran = slices.DeleteFunc(operationsOf(app), func(op v1.DisasterOperation) bool {
				g.Expect(op.Status.Finished()).To(BeTrue())
				return len(op.Status.Steps) == 0
			})
		}).Should(Succeed())
		Expect(ran).To(ConsistOf(HaveField("Status.State", v1.Completed)))
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("refuses scaling, other operations and its own deletion while it runs, and has no rollback once it has raised", func() {
		app := env.Protected()
		neverReady(app, env.West)
		op := app.Submit(failover).Reaches(v1.StepWaitReady)
		Expect(app.Status()).To(And(HaveField("FSMState", v1.StateFailingOver), HaveField("AvailableOperations", ConsistOf(v1.OperationCancel))))
		Expect(app.Scale(env.East, 1)).To(BeRefused(op.Name, "kubectl driftguard cancel"))
		Expect(app.Scale(env.West, 0)).To(BeRefused(op.Name))
		Expect(app.Try(RepairTo("east"))).To(BeRefused(op.Name))
		Expect(env.Hub.Delete(ctx, op.Read())).To(BeRefused("cancel"))

		app.Do(cancel)
		Expect(op.Fails(v1.ReasonCancelled)).To(Say("Deployment " + app.Name + "/web"))
		Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).PrimaryCluster).To(BeEquivalentTo("west"))
	})

	It("changes nothing if a drift came just after it was admitted", func() {
		app := env.Protected(InMode(v1.ModeWarn))
		op := submitHeld(app, failover, v1.StepPreflight).Reaches(v1.StepPreflight)
		Expect(app.Scale(env.East, 0)).To(Succeed())
		// A pass that read the members before the drift must not be the one that gets through.
		restart := env.StopManager()
		release(op)
		restart()
		op.Fails(v1.ReasonRoleDriftDetected)
		Expect(app.Await(v1.StateFailed, v1.ReasonBothStandby).PrimaryCluster).To(BeEquivalentTo("east"))
		Expect(app.Counts()).To(Equal("0/0"))
	})

	It("fails before it zeroes anything if nothing would run on the target", func() {
		app := env.NewApp(v1.KindDeployment).Add("idle", 0).Protect()
		Expect(env.West.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		spec := failover
		spec.SkipPreflight = true
		Expect(app.Submit(spec).Fails(v1.ReasonNothingToRun)).To(Say("nothing would run on west"))
		Expect(app.Get(env.East, "web").Replicas).To(BeEquivalentTo(3))
		Expect(app.Status().FSMState).To(Equal(v1.StateProtected))
	})

	It("is rolled back while the secondary refuses to be raised, also across a kill", func() {
		app := env.Protected()
		freeze(app, env.West, "web")
		op := submitHeld(app, unchecked, v1.StepRollback)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("change freeze")))
		app.Submit(cancel)
		op.Reaches(v1.StepRollback)
		restart := env.StopManager()
		release(op)
		restart()
		op.Fails(v1.ReasonCancelled)
		Expect(app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched).PrimaryCluster).To(BeEquivalentTo("east"))
	})

	It("leaves two active sides, unfenced, when asked to", func() {
		app := env.Protected()
		app.Do(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipScaleDownSource: true})
		Expect(app.Await(v1.StateActive, v1.ReasonBothActiveObserved).FencedCluster).To(BeEmpty())
		Consistently(app.Counts).Should(Equal("3/3"))
		Expect(app.Try(reprotect)).To(BeRefused("is running", "repair"))
	})

	It("from a backup is a record, and does not run", func() {
		app := env.Protected()
		original := app.Submit(failover)
		original.Completes()
		app.Do(undo)
		restored := app.NewOperation(failover)
		restored.Annotations = original.Read().Annotations
		app.SubmitObject(restored).Fails(v1.ReasonRestored)
		Expect(app.Counts()).To(Equal("3/0"))
	})

	It("is pruned past 20, but not while the instance is locked", func() {
		app := env.Protected().Drift(v1.ReasonBothStandby)
		for range 23 {
			op := app.NewOperation(failover)
			op.Annotations = map[string]string{v1.AnnotationAcceptedUID: "of-a-backup"}
			app.SubmitObject(op).Ends()
		}
		count := func() int { return len(operationsOf(app)) }
		Consistently(count).Should(Equal(23))
		Expect(app.Scale(env.East, 3)).To(Succeed())
		Eventually(count).Should(Equal(20))
	})

	It("with the primary hung completes by force from the remembered counts, and fences it on its return", func() {
		plain, paused, locked := env.Protected(), env.Protected(), env.Protected()
		syncing := env.NewApp(v1.KindDeployment)
		syncing.Protect(syncing.WithSync())
		apps := []*App{plain, paused, syncing, locked}
		for _, app := range apps {
			Expect(app.Scale(env.East, 5)).To(Succeed())
			app.AwaitRemembered(5)
		}
		paused.Do(pause)
		locked.Drift(v1.ReasonBothStandby)
		sync := syncing.Submit(syncOnce)
		Eventually(syncing.RunningJobs).Should(HaveLen(1))

		restore := env.Lose(env.East)
		ops := []Operation{paused.Submit(Forced(failover)), syncing.Submit(Forced(failover)), locked.Submit(Forced(RepairTo("west")))}
		Expect(plain.Submit(failover).Fails(v1.ReasonMemberUnreadable)).To(Say("failover " + plain.Name + " --force"))
		for _, op := range append(ops, plain.Submit(Forced(failover))) {
			op.Completes()
		}
		sync.Fails(v1.ReasonCancelled)
		for _, app := range apps {
			Expect(app.Await(v1.StateActive, v1.ReasonCheckFailed).FencedCluster).To(BeEquivalentTo("east"))
			Expect(app.Get(env.West, "web").Replicas).To(BeEquivalentTo(5))
		}
		Expect(syncing.RunningJobs()).To(BeEmpty())
		Expect(syncing.Try(reprotect)).To(BeRefused("cannot be read"))

		restore()
		for _, app := range apps {
			Eventually(app.Counts).Should(Equal("0/5"))
			Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).FencedCluster).To(BeEmpty())
		}
		Eventually(plain.Events(v1.ReasonFenced)).Should(HaveLen(1))
		Expect(syncing.Scheduled()).To(BeEmpty())
		syncing.Do(reprotect)
		Expect(syncing.Scheduled()).To(ConsistOf("west"))
	})

	It("like undo and repair, ends the same after the manager is killed at any step, and swaps the roles once", func() {
		type run struct {
			app       *App
			op        Operation
			step      v1.StepName
			primaries func() []string
		}
		steps := []v1.StepName{"", v1.StepPreflight, v1.StepSuspendSync, v1.StepScaleDown, v1.StepWaitStopped, v1.StepFinalSync, v1.StepScaleUp, v1.StepSwapRoles, v1.StepWaitReady}
		runs := map[v1.OperationType][]run{}
		for _, spec := range []v1.DisasterOperationSpec{failover, undo, RepairTo("west")} {
			for _, step := range steps {
				if step == v1.StepFinalSync && spec != failover {
					continue
				}
				app := env.NewApp(v1.KindDeployment)
				app.Protect(app.WithSync()).AwaitRemembered(3)
				switch spec {
				case undo:
					app.Do(Forced(failover))
				case RepairTo("west"):
					app.Drift(v1.ReasonBothActiveObserved)
				}
				r := run{app: app, step: step, primaries: history(app, func(s v1.DisasterInstanceStatus) string { return string(s.PrimaryCluster) })}
				// The first run of each kind is the undisturbed one.
				if step == "" {
					r.op = app.Submit(spec)
				} else {
					r.op = submitHeld(app, spec, step)
				}
				if spec == failover && (step == "" || slices.Index(steps, step) >= slices.Index(steps, v1.StepFinalSync)) {
					app.EndJob(true)
				}
				runs[spec.OperationType] = append(runs[spec.OperationType], r)
			}
		}
		for _, r := range slices.Concat(runs["failover"], runs["undo"], runs["repair"]) {
			if r.step == "" {
				r.op.Completes()
			} else {
				r.op.Reaches(r.step)
			}
		}

		restart := env.StopManager()
		for _, r := range slices.Concat(runs["failover"], runs["undo"], runs["repair"]) {
			release(r.op)
		}
		restart()
		for _, r := range runs["failover"][1:slices.Index(steps, v1.StepFinalSync)] {
			r.app.EndJob(true)
		}
		for t, same := range runs {
			for _, r := range same {
				r.op.Completes()
				Expect(r.app.Status().Record).To(Equal(same[0].app.Status().Record), "%s killed at %s", t, r.step)
				Expect(r.app.Counts()).To(Equal(same[0].app.Counts()))
				Expect(r.app.RunningJobs()).To(BeEmpty())
				Eventually(r.primaries).Should(HaveLen(2))
			}
		}
	})
})

func operationsOf(app *App) []v1.DisasterOperation {
	var list v1.DisasterOperationList
	Expect(env.Hub.List(ctx, &list, client.InNamespace(v1.DefaultNamespace))).To(Succeed())
	return slices.DeleteFunc(list.Items, func(op v1.DisasterOperation) bool { return op.Spec.InstanceName != app.Name })
}
