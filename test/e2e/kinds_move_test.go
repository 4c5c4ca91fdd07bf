package e2e

import (
	"fmt"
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

var _ = Describe("A whole application", func() {
	It("fails over and back twice under the real controllers, and never has pods on both sides", func() {
		withPostgres()
		withControllers(env.East, env.West)
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Twins(daemonSet, "agent").Twins(postgres, "pg")
		(&App{Env: env, Name: app.Name, Kind: v1.KindStatefulSet}).Add("cache", 1)
		census, due := app.WatchPods(), time.Now().UTC().Add(-time.Hour)
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			operate(app, c)
			// Both sides have yet to make the run that was due an hour ago.
			report := app.Read(c, cronJob, "report")
			Expect(c.Patch(ctx, report, merge(fmt.Sprintf(`{"spec":{"timeZone":"Etc/UTC","schedule":"%d %d * * *"}}`, due.Minute(), due.Hour())))).To(Succeed())
			Expect(c.Status().Patch(ctx, report, merge(fmt.Sprintf(`{"status":{"lastScheduleTime":%q}}`, due.AddDate(0, 0, -1).Format(time.RFC3339))))).To(Succeed())
		}
		Eventually(census).Should(HavePrefix("7/0"))
		app.Protect(Covering("deployment", "statefulset", "cronjob", "daemonset", "postgres"))
		Expect(app.Status().Workloads).To(HaveLen(5), "the operator's StatefulSet is left to it")
		states := history(app, func(s v1.DisasterInstanceStatus) string { return string(s.FSMState) })

		By("waiting for a scheduled Job to end")
		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("waiting for 1 Job(s) on east")))
		Eventually(census).Should(HavePrefix("1/0"))
		var pods corev1.PodList
		Expect(env.East.List(ctx, &pods, client.InNamespace(app.Name))).To(Succeed())
		Expect(env.East.Status().Patch(ctx, &pods.Items[0], merge(`{"status":{"phase":"Succeeded"}}`))).To(Succeed())
		Expect(op.Completes().Message).To(Equal("west is the primary"))
		Expect(suspended(app, "report")()).To(Equal("true/false"))
		Consistently(jobsOf(app, env.West)).Should(BeEmpty(), "east has made that run")
		Eventually(census).Should(HavePrefix("0/6 overlaps=0"))
		app.Do(reprotect)

		By("following the advice to give up a Job that was started by hand")
		Must(app.In(env.West, "", "create", "job", "by-hand", "--from=cronjob/report"))
		op = app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("waiting for 1 Job(s) on west")))
		env.Follow(op.Read().Status.Message)
		op.Completes()
		app.Do(reprotect)

		for _, want := range []string{"0/6", "6/0"} {
			app.Do(failover)
			Eventually(census).Should(Equal(want + " overlaps=0 terminating=true"))
			app.Do(reprotect)
		}
		Expect(states()).NotTo(ContainElement("Failed"))
		Expect(jobsOf(app, env.East)()).To(HaveLen(1))
		Expect(app.Field(daemonSet, "agent", "spec", "template", "spec", "nodeSelector")()).To(Equal("<nil>/map[driftguard.io/stopped:true]"))
		Eventually(app.Condition(v1.ConditionAligned)).Should(HavePrefix("True"))
	})

	It("has each value of the primary restored on the target, once every kind says that it has stopped", func() {
		withPostgres()
		serve(machine, "", env.East, env.West)
		serve(cnpgCluster, "", env.East, env.West)
		older := custom("kubevirt.io/v1", "VirtualMachine", "spec: {running: VALUE}", "true", "false")
		app := env.NewApp(v1.KindDeployment).Twins(machine, "vm").Twins(older, "older").Twins(cnpgCluster, "db")
		app.Put(env.East, postgres, "pg", "null").Put(env.West, postgres, "pg", "true").Protect(Covering("deployment", "virtualmachine", "cnpg-cluster", "postgres"))
		report := func(c *sandbox.Cluster, m Manifest, name, status string) {
			Expect(c.Patch(ctx, app.Read(c, m, name), merge(`{"status":`+status+`}`))).To(Succeed())
		}
		report(env.East, machine, "vm", `{"created":true}`)

		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("3 workload(s) on east to stop", "/db", "/vm", "/pg (", "no such key: status")))
		Expect(app.Counts()).To(Equal("0/0"))
		report(env.East, machine, "vm", `{"created":false}`)
		report(env.East, postgres, "pg", `{"phase":"Hibernated"}`)
		report(env.East, cnpgCluster, "db", `{"conditions":[{"type":"cnpg.io/hibernation","status":"True"}]}`)

		Eventually(op.Read).Should(HaveField("Status.Message", Say("4 workload(s) on west to be ready")))
		report(env.West, machine, "vm", `{"ready":true}`)
		report(env.West, machine, "older", `{"ready":true}`)
		report(env.West, postgres, "pg", `{"phase":"Running"}`)
		report(env.West, cnpgCluster, "db", `{"readyInstances":1}`)
		op.Completes()
		Expect(app.Field(machine, "vm", "spec")()).To(Equal("map[runStrategy:Halted]/map[runStrategy:RerunOnFailure]"))
		Expect(app.Field(machine, "older", "spec")()).To(Equal("map[runStrategy:Halted]/map[runStrategy:Always]"))
		Expect(app.Field(postgres, "pg", "spec")()).To(Equal("map[hibernate:true]/map[]"))
		Expect(app.Field(cnpgCluster, "db", "metadata", "annotations")()).To(Equal("map[cnpg.io/hibernation:on]/<nil>"))
	})

	It("has a count written through /scale, unless that sets another field", func() {
		sharded := custom("example.com/v1", "Monitor", "spec: {size: VALUE, shards: 4}", "2", "0")
		serve(queue, ".spec.size", env.East, env.West)
		serve(sharded, ".spec.shards", env.East, env.West)
		describe("queue", "group: example.com, version: v1, kind: Queue, field: [spec, size]")
		describe("monitor", "group: example.com, version: v1, kind: Monitor, field: [spec, size]")
		app := env.NewApp(v1.KindDeployment).Twins(queue, "jobs").Twins(sharded, "main").Protect(Covering("deployment", "queue", "monitor"))
		app.Do(failover)
		Expect(app.Field(queue, "jobs", "spec", "size")()).To(Equal("0/2"))
		Expect(app.Read(env.West, queue, "jobs").GetManagedFields()).To(ContainElement(And(HaveField("Manager", v1.FieldManager), HaveField("Subresource", "scale"))))
		Expect(app.Field(sharded, "main", "spec")()).To(Equal("map[shards:4 size:0]/map[shards:4 size:2]"))
	})

	It("is fenced after a forced move, and has its triggers started last", func() {
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Twins(daemonSet, "agent")
		app.Put(env.East, cronJob, "held", "true").Put(env.West, cronJob, "held", "true")
		app.Protect(Covering("deployment", "cronjob", "daemonset")).AwaitRemembered(3)
		neverReady(app, env.West)
		mend := env.Cut(env.East)
		op := app.Submit(Forced(failover)).Reaches(v1.StepWaitReady)
		Consistently(suspended(app, "report")).Should(Equal("false/true"))
		Expect(env.West.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"annotations":null}}`))).To(Succeed())
		op.Completes()

		mend()
		Eventually(app.Status).Should(HaveField("FencedCluster", BeEmpty()))
		Expect(suspended(app, "report")()).To(Equal("true/false"))
		Expect(suspended(app, "held")()).To(Equal("true/true"))
		Expect(app.Field(daemonSet, "agent", "spec", "template", "spec", "nodeSelector")()).To(Equal("map[driftguard.io/stopped:true]/<nil>"))
	})

	It("is promoted without the hub, but for a trigger that the user has suspended", func() {
		serve(queue, ".spec.size", env.East, env.West)
		describe("queue", "group: example.com, version: v1, kind: Queue, field: [spec, size]")
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Twins(cronJob, "held").Twins(queue, "jobs")
		app.Protect(Covering("deployment", "cronjob", "queue"))
		Eventually(stored(app, env.West, "replicas.json")).Should(Say(`"held"`, `"jobs"`))
		Expect(env.East.Patch(ctx, app.Read(env.East, cronJob, "held"), merge(`{"spec":{"suspend":true}}`))).To(Succeed())
		Eventually(stored(app, env.West, "replicas.json")).ShouldNot(Say(`"held"`))

		restart := env.StopManager()
		Must(env.Plugin("promote", app.Name, "--context", "west", "--yes"))
		for _, name := range []string{"report", "held"} {
			Expect(app.Read(env.West, cronJob, name).Object).To(HaveKeyWithValue("status", HaveKey("lastScheduleTime")))
		}
		restart()
		app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
		Eventually(suspended(app, "report")).Should(Equal("true/false"))
		Expect(suspended(app, "held")()).To(Equal("true/true"))
		Expect(app.Field(queue, "jobs", "spec", "size")()).To(Equal("0/2"))
	})
})

var _ = Describe("A trigger", func() {
	wake := func(app *App) {
		GinkgoHelper()
		var warnings []string
		Expect(env.West.Patch(sandbox.WithWarnings(ctx, &warnings), app.Read(env.West, cronJob, "report"), merge(`{"spec":{"suspend":false}}`))).To(Succeed())
		Expect(warnings).To(ConsistOf(Say("on west, the secondary")))
	}

	It("does not hide that nothing else runs", func() {
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Protect(withCronJobs).AwaitRemembered(3).Drift(v1.ReasonBothStandby)
		app.Do(RepairTo("west"))
		Expect(suspended(app, "report")()).To(Equal("true/false"))
	})

	It("that is live on the secondary is named by Aligned, locks nothing, and is stopped by explain's command", func() {
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Protect(withCronJobs)
		aligned := func() float64 {
			return Sum(ManagerMetrics(env.Manager), "driftguard_instance_aligned", "dr_instance="+app.Name)
		}
		Eventually(aligned).Should(BeEquivalentTo(1))
		wake(app)
		Eventually(app.Condition(v1.ConditionAligned)).Should(Equal("False/SecondaryRuns: live triggers on west: CronJob " + app.Name + "/report"))
		Eventually(aligned).Should(BeZero())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		Expect(app.Try(failover)).To(Succeed())
		Expect(env.Plugin("status", app.Name)).To(Say("not aligned"))

		env.Follow(Must(explain(app)()))
		Eventually(app.Condition(v1.ConditionAligned)).Should(HavePrefix("True"))
	})

	It("that is making Jobs on the secondary fails a final sync before anything stops", func() {
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report")
		app.Protect(app.WithSync(), withCronJobs)
		wake(app)
		Must(app.In(env.West, "", "create", "job", "by-hand", "--from=cronjob/report"))
		env.Follow(app.Submit(failover).Fails(v1.ReasonSecondaryNotStopped))
		Expect(app.Counts()).To(Equal("3/0"))

		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("still has Job "+app.Name+"/by-hand")))
		Expect(env.West.Delete(ctx, &jobsOf(app, env.West)()[0], client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		app.EndJob(true)
		op.Completes()
	})

	It("that the user suspends for a move repeats no run when it is resumed on the other side", func() {
		withControllers(env.West)
		app, due := env.NewApp(v1.KindDeployment), time.Now().UTC().Add(-time.Hour)
		app.Put(env.East, cronJob, "report", "true").Put(env.West, cronJob, "report", "true").Put(env.West, cronJob, "control", "true")
		miss := func(name string) {
			job := app.Read(env.West, cronJob, name)
			Expect(env.West.Patch(ctx, job, merge(fmt.Sprintf(`{"spec":{"timeZone":"Etc/UTC","schedule":"%d %d * * *"}}`, due.Minute(), due.Hour())))).To(Succeed())
			Expect(env.West.Status().Patch(ctx, job, merge(fmt.Sprintf(`{"status":{"lastScheduleTime":%q}}`, due.AddDate(0, 0, -1).Format(time.RFC3339))))).To(Succeed())
		}
		miss("report")
		app.Protect(withCronJobs).Do(failover)
		miss("control")
		for _, name := range []string{"report", "control"} {
			Expect(env.West.Patch(ctx, app.Read(env.West, cronJob, name), merge(`{"spec":{"suspend":false}}`))).To(Succeed())
		}
		Eventually(jobsOf(app, env.West)).ShouldNot(BeEmpty())
		Consistently(jobsOf(app, env.West)).Should(ConsistOf(HaveField("Name", HavePrefix("control"))))
	})

	It("that leaves the scope after a failover gets a warning, and is named by the repair that stops it later", func() {
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Protect(withCronJobs)
		app.Do(failover)
		var warnings []string
		Expect(env.Hub.Patch(sandbox.WithWarnings(ctx, &warnings), app.Instance(), merge(`{"spec":{"kinds":["deployment"]}}`))).To(Succeed())
		Expect(warnings).To(ContainElement(Say("is forgotten")))
		Eventually(app.Status).Should(HaveField("Workloads", HaveLen(1)))
		Expect(app.Do(Op(v1.OperationUndo)).Message).To(Say("still running on west: CronJob"))

		Expect(app.Edit(withCronJobs)).To(Succeed())
		Expect(app.Scale(env.West, 1)).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonBothActiveObserved)
		Expect(app.Do(RepairTo("east")).Message).To(Say("left stopped", "CronJob "+app.Name+"/report"))
	})

	It("is started again by a rollback", func() {
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report")
		op := app.Protect(app.WithSync(), withCronJobs).Submit(failover).Reaches(v1.StepFinalSync)
		Expect(suspended(app, "report")()).To(Equal("true/true"))
		app.EndJob(false)
		op.Fails(v1.ReasonSyncFailed)
		Expect(suspended(app, "report")()).To(Equal("false/true"))
	})
})
