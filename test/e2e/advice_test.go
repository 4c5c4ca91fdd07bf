package e2e

import (
	"fmt"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("An operation that is still Pending", func() {
	It("can be cancelled, and then never starts", func() {
		app := env.Protected()
		thaw := freezeStatus(app, "has(object.status.activeOperation)")
		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.State", v1.Pending))
		Expect(env.Plugin("cancel", app.Name, "--yes")).To(Say("waiting to start", "is done"))
		Expect(op.Fails(v1.ReasonCancelled)).To(Say("before it began"))
		thaw()
		app.Do(pause)
		Expect(app.Counts()).To(Equal("3/0"))
	})
})

var _ = Describe("Advice", func() {
	It("keeps the options that were given", func() {
		app, _ := synced()
		app.Drift(v1.ReasonBothActiveObserved)
		_, err := env.Plugin("failover", app.Name, "--skip-scale-down-source", "--skip-pod-ready-check", "--timeout", "7m", "--yes")
		advice := refusal(err, "--skip-final-sync --skip-scale-down-source --skip-pod-ready-check --to west --timeout 7m")
		env.Follow(advice)
		Expect(app.Counts()).To(Equal("3/3"))
	})

	It("is to force only once a member is lost, and then says what that costs", func() {
		app := env.Protected().AwaitRemembered(3).Drift(v1.ReasonBothStandby)
		env.East.APIServer.Hang()
		DeferCleanup(env.East.APIServer.Resume)
		afterOneRead := app.Try(failover)
		env.East.APIServer.Resume()
		Expect(refusal(afterOneRead, "east cannot be read", "repair")).NotTo(Say("--force"))

		env.Cut(env.East)
		env.Follow(refusal(app.Try(failover), "--to west --force", "since the last sync are left behind"))
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("is not needed after a failed read of a connected member, as Preflight reads again", func() {
		app := env.Protected()
		// The manager's watch and heartbeat need no list of namespaces, but each step does.
		var role rbacv1.ClusterRole
		Expect(env.East.Get(ctx, client.ObjectKey{Name: "driftguard-member"}, &role)).To(Succeed())
		patch := client.MergeFrom(role.DeepCopy())
		for n, rule := range role.Rules {
			if rule.Resources[0] == "namespaces" {
				role.Rules[n].Verbs = []string{"watch"}
			}
		}
		Expect(env.East.Patch(ctx, &role, patch)).To(Succeed())
		restore := sync.OnceFunc(func() { Must(env.Grant(ctx, env.East)) })
		DeferCleanup(restore)
		Eventually(func() ([]string, error) { return app.Ask(failover) }).Should(ConsistOf(Say("east cannot be read")))

		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("reading east again")))
		restore()
		op.Completes()
	})
})

var _ = Describe("A paused Deployment on the target", func() {
	var app *App
	BeforeEach(func() {
		app = env.Protected().AwaitRemembered(3)
		Expect(env.West.Patch(ctx, app.Workload("web", 0), merge(`{"spec":{"paused":true}}`))).To(Succeed())
	})

	It("fails Preflight before anything stops, until the advised fix", func() {
		app.Submit(Forced(failover)).Fails(v1.ReasonPreflightFailed)
		message := app.Submit(unchecked).Fails(v1.ReasonPreflightFailed)
		Expect(app.Counts()).To(Equal("3/0"))
		Eventually(app.Condition(v1.ConditionFailoverReady)).Should(And(HavePrefix("False"), Say("is paused on west")))
		env.Follow(message)
		app.Do(failover)
	})

	It("does not block a real disaster, and is not called ready on its old image", func() {
		withControllers(env.West)
		resume := func(paused bool, image string) {
			Expect(env.West.Patch(ctx, app.Workload("web", 0), merge(fmt.Sprintf(
				`{"spec":{"paused":%t,"template":{"spec":{"containers":[{"name":"app","image":%q}]}}}}`, paused, image)))).To(Succeed())
		}
		resume(false, "shop:1")
		Eventually(func() (string, error) {
			return env.Kubectl("", "--context", "west", "-n", app.Name, "get", "replicasets")
		}).Should(Say("web-"))
		resume(true, "shop:2")
		env.Cut(env.East)

		op := app.Submit(Forced(failover)).Reaches(v1.StepWaitReady)
		Eventually(func() int32 { return app.Get(env.West, "web").Ready }).Should(BeEquivalentTo(3))
		Consistently(op.Read).Should(HaveField("Status.CurrentStep", v1.StepWaitReady))
		env.Follow(op.Read().Status.Steps[0].Message)
		op.Completes()
	})
})

var _ = Describe("A selector with 400 long keys", func() {
	huge := func(di *v1.DisasterInstance) {
		di.Spec.LabelSelector = &metav1.LabelSelector{}
		for n := range 400 {
			key := fmt.Sprintf("%s.example.com/key-%d", strings.Repeat(strings.Repeat("a", 59)+".", 4)[:239], n)
			di.Spec.LabelSelector.MatchExpressions = append(di.Spec.LabelSelector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist})
		}
	}

	It("is refused, with the limit", func() {
		Expect(env.Hub.Create(ctx, env.NewApp(v1.KindDeployment).NewInstance(huge), client.DryRunAll)).To(BeRefused("400 keys", "the limit is 32"))
	})

	It("that got in earlier is enforced, and breaks nothing for the others", func() {
		big := env.NewApp(v1.KindDeployment)
		di := createUnchecked(big.NewInstance(huge, InMode(v1.ModeStrict)))
		other := env.Protected(InMode(v1.ModeStrict))
		Expect(other.Scale(env.West, 1)).To(BeRefused("Strict"))

		big.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		relabel := merge(fmt.Sprintf(`{"metadata":{"labels":{%q:"x"}}}`, di.Spec.LabelSelector.MatchExpressions[0].Key))
		Expect(env.East.Patch(ctx, big.Workload("web", 0), relabel)).To(BeRefused("out of scope"))
	})
})
