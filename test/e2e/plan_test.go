package e2e

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/rehearsal"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("A move's plan", func() {
	It("lists every workload to stop and start, and the age of the last sync, to somebody who cannot read the members", func() {
		app, _ := synced()
		// More than a status lists, or an API server passes on as warnings.
		for n := range 60 {
			app.Add(fmt.Sprint("worker-", n), 2)
		}
		dryRun := func() (string, error) { return env.Plugin("failover", app.Name, "--dry-run", env.OnCall(true)) }
		plan := Must(dryRun())
		Expect(plan).To(And(
			MatchRegexp(`stop +east +Deployment %s/web +3 -> 0`, app.Name), MatchRegexp(`start +west +Deployment %s/web +0 -> 3`, app.Name),
			Say("No sync from east is on record", "nothing has changed")))
		Expect(strings.Count(plan, "0 -> 2")).To(Equal(60))
		Expect(operationsOf(app)).To(BeEmpty())
		Expect(pluginJSON[v1.DisasterOperation]("failover", app.Name, "--dry-run").Status.Move.Raise).To(HaveLen(61))

		op := app.Submit(Op(v1.OperationSyncOnce))
		app.EndJob(true)
		op.Completes()
		Eventually(dryRun).Should(MatchRegexp(`The last sync from east succeeded \w+ ago`))
		Expect(env.Plugin("status", app.Name)).To(MatchRegexp(`SYNCED +CHECKED\n.* \w+ ago +\w+ ago\n`))
	})

	It("does not warn that sync has never succeeded once it has, and the checks follow a CronJob that goes", func() {
		app := env.NewApp(v1.KindDeployment)
		app.Protect(app.WithSync(), func(di *v1.DisasterInstance) { di.Spec.Sync.Window = &metav1.Duration{Duration: time.Hour} })
		dryRun := func() (string, error) { return env.Plugin("failover", app.Name, "--dry-run") }
		Eventually(dryRun).Should(MatchRegexp(`has never succeeded.*\(checked \w+ ago\)`))

		op := app.Submit(Op(v1.OperationSyncOnce))
		app.EndJob(true)
		op.Completes()
		Eventually(app.Status).Should(HaveField("LastSyncTime", Not(BeNil())))
		Expect(dryRun()).NotTo(Say("never"))
		Eventually(app.Status).ShouldNot(HaveField("Findings", ContainElement(HaveField("Check", v1.CheckSyncWindow))))

		Expect(env.Hub.Delete(ctx, app.CronJob("east"))).To(Succeed())
		Eventually(app.Condition(v1.ConditionFailoverReady)).Should(Say("False", "does not exist on the hub"))
	})

	DescribeTable("fails as a dry run where Preflight would, for the same reason", func(reason v1.Reason, spoil func(*App)) {
		app, _ := synced()
		spoil(app)
		message := app.Submit(failover).Fails(reason)
		cause, _, _ := strings.Cut(message, ". ")
		Expect(env.Plugin("failover", app.Name, "--dry-run")).Error().To(Mention("would fail in Preflight ("+string(reason)+")", cause))
		Expect(env.Plugin("failover", "--all", "--from", "east", "--dry-run")).Error().To(Mention(app.Name+": ", cause))
		Expect(app.Counts()).To(Equal("3/0"))
	},
		Entry("a lost primary", v1.ReasonMemberUnreadable, func(*App) { env.Cut(env.East) }),
		Entry("a paused target", v1.ReasonPreflightFailed, func(app *App) {
			Expect(env.West.Patch(ctx, app.Workload("web", 0), merge(`{"spec":{"paused":true}}`))).To(Succeed())
		}),
		Entry("a CronJob that is gone", v1.ReasonSyncFailed, func(app *App) { Expect(env.Hub.Delete(ctx, app.CronJob("east"))).To(Succeed()) }),
		Entry("a readiness check", v1.ReasonPreflightFailed, func(app *App) { freeze(app, env.West, "web") }),
	)

	It("needs no CronJob once the advice to go without a final sync is followed", func() {
		app, _ := synced()
		Expect(env.Hub.Delete(ctx, app.CronJob("east"))).To(Succeed())
		env.Follow(app.Submit(failover).Fails(v1.ReasonSyncFailed))
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("is asked for by an annotation that gets no real operation past the rules", func() {
		app := env.Protected().Drift(v1.ReasonBothStandby)
		op := app.NewOperation(failover)
		op.Annotations = map[string]string{rehearsal.Annotation: "everything"}
		Expect(env.Hub.Create(ctx, op.DeepCopy())).To(BeRefused("RoleDrift=True"))
		Expect(env.Hub.Create(ctx, op, client.DryRunAll)).To(Mention("must be plan, preflight or readiness"))
	})
})
