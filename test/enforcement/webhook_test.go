package enforcement

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

func configurationOf(c *sandbox.Cluster) *admissionregistrationv1.ValidatingWebhookConfiguration {
	var configuration admissionregistrationv1.ValidatingWebhookConfiguration
	Expect(c.Get(ctx, client.ObjectKey{Name: "driftguard"}, &configuration)).To(Succeed())
	return &configuration
}

var aksTerm = metav1.LabelSelectorRequirement{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}}

// addTerm does once what AKS does after each update.
func addTerm(c *sandbox.Cluster) error {
	configuration := configurationOf(c)
	for _, hook := range configuration.Webhooks {
		if terms := &hook.NamespaceSelector.MatchExpressions; !slices.ContainsFunc(*terms, func(t metav1.LabelSelectorRequirement) bool { return t.Key == aksTerm.Key }) {
			*terms = append(*terms, aksTerm)
		}
	}
	return c.Update(ctx, configuration)
}

var _ = Describe("With the webhook", func() {
	BeforeEach(func() { enforceBy(v1.EnforcementWebhook) })

	It("only waking a Strict or failed-over secondary fails closed, until promote or the local override", func() {
		strict, plain := env.Protected(InMode(v1.ModeStrict)).AwaitRemembered(3), env.Protected()
		active := failedOver()
		env.StopManager()

		hint := Mention("failed calling webhook", "waking.driftguard.io", "if-hub-is-down-label-namespace.driftguard.io-override.true")
		for app, sides := range map[*App][2]*sandbox.Cluster{strict: {env.East, env.West}, active: {env.West, env.East}} {
			Expect(app.Scale(sides[secondary], 3)).To(hint)
			Expect(sides[secondary].Create(ctx, app.Workload("new", 1))).To(hint)
			Expect(sides[secondary].Create(ctx, app.Workload("new", 0))).To(Succeed())
			Expect(sides[secondary].Patch(ctx, app.Workload("new", 0), merge(ignored))).To(Succeed())
			Expect(sides[secondary].Delete(ctx, app.Workload("new", 0))).To(Succeed())
			for _, count := range []int32{5, 0, 3} {
				Expect(app.Scale(sides[primary], count)).To(Succeed())
			}
		}
		Expect(plain.Scale(env.West, 3)).To(Succeed())

		Must(env.Plugin("promote", strict.Name, "--context", "west", "--yes"))
		Expect(strict.Counts()).To(Equal("3/3"))
		Must(env.Kubectl("", "--context", "east", "label", "namespace", active.Name, v1.LabelOverride+"=true"))
		Eventually(func() error { return active.Scale(env.East, 3) }).Should(Succeed())
	})

	It("none of 30 parallel raises gets through on a Strict secondary of 200 workloads", func() {
		app := env.NewApp(v1.KindDeployment)
		var group errgroup.Group
		for n := range 199 {
			group.Go(func() error { return env.West.Create(ctx, app.Workload(fmt.Sprint("worker-", n), 0)) })
		}
		Expect(group.Wait()).To(Succeed())
		app.Protect(InMode(v1.ModeStrict))
		answers := make([]error, 30)
		for n := range answers {
			group.Go(func() error {
				_, answers[n] = app.ScaleNamed(env.West, fmt.Sprint("worker-", n), 1)
				return nil
			})
		}
		Expect(group.Wait()).To(Succeed())
		// A starved machine may run out of time, which fails closed.
		Expect(answers).To(HaveEach(Or(BeRefused("Strict"), Mention("failed calling webhook"))))
		Expect(answers).To(ContainElement(BeRefused("Strict")))
	})

	It("a platform's terms are left alone, and reported if they exclude a protected namespace", func() {
		app, other := env.Protected(InMode(v1.ModeStrict)), env.Protected()
		label := func(app *App, label string) {
			Must(env.Kubectl("", "--context", "west", "label", "namespace", app.Name, label))
		}
		platform, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		DeferCleanup(func() {
			stop()
			<-stopped
		})
		go func() {
			defer close(stopped)
			defer GinkgoRecover()
			wait.UntilWithContext(platform, func(context.Context) { _ = addTerm(env.West) }, 50*time.Millisecond)
		}()
		leftAlone := func() {
			GinkgoHelper()
			Eventually(func(g Gomega) {
				stored := configurationOf(env.West)
				g.Expect(stored.Webhooks[0].NamespaceSelector.MatchExpressions).To(ContainElement(aksTerm))
				g.Consistently(func() int64 { return configurationOf(env.West).Generation }, "1s", "100ms").Should(Equal(stored.Generation))
			}).Should(Succeed())
		}
		leftAlone()
		Expect(app.Condition(v1.ConditionEnforcing)()).To(HavePrefix("True"))
		Expect(app.Scale(env.West, 1)).To(BeRefused("Strict"))

		label(app, "control-plane=true")
		Eventually(app.Condition(v1.ConditionEnforcing)).Should(Say("False/NamespaceExcluded", "control-plane notin (true)", app.Name))
		leftAlone()
		Expect(env.Member("west", v1.ConditionEnforcing)()).To(HavePrefix("False/NamespaceExcluded"))
		Expect(other.Condition(v1.ConditionEnforcing)()).To(HavePrefix("True"))

		label(app, "control-plane-")
		Eventually(app.Condition(v1.ConditionEnforcing)).Should(HavePrefix("True"))
		Expect(app.Scale(env.West, 1)).To(BeRefused("Strict"))
	})

	It("a term that excludes a protected namespace is removed, if nothing insists on it", func() {
		app := env.Protected()
		Must(env.Kubectl("", "--context", "east", "label", "namespace", app.Name, "control-plane=true"))
		Eventually(addTerm).WithArguments(env.East).Should(Succeed())
		Eventually(func() ([]string, error) { return app.ScaleNamed(env.East, "web", 0, client.DryRunAll) }).Should(HaveLen(1))
		Eventually(func() []metav1.LabelSelectorRequirement {
			return configurationOf(env.East).Webhooks[0].NamespaceSelector.MatchExpressions
		}).ShouldNot(ContainElement(aksTerm))
	})
})
