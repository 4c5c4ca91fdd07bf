package e2e

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("What an operator owns", func() {
	It("follows its owner, and cannot be woken beside one that is stopped", func() {
		withPostgres()
		app := env.NewApp(v1.KindDeployment).Twins(postgres, "pg")
		operate(app, env.East)
		operate(app, env.West)
		phases := app.Field(postgres, "pg", "status", "phase")
		Eventually(phases).Should(Equal("Running/Hibernated"))
		app.Protect(Covering("deployment", "statefulset", "postgres"), InMode(v1.ModeStrict))
		Expect(app.In(env.West, "", "scale", "statefulset", "pg", "--replicas=1")).Error().To(Mention("is refused", "the secondary"))

		app.Do(failover)
		Expect(phases()).To(Equal("Hibernated/Running"))
		set := (&App{Env: env, Name: app.Name, Kind: v1.KindStatefulSet}).Get(env.West, "pg")
		Expect(set.ManagedFields).NotTo(ContainElement(HaveField("Manager", v1.FieldManager)))
	})

	It("holds up a move if it is a trigger that its owner leaves live, and is named until its kind is listed", func() {
		withPostgres()
		app := env.NewApp(v1.KindDeployment).Twins(postgres, "pg").Twins(cronJob, "backup")
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			operate(app, c)
			db := app.Read(c, postgres, "pg")
			owner := Must(json.Marshal(metav1.NewControllerRef(db, db.GroupVersionKind())))
			Expect(c.Patch(ctx, app.Read(c, cronJob, "backup"), merge(`{"metadata":{"ownerReferences":[`+string(owner)+`]}}`))).To(Succeed())
		}
		Eventually(app.Field(postgres, "pg", "status", "phase")).Should(Equal("Running/Hibernated"))
		app.Protect(Covering("deployment", "postgres"))
		Eventually(app.Status).Should(HaveField("Findings", ContainElement(And(HaveField("Object", Say("/backup")), HaveField("Fix", "kinds: [cronjob, deployment, postgres]")))))

		Expect(app.Edit(Covering("cronjob", "deployment", "postgres"))).To(Succeed())
		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("waiting for the owners of CronJob")))
		Consistently(app.Counts).Should(Equal("0/0"))
		env.Follow(op.Read().Status.Message)
		op.Completes()
		Expect(suspended(app, "backup")()).To(Equal("true/true"))
	})

	It("holds up a sync for as long as its owner says that it runs, with no pod to show for it", func() {
		withPostgres()
		app := env.NewApp(v1.KindDeployment).Twins(postgres, "pg")
		report := func(phase string) {
			Expect(env.West.Patch(ctx, app.Read(env.West, postgres, "pg"), merge(`{"status":{"phase":"`+phase+`"}}`))).To(Succeed())
		}
		report("Running")
		op := app.Protect(app.WithSync(), Covering("deployment", "postgres")).Submit(Op(v1.OperationSyncOnce))
		Eventually(op.Read).Should(HaveField("Status.Message", Say("has yet to stop Postgres")))
		report("Hibernated")
		app.EndJob(true)
		op.Completes()
	})
})
