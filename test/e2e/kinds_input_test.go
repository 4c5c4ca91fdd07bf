package e2e

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("A WorkloadKind", func() {
	const base = "group: example.com, version: v1, kind: Postgres, "
	apply := func(name, spec string) error {
		_, err := env.Kubectl(workloadKind(name, spec), "apply", "-f-")
		return err
	}

	It("is refused if it cannot work, and every sample is admitted", func() {
		Expect(apply("bad", base+"field: [spec, size], ready: 'self.status.phase =='")).To(Mention("spec.ready", "Syntax error"))
		Expect(apply("bad", base+"field: [spec, size], stopped: 'self.a.all(a, self.b.all(b, self.c.all(c, a + b > c)))'")).To(Mention("spec.stopped", "cost"))
		Expect(apply("bad", base+"field: [spec, size], stopValue: {a: 1}")).To(Mention("a string, a number or a boolean"))
		Expect(apply("cronjob", base+"field: [spec, size]")).To(Mention("a built-in kind has that name"))
		Expect(apply("bad", base+"field: [spec], stopValue: stopped")).To(Mention("the whole spec"))
		Expect(apply("bad", base+"field: [metadata, labels, driftguard.io/ignore], stopValue: 'true'")).To(Mention("stops nothing"))
		samples := Must(env.Kubectl("", "create", "--dry-run=server", "-f", filepath.Join(Root(), "config/samples/kinds")))
		Expect(strings.Count(samples, "created")).To(BeNumerically(">=", 5))
	})

	It("must exist to be listed, and then keeps its field until it is no longer listed", func() {
		app := env.Protected()
		Expect(app.Edit(Covering("deployment", "postgres"))).To(BeRefused(`"postgres" is neither a WorkloadKind nor one of`))
		Expect(app.Edit(Covering("cronjob"))).To(BeRefused("only triggers"))
		withPostgres()
		Expect(app.Edit(Covering("Deployment", "Postgres"))).To(Succeed())

		Expect(env.Kubectl("", "delete", "workloadkind", "postgres")).Error().To(Mention("is in use", app.Name))
		Expect(apply("postgres", base+"field: [spec, paused], stopValue: true")).To(Mention("is in use", app.Name))
		Expect(apply("postgres", base+"field: [spec, hibernate], stopValue: true, ready: 'true'")).To(Succeed())
		Expect(app.Edit(Covering())).To(Succeed())
		Must(env.Kubectl("", "delete", "workloadkind", "postgres"))
	})

	It("whose field is misspelt fails Preflight before anything stops, and the advice mends it", func() {
		cache := custom("example.com/v1", "Cache", "spec: {paused: VALUE}", "false", "true")
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			serve(cache, "", c)
			Must(env.Kubectl("", "--context", c.Name, "patch", "crd", "caches.example.com", "--type=json", "-p",
				`[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema","value":{"type":"object","properties":{"spec":{"type":"object","properties":{"paused":{"type":"boolean"}}}}}}]`))
		}
		app := env.NewApp(v1.KindDeployment).Put(env.East, cache, "one", cache.Running)
		Eventually(func() error {
			return env.East.Patch(ctx, app.Read(env.East, cache, "one"), merge(`{"spec":{"pause":true}}`), client.DryRunAll, client.FieldValidation("Strict"))
		}).ShouldNot(Succeed())
		const kind = "group: example.com, version: v1, kind: Cache, stopValue: true, "
		describe("cache", kind+"field: [spec, pause]")
		app.Protect(Covering("deployment", "cache"))
		Expect(app.Submit(failover).Fails(v1.ReasonPreflightFailed)).To(And(Say(`unknown field "spec.pause"`), Not(Say("managedFields"))))
		Eventually(app.Status).Should(HaveField("Findings", ContainElement(HaveField("Fix", Say("take cache out of spec.kinds")))))
		Expect(app.Counts()).To(Equal("3/0"))

		Expect(app.Edit(Covering())).To(Succeed())
		Expect(apply("cache", kind+"field: [spec, paused]")).To(Succeed())
		Expect(app.Put(env.West, cache, "one", cache.Stopped).Edit(Covering("deployment", "cache"))).To(Succeed())
		Eventually(app.Status).Should(HaveField("Workloads", ContainElement(And(HaveField("Name", "one"), HaveField("Secondary", HaveValue(BeZero()))))))
		app.Do(failover)
		Expect(app.Field(cache, "one", "spec", "paused")()).To(Equal("true/false"))
	})

	It("has no workloads where it is not served, and is guarded once it is", func() {
		late := custom("example.com/v1", "Latecomer", "spec: {size: VALUE}", "2", "0")
		serve(late, "", env.East)
		describe("latecomer", "group: example.com, version: v1, kind: Latecomer, field: [spec, size]")
		app := env.NewApp(v1.KindDeployment).Put(env.East, late, "one", late.Running).Protect(Covering("deployment", "latecomer"), InMode(v1.ModeStrict))
		Expect(app.Status().Workloads).To(ContainElement(And(HaveField("Name", "one"), HaveField("Secondary", BeNil()))))

		serve(late, "", env.West)
		Expect(env.West.Create(ctx, app.Object(late, "one", late.Running))).To(BeRefused("create it with spec.size: 0"))
		app.Put(env.West, late, "one", late.Stopped).Do(failover)
		Expect(app.Field(late, "one", "spec", "size")()).To(Equal("0/2"))
	})

	It("that cannot be read makes only its instances Unknown, until the advised join has granted its rights", func() {
		// join then need not wait for a lasting token.
		withControllers(env.West)
		foreign := custom("example.org/v1", "Broker", "spec: {size: VALUE}", "2", "0")
		serve(foreign, "", env.East, env.West)
		describe("broker", "group: example.org, version: v1, kind: Broker, field: [spec, size]")
		Must(env.Kubectl(Must(env.Plugin("join", "east", "--member-context", "east", "--kinds", "broker", "--dry-run", "--only", "member")), "--context", "east", "apply", "-f-"))
		other, app := env.Protected(), env.NewApp(v1.KindDeployment).Twins(foreign, "one").Create(Covering("deployment", "broker"))

		Eventually(app.Condition(v1.ConditionRoleDrift)).Should(And(HavePrefix("Unknown"), Say("no right to list brokers"), Not(Say("join east"))))
		other.Do(failover)
		Expect(env.Member("west", v1.ConditionConnected)()).To(HavePrefix("True"))

		env.Follow(Must(explain(app)()))
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		app.Do(failover)
		var role rbacv1.ClusterRole
		Expect(env.West.Get(ctx, client.ObjectKey{Name: "driftguard-kind-broker"}, &role)).To(Succeed())
		Expect(role.Rules).To(HaveEach(HaveField("Resources", HaveEach(BeElementOf("brokers", "brokers/scale", "jobs", "customresourcedefinitions")))))
	})
})

