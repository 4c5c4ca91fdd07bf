package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("In mid-move", func() {
	ofStatefulSet := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "web", UID: "gone", Controller: new(true)}

	DescribeTable("the target waits for a pod whose workload is gone", func(owners ...metav1.OwnerReference) {
		app := env.NewApp(v1.KindStatefulSet).Add("idle", 0).Protect()
		removePod := plantPod(app, env.East, owners...)
		op := submitHeld(app, failover, v1.StepScaleDown)
		Eventually(app.Counts).Should(Equal("0/0"))
		behindTheWebhook(env.East, app.Workload("web", 0))
		release(op)

		Eventually(op.Read).Should(HaveField("Status.Message", Say("Pod "+app.Name+"/web-0")))
		Expect(app.Get(env.West, "web").Replicas).To(BeZero())
		removePod()
		op.Completes()
	}, Entry("with an owner", ofStatefulSet), Entry("with none"))

	It("a workload that is relabelled and raised is still stopped", func() {
		app := env.NewApp(v1.KindDeployment).Add("idle", 0).Protect()
		op := submitHeld(app, failover, v1.StepWaitStopped).Reaches(v1.StepWaitStopped)
		Expect(env.East.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"labels":{"driftguard.io/ignore":"true"}}}`))).To(Succeed())
		Expect(app.Scale(env.East, 3)).To(Succeed())
		release(op)
		op.Completes()
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("the loss of the target's workloads rolls a failover back", func() {
		app := env.Protected()
		op := submitHeld(app, failover, v1.StepWaitStopped).Reaches(v1.StepWaitStopped)
		behindTheWebhook(env.West, app.Workload("web", 0))
		release(op)
		Expect(op.Fails(v1.ReasonWorkloadsGone)).To(Say("west no longer has Deployment " + app.Name + "/web"))
		Expect(app.Get(env.East, "web").Replicas).To(BeEquivalentTo(3))
	})

	It("a rollback into a namespace that is being deleted is no success", func() {
		app := env.Protected()
		plantPod(app, env.East)
		op := app.Submit(failover).Reaches(v1.StepWaitStopped)
		Expect(env.East.Delete(ctx, namespace(app.Name))).To(Succeed())
		app.Do(cancel)
		Expect(op.Fails(v1.ReasonCancelled)).To(Say("the rollback is incomplete"))
		Expect(app.Status().Reason).To(Equal(v1.ReasonOperationFailed))
	})

	It("their loss after they were raised is no success", func() {
		app := env.Protected()
		neverReady(app, env.West)
		op := app.Submit(failover).Reaches(v1.StepWaitReady)
		behindTheWebhook(env.West, app.Workload("web", 0))
		Expect(op.Fails(v1.ReasonWorkloadsGone)).To(Say("nothing runs there"))
	})

	It("deleting the instance or its workloads, or changing its scope, is refused until the advised cancel", func() {
		app := env.Protected()
		plantPod(app, env.East)
		submitted := submitHeld(app, failover, v1.StepWaitStopped).Reaches(v1.StepWaitStopped)
		for _, err := range []error{
			env.East.Delete(ctx, app.Workload("web", 0)),
			env.West.Delete(ctx, app.Workload("web", 0)),
			app.Edit(selecting("tier", "front")),
			app.Edit(func(di *v1.DisasterInstance) { di.Spec.Namespaces = append(di.Spec.Namespaces, "more") }),
		} {
			Expect(err).To(BeRefused(submitted.Name, "kubectl driftguard cancel"))
		}
		Expect(app.Override(minute)).To(Succeed(), "other edits pass")
		advice := refusal(env.Hub.Delete(ctx, app.Instance()), submitted.Name)

		release(submitted)
		env.Follow(advice)
		Expect(app.Counts()).To(Equal("3/0"))
		Expect(remove(app)).To(BeEmpty())
	})

	It("a step's reads do not grow with the workloads", func() {
		const workloads = 120
		app := env.NewApp(v1.KindDeployment)
		for n := range workloads {
			app.Add(fmt.Sprint("worker-", n), 1)
		}
		app.Protect().Settled()
		reads := func() float64 {
			return Sum(ServerMetrics(env.East), "apiserver_request_total", "verb=LIST", "resource=pods")
		}
		before := reads()
		op := submitHeld(app, v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true}, v1.StepScaleDown)
		Eventually(func() (string, error) {
			return env.Kubectl("", "--context", "east", "-n", app.Name, "get", "deployments", "-o", "jsonpath={.items[*].status.replicas}")
		}).Should(BeEmpty())
		release(op)
		op.Completes()
		Expect(reads() - before).To(BeNumerically("<", workloads/4))
	})
})

var _ = Describe("Narrowing a scope", func() {
	It("is refused under a lock until the advised override, while widening is not", func() {
		app := env.Protected(selecting("tier", "front")).Drift(v1.ReasonRoleReversed)
		Expect(app.Edit(func(di *v1.DisasterInstance) { di.Spec.LabelSelector = nil })).To(Succeed())
		Expect(app.Edit(func(di *v1.DisasterInstance) { di.Spec.Namespaces = []string{"elsewhere"} })).To(BeRefused("RoleReversed"))
		commands := Commands(refusal(app.Edit(selecting("tier", "back")), "narrowing the scope"))
		Must(env.Shell(commands[len(commands)-1]))
		Expect(app.Edit(selecting("tier", "back"))).To(Succeed())
	})

	It("is refused while a fence is pending", func() {
		app := env.Protected().AwaitRemembered(3)
		freeze(app, env.East, "web")
		app.Do(Forced(failover))
		env.Follow(refusal(app.Edit(selecting("tier", "back")), "east is still to be fenced"))
		Expect(app.Edit(selecting("tier", "back"))).To(Succeed())
	})
})
