package e2e

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("Serving", func() {
	It("names the workloads with no ready pod, in the status and a metric, and locks nothing", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 2).Protect()
		metric := func(reason string) func() string {
			return func() string {
				return regexp.MustCompile(`driftguard_instance_serving\{dr_instance="` + app.Name + `".*reason="` + reason + `"\} \d`).FindString(ManagerMetrics(env.Manager))
			}
		}
		Eventually(app.Condition(v1.ConditionServing)).Should(HavePrefix("True"))
		Eventually(metric("Serving")).Should(HaveSuffix("1"))

		neverReady(app, env.East)
		Eventually(app.Condition(v1.ConditionServing)).Should(And(HavePrefix("False/NoReadyPod"), Say("/web"), Not(Say("/worker"))))
		Eventually(metric("NoReadyPod")).Should(HaveSuffix("0"))
		Expect(app.Condition(v1.ConditionReady)()).To(HavePrefix("False/NoReadyPod"))
		Expect(env.Plugin("status", app.Name)).To(Say("not serving"))
		Expect(app.Scale(env.East, 4)).To(Succeed())
		app.Do(failover)
		Eventually(app.Condition(v1.ConditionServing)).Should(And(HavePrefix("True"), Say("on west")))

		env.Cut(env.West)
		Eventually(app.Condition(v1.ConditionServing)).Should(HavePrefix("Unknown"))
	})
})

var _ = Describe("WaitReady", func() {
	It("shows the ready count and the controller's failure, and lets the user make the target fit", func() {
		withControllers(env.West)
		app := env.Protected()
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: app.Name, Name: "small"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}},
		}
		Expect(env.West.Create(ctx, quota)).To(Succeed())
		// No quota controller runs to count what is used.
		Expect(env.West.Status().Patch(ctx, quota, merge(`{"status":{"hard":{"pods":"2"},"used":{"pods":"0"}}}`))).To(Succeed())

		op := app.Submit(unchecked)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("/web 2/3", "ReplicaFailure", "exceeded quota")))
		Expect(app.Scale(env.West, 0)).To(BeRefused("is running the failover"))
		Expect(app.Scale(env.East, 1)).To(BeRefused("is running the failover"))
		Expect(app.Scale(env.West, 2)).To(Succeed())
		op.Completes()
		Expect(app.Counts()).To(Equal("0/2"))
	})

	It("shows a pod's own reason", func() {
		app := env.NewApp(v1.KindStatefulSet).Protect()
		neverReady(app, env.West)
		op := app.Submit(failover).Reaches(v1.StepWaitReady)
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "web", UID: app.Get(env.West, "web").UID, Controller: new(true)}
		plantPod(app, env.West, owner)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: app.Name, Name: "web-0"}}
		Expect(env.West.Status().Patch(ctx, pod, merge(
			`{"status":{"containerStatuses":[{"name":"app","state":{"waiting":{"reason":"ImagePullBackOff","message":"no such\nimage"}}}]}}`))).To(Succeed())
		Eventually(op.Read).Should(HaveField("Status.Message", Say("/web 0/3 (Pod web-0: ImagePullBackOff: no such image)")))
	})
})
