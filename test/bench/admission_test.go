package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/enforce"
	. "driftguard.io/driftguard/test/harness"
)

// memberUser is exempt, so it can start a drift in Strict mode.
const memberUser = "system:serviceaccount:disaster-system:driftguard-member"

// installIdleWebhook gives a namespace a webhook that is never called. It shows what an API server spends before any match condition runs.
func installIdleWebhook(app *App) {
	var ours admissionregistrationv1.ValidatingWebhookConfiguration
	Expect(env.East.Get(ctx, client.ObjectKey{Name: "driftguard"}, &ours)).To(Succeed())
	hook := ours.Webhooks[0]
	hook.Name, hook.NamespaceSelector.MatchExpressions[0].Values = "idle.example.com", []string{app.Name}
	hook.MatchConditions = []admissionregistrationv1.MatchCondition{{Name: "never", Expression: "false"}}
	idle := &admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "idle"}, Webhooks: []admissionregistrationv1.ValidatingWebhook{hook}}
	Expect(env.East.Create(ctx, idle)).To(Succeed())
	DeferCleanup(func() error { return env.East.Delete(ctx, idle) })
}

// alternate times two applications in turns of a block each, so that both meet the same machine.
func alternate(a, b *App, blocks int, write func(app *App, n int) error) (ofA, ofB timings) {
	const size = 100
	for block := range blocks {
		for app, into := range map[*App]*timings{a: &ofA, b: &ofB} {
			for n := range size {
				into.time(func() { Expect(write(app, block*size+n)).To(Succeed()) })
			}
		}
	}
	return ofA, ofB
}

func measureAdmission() {
	guarded, idle, bare := shops[0], newShop("idle"), newShop("bare")
	installIdleWebhook(idle)

	calls := func() float64 {
		return Sum(ManagerMetrics(env.Manager), "controller_runtime_webhook_requests_total", "webhook="+enforce.WorkloadsRoute)
	}
	before := calls()
	ours, theirs := alternate(guarded, bare, 20, func(app *App, n int) error { return app.Scale(env.East, int32(4+n%5)) })
	compare("routine scale against no guard, median", ours.median(), theirs.median(), 1.15)

	annotate := func(app *App, n int) error {
		return env.East.Patch(ctx, app.Workload("web", 0), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"n":"%d"}}}`, n)))
	}
	ours, theirs = alternate(guarded, bare, 20, annotate)
	compare("other write against no guard, median", ours.median(), theirs.median(), 1.05)
	require("webhook calls for both", fmt.Sprint(calls()-before), "", "0", calls() == before)

	ours, theirs = alternate(idle, bare, 20, annotate)
	relate("the same under a webhook whose only match condition is false", ours.median(), theirs.median())
}

// measurePolicy has the members enforce by policy, with every instance Strict. It returns the median of a refused scale.
func measurePolicy() time.Duration {
	setAll := func(form v1.Enforcement, mode v1.Mode) {
		parallel(0, len(shops), func(n int) error { return shops[n].Edit(InMode(mode)) })
		for _, name := range []string{"east", "west"} {
			Must(env.Kubectl("", "patch", "membercluster", name, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"enforcement":%q}}`, form)))
		}
		Eventually(shops[0].Condition(v1.ConditionEnforcing), "5m").Should(Say(map[v1.Enforcement]string{
			v1.EnforcementPolicy: "east enforces by policy and west", v1.EnforcementWebhook: "both members call",
		}[form]))
		awaitRest()
	}
	setAll(v1.EnforcementPolicy, v1.ModeStrict)
	defer setAll(v1.EnforcementWebhook, v1.ModeEnforce)

	var refusals, lags timings
	for n := range 2000 {
		var err error
		refusals.time(func() { err = shops[n%len(shops)].Scale(env.West, 1) })
		Expect(err).To(BeRefused("ValidatingAdmissionPolicy", "Strict"))
	}
	app := shops[0]
	for range 9 {
		Expect(app.Scale(Must(env.East.As(memberUser)), 0, client.FieldOwner(v1.FieldManager))).To(Succeed())
		lags.time(func() { Eventually(func() error { return app.Scale(env.West, 1) }).Should(BeRefused("BothStandby")) })
		Expect(app.Scale(Must(env.East.As(memberUser)), 3, client.FieldOwner(v1.FieldManager))).To(Succeed())
		Eventually(func() error { return app.Scale(env.West, 1) }).Should(BeRefused("Strict mode"))
		time.Sleep(rand.N(time.Second))
	}
	note(fmt.Sprintf("drifting write to a policy's lock, %d instances, median and longest", len(shops)), lags.median().Round(time.Millisecond).String(), slices.Max(lags).Round(time.Millisecond).String())
	return refusals.median()
}
