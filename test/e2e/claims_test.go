package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("A StatefulSet that deletes its claims when scaled", func() {
	var app, db *App
	BeforeEach(func() {
		app = env.NewApp(v1.KindDeployment)
		db = &App{Env: env, Name: app.Name, Kind: v1.KindStatefulSet}
		set := db.Workload("db", 1).(*appsv1.StatefulSet)
		set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		}}}
		Expect(env.East.Create(ctx, set)).To(Succeed())
		Expect(env.West.Create(ctx, db.Workload("db", 0))).To(Succeed())
		app.Protect().AwaitRemembered(3)
	})

	It("fails every move in Preflight until the advised fix, after which the real controllers keep the claim", func() {
		withControllers(env.East)
		claim := func() (c corev1.PersistentVolumeClaim) {
			Expect(client.IgnoreNotFound(env.East.Get(ctx, client.ObjectKey{Namespace: app.Name, Name: "data-db-0"}, &c))).To(Succeed())
			return c
		}
		Eventually(claim).Should(HaveField("UID", Not(BeEmpty())))
		uid := claim().UID

		message := app.Submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true}).Fails(v1.ReasonPreflightFailed)
		Expect(message).To(Say("StatefulSet "+app.Name+"/db", "whenScaled: Delete"))
		app.Drift(v1.ReasonBothActiveObserved).Submit(RepairTo("west")).Fails(v1.ReasonPreflightFailed)
		Expect(app.Counts()).To(Equal("3/3"))

		env.Follow(message)
		app.Do(RepairTo("west"))
		Expect(db.Get(env.East, "db").Replicas).To(BeZero())
		Consistently(claim).Should(And(HaveField("UID", uid), HaveField("DeletionTimestamp", BeNil())))
	})

	It("makes the instance not FailoverReady from the start, and gets a warning when zeroed by hand", func() {
		Eventually(app.Condition(v1.ConditionFailoverReady)).Should(And(HavePrefix("False"), Say("whenScaled: Delete")))
		Expect(db.ScaleNamed(env.East, "db", 0, client.DryRunAll)).To(ConsistOf(Say("its claims are deleted")))
		var warnings []string
		Expect(env.East.Patch(sandbox.WithWarnings(ctx, &warnings), db.Workload("db", 0), merge(`{"spec":{"replicas":0}}`), client.DryRunAll)).To(Succeed())
		Expect(warnings).To(ConsistOf(Say("its claims are deleted")))

		env.Follow(app.Status().Findings[0].Fix)
		Eventually(app.Condition(v1.ConditionFailoverReady)).ShouldNot(HavePrefix("False"))
		Expect(db.ScaleNamed(env.East, "db", 0, client.DryRunAll)).To(BeEmpty())
	})

	DescribeTable("is left running and named, while the rest is zeroed", func(move func()) {
		move()
		Eventually(app.Counts).Should(Equal("0/3"))
		fence := app.Condition(v1.ConditionFencePending)
		Eventually(fence).Should(And(HavePrefix("True/DeletesClaims"), Say("may still be writing", "StatefulSet "+app.Name+"/db")))
		Consistently(func() int32 { return db.Get(env.East, "db").Replicas }).Should(BeEquivalentTo(1))

		env.Follow(fence())
		Expect(app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched).FencedCluster).To(BeEmpty())
		Expect(fence()).To(BeEmpty())
	}, Entry("by a forced move", func() {
		Expect(app.Do(Forced(failover)).Message).To(Say("east may still be writing", "StatefulSet "+app.Name+"/db"))
	}), Entry("by a fence", func() {
		mend := env.Cut(env.East)
		app.Do(Forced(failover))
		mend()
	}))
})