var _ = Describe("What is not covered", func() {
	coverage := func(app *App) func() (lines []string) {
		return func() (lines []string) {
			for _, f := range app.Status().Findings {
				if f.Check == v1.CheckCoverage && f.Result == v1.ResultWarn {
					lines = append(lines, strings.ReplaceAll(f.Object+" "+f.Message+": "+f.Fix, app.Name+"/", ""))
				}
			}
			return lines
		}
	}

	It("is named by Coverage with the line that covers it, and by the move that leaves it running", func() {
		withPostgres()
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Put(env.West, daemonSet, "agent", daemonSet.Running).Twins(postgres, "pg")
		operate(app, env.East)
		Eventually(app.Field(postgres, "pg", "status", "phase")).Should(HavePrefix("Running"))
		Must(app.In(env.East, "", "run", "debug", "--image=shell:1"))
		app.Protect()
		Eventually(coverage(app)).Should(ConsistOf(
			"CronJob report runs or can start pods on east, and is not covered: kinds: [cronjob, deployment, statefulset]",
			"DaemonSet agent runs or can start pods on west, and is not covered: kinds: [daemonset, deployment, statefulset]",
			Say("Postgres pg on east is not covered, and can start StatefulSet pg again", "kinds: [deployment, postgres, statefulset]"),
			Say("Pod debug runs", v1.LabelIgnore),
		))
		Expect(env.Plugin("status", app.Name)).To(Say("not all covered"))

		Expect(app.Edit(Covering("deployment", "postgres", "statefulset"))).To(Succeed())
		Eventually(coverage(app)).Should(HaveLen(3))
		operate(app, env.West)
		Expect(app.Do(failover).Message).To(Equal("west is the primary; still running on east: Pod " + app.Name + "/debug, CronJob " + app.Name + "/report"))
	})

	It("is found by protect, which fills in spec.kinds", func() {
		withPostgres()
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Twins(postgres, "pg")
		DeferCleanup(func() error { return client.IgnoreNotFound(env.Hub.Delete(ctx, app.NewInstance())) })
		Expect(env.Plugin("protect", app.Name, "--config", "east-west", "--namespaces", app.Name, "--yes")).To(Say("is Protected"))
		Expect(app.Instance().Spec.Kinds).To(HaveExactElements(BeEquivalentTo("cronjob"), BeEquivalentTo("deployment"), BeEquivalentTo("postgres"), BeEquivalentTo("statefulset")))
	})

	It("costs no watch and no webhook entry", func() {
		watches := func() float64 {
			return Sum(ServerMetrics(env.West), "apiserver_longrunning_requests", "resource=cronjobs", "verb=WATCH")
		}
		entries := func() (string, error) {
			return env.Kubectl("", "--context", "west", "get", "validatingwebhookconfigurations", "-o", "jsonpath={..webhooks[*].name}")
		}
		app := env.NewApp(v1.KindDeployment).Twins(cronJob, "report").Protect(withCronJobs)
		Eventually(watches).Should(BeEquivalentTo(1))
		Expect(entries()).To(Say("cronjob."))
		Expect(app.Edit(Covering())).To(Succeed())
		Eventually(watches).Should(BeZero())
		Eventually(entries).ShouldNot(Say("cronjob."))
	})
})
