package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("Admission on the hub", func() {
	It("admits what the state offers, and names it when refusing the rest", func() {
		app := env.Protected()
		Expect(app.Ask(failover)).To(BeEmpty())
		Expect(app.Try(Op(v1.OperationUndo))).To(BeRefused("is Protected, which offers failover, pause, synconce"))
		Expect(app.Try(Op(v1.OperationCancel))).To(BeRefused("running no operation"))
		Expect(app.Try(RepairTo("west"))).To(BeRefused("match the expected roles", "kubectl driftguard failover"))
		Expect(app.Try(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, ToCluster: "east"})).To(BeRefused("toCluster is east"))
	})

	It("admits only a repair while locked, whatever force says", func() {
		app := env.Protected().Drift(v1.ReasonRoleReversed)
		for _, t := range []v1.OperationType{"failover", "reprotect", "undo", "pause", "resume", "synconce", "syncdata", "syncresource"} {
			Expect(app.Try(Forced(Op(t)))).To(BeRefused("RoleDrift=True (RoleReversed)"))
		}
		Expect(app.Try(RepairTo("east"))).To(Succeed())
		Expect(app.Try(RepairTo("north"))).To(BeRefused(`not on "north"`))
	})

	It("keeps the operations of a locked instance", func() {
		app := env.Protected()
		op := app.NewOperation(Op(v1.OperationPause))
		op.Annotations = map[string]string{v1.AnnotationAcceptedUID: "of-a-backup"}
		Expect(env.Hub.Create(ctx, op)).To(Succeed())
		app.Drift(v1.ReasonBothStandby)
		Expect(env.Hub.Delete(ctx, op)).To(BeRefused("evidence"))
		Expect(Must(env.Hub.As("system:serviceaccount:kube-system:generic-garbage-collector")).Delete(ctx, op, client.DryRunAll)).To(Succeed())
		Expect(app.Scale(env.East, 3)).To(Succeed())
		Expect(env.Hub.Delete(ctx, op)).To(Succeed())
	})

	It("refuses a status from anybody but the manager", func() {
		Expect(env.Hub.Status().Patch(ctx, env.Protected().Instance(), merge(`{"status":{"primaryCluster":"west"}}`))).To(BeRefused("repair"))
	})

	It("keeps a config and a member that are in use", func() {
		app := env.Protected()
		Expect(env.Hub.Delete(ctx, &v1.DisasterConfig{ObjectMeta: metav1.ObjectMeta{Name: "east-west"}})).To(BeRefused(app.Name))
		Expect(env.Hub.Delete(ctx, &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "west"}})).To(BeRefused(app.Name))
	})

	It("explains a bad operation", func() {
		app := env.Protected()
		Expect(app.Try(Op("switchover"))).To(Mention("supported values", `"failover"`, `"repair"`))
		Expect(app.Try(Op(v1.OperationRepair))).To(Mention("repair needs toCluster"))
		Expect((&App{Env: env, Name: "nobody"}).Try(failover)).To(BeRefused("no DisasterInstance disaster-system/nobody"))
		op := app.NewOperation(failover)
		op.Namespace = "default"
		Expect(env.Hub.Create(ctx, op)).To(BeRefused("DR-admin"))
	})

	annotated := func(until, reason string) func(*v1.DisasterInstance) {
		return func(di *v1.DisasterInstance) {
			di.Annotations = map[string]string{v1.AnnotationOverrideUntil: until, v1.AnnotationOverrideReason: reason}
		}
	}
	in := func(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339) }
	DescribeTable("explains a bad instance", func(cause string, edit func(*v1.DisasterInstance)) {
		Expect(env.Hub.Create(ctx, (&App{Name: "bad"}).NewInstance(edit))).To(Mention(cause))
	},
		Entry(nil, "labelSelector is invalid", selecting("not a key", "x")),
		Entry(nil, "DisasterConfig north-south does not exist", func(di *v1.DisasterInstance) { di.Spec.Config = "north-south" }),
		Entry(nil, "kube-system, which cannot be protected", func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{"kube-system"} }),
		Entry(nil, "disaster-system, which cannot be protected", func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{"disaster-system"} }),
		Entry(nil, "at least 1", func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{} }),
		Entry(nil, "DR-admin", func(di *v1.DisasterInstance) { di.Namespace = "default" }),
		Entry(nil, "not an RFC 3339 time", annotated("tomorrow", "why")),
		Entry(nil, "needs a reason", annotated(in(time.Hour), " ")),
		Entry(nil, "more than 24 h", annotated(in(48*time.Hour), "why")),
		Entry(nil, "neither east nor west", func(di *v1.DisasterInstance) {
			di.Spec.Sync = &v1.Sync{CronJobs: []v1.SyncCronJob{{Name: "copy", Type: v1.SyncData, FromCluster: "north"}}}
		}),
	)

	It("refuses to change a config, or an instance's choice of one", func() {
		Expect(env.Protected().Edit(func(di *v1.DisasterInstance) { di.Spec.Config = "other" })).To(Mention("never changes"))
		Expect(env.Hub.Patch(ctx, &v1.DisasterConfig{ObjectMeta: metav1.ObjectMeta{Name: "east-west"}}, merge(`{"spec":{"targetCluster":"north"}}`))).To(Mention("never change"))
		Expect(env.Pair(ctx, "east", "east")).To(Mention("must differ"))
	})

	It("refuses the newer of two instances that can claim one workload, and flags it if it gets in", func() {
		older := env.Protected(selecting("tier", "front"))
		newer := &App{Env: env, Name: older.Name + "-twin"}
		sameNamespace := func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{older.Name} }
		Expect(env.Hub.Create(ctx, newer.NewInstance(sameNamespace, selecting("team", "a")))).To(BeRefused("overlap", older.Name))
		Expect(env.Hub.Create(ctx, newer.NewInstance(sameNamespace, selecting("tier", "back")), client.DryRunAll)).To(Succeed())

		createUnchecked(newer.NewInstance(sameNamespace, InMode(v1.ModeStrict)))
		Eventually(newer.Status).Should(HaveField("Reason", v1.ReasonScopeConflict))
		Expect(newer.Try(RepairTo("west"))).To(BeRefused("overlaps"))
		older.Drift(v1.ReasonBothStandby)
		Expect(env.Hub.Delete(ctx, older.Instance())).To(Succeed())
		newer.Await(v1.StateFailed, v1.ReasonBothStandby)
	})
})
