package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

// renewNamespace deletes a namespace on east and creates it again, doing the namespace controller's last step by hand.
func renewNamespace(name string) {
	GinkgoHelper()
	var ns corev1.Namespace
	Expect(env.East.Delete(ctx, namespace(name))).To(Succeed())
	Expect(env.East.Get(ctx, client.ObjectKey{Name: name}, &ns)).To(Succeed())
	ns.Spec.Finalizers = nil
	Must(env.East.Clientset.CoreV1().Namespaces().Finalize(ctx, &ns, metav1.UpdateOptions{}))
	awaitGone(env.East, namespace(name))
	Expect(env.East.Create(ctx, namespace(name))).To(Succeed())
}

var _ = Describe("A primary that was replaced", func() {
	redeploy := func(app *App, between func()) {
		Expect(env.East.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		between()
		Eventually(func() error { return env.East.Create(ctx, app.Workload("web", 3)) }).Should(Succeed())
	}

	It("holds sync once GitOps has made its namespace anew, and the advised failover copies nothing", func() {
		app, _ := synced()
		redeploy(app, func() { renewNamespace(app.Name) })
		advice := refusal(app.Fire("east"), "PrimaryReplaced")
		Eventually(app.Condition(v1.ConditionSyncHeld)).Should(HavePrefix("True/PrimaryReplaced"))
		Eventually(app.Scheduled).Should(BeEmpty())
		Expect(app.Try(syncOnce)).To(BeRefused("PrimaryReplaced"))
		Expect(app.Try(failover)).To(BeRefused("PrimaryReplaced", "--skip-final-sync"))

		Expect(env.Follow(advice)).To(Say("nothing has changed"), "east serves, so a dry run comes first")
		Expect(env.Shell(Commands(advice)[1])).To(And(Say("west is the primary"), Not(Say("FinalSync"))))
		app.Do(reprotect)
		Expect(app.Fire("west")).To(Succeed())
	})

	It("is caught though the manager never saw it empty, and syncs again only by force", func() {
		app, _ := synced()
		restart := env.StopManager()
		redeploy(app, func() {})
		restart()
		Expect(app.Fire("east")).To(Mention("PrimaryReplaced"))

		commands := Commands(refusal(app.Try(resume), "overwrite the data on west"))
		Expect(commands).To(HaveExactElements(HaveSuffix("--dry-run"), HaveSuffix("--skip-final-sync"), HaveSuffix("resume "+app.Name+" --force")))
		Must(env.Shell(commands[2]))
		Expect(app.Fire("east")).To(Succeed())
	})

	It("is caught for each Job, before the status shows it, when one namespace of two is new", func() {
		app, data := env.NewApp(v1.KindDeployment), env.NewApp(v1.KindDeployment)
		app.Protect(app.WithSync(), func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{app.Name, data.Name} })
		Expect(app.Fire("east", "--dry-run=server")).To(Succeed())
		freezeStatus(app, "true")
		redeploy(data, func() { renewNamespace(data.Name) })
		Expect(app.Fire("east")).To(Mention("PrimaryReplaced"))
		Expect(app.Status().PrimaryReplaced).To(BeFalse())
	})

	It("is one that has lost a single StatefulSet with its claims", func() {
		app, _ := synced()
		db := (&App{Env: env, Name: app.Name, Kind: v1.KindStatefulSet}).Add("db", 1)
		Expect(env.East.Patch(ctx, db.Workload("db", 0), merge(`{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete"}}}`))).To(Succeed())
		Eventually(app.Status).Should(HaveField("Lineage.Footprint.ClaimOwners", HaveLen(1)))
		Expect(env.East.Delete(ctx, db.Workload("db", 0))).To(Succeed())
		Expect(env.East.Create(ctx, db.Workload("db", 1))).To(Succeed())
		Expect(app.Fire("east")).To(Mention("PrimaryReplaced"))
	})

	It("and is at zero is not the side that the advice leads to", func() {
		app, _ := synced()
		Expect(env.East.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		Expect(env.East.Create(ctx, app.Workload("web", 0))).To(Succeed())
		env.Follow(refusal(app.Try(withoutSync), "BothStandby", "east may have lost its data"))
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("is not one whose workloads were renamed one at a time", func() {
		app, _ := synced()
		app.Add("web-2", 3)
		Eventually(app.Status).Should(HaveField("Lineage.Footprint.Workloads", HaveLen(2)))
		Expect(env.East.Delete(ctx, app.Workload("web", 0))).To(Succeed())
		Expect(app.Fire("east")).To(Succeed())
	})
})
