package readiness

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("The last run of the checks", func() {
	ready := func(app *App) func() string { return app.Condition(v1.ConditionFailoverReady) }

	It("is repeated for the instance whose workloads change, and for no other", func() {
		app, other := env.Protected(), env.Protected()
		Eventually(ready(app)).Should(HavePrefix("True"))
		Eventually(ready(other)).Should(HavePrefix("True"))
		checked := other.Status().LastCheckTime
		Expect(checked).NotTo(BeNil())

		Expect(env.East.Create(ctx, app.Workload("new", 1))).To(Succeed())
		Eventually(ready(app)).Should(Say("False", "/new"))
		Expect(env.West.Create(ctx, app.Workload("new", 0))).To(Succeed())
		Eventually(ready(app)).Should(HavePrefix("True"))
		patch(env.East, app.Workload("web", 0), `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"shop:2"}]}}}}`)
		Eventually(app.Status).Should(HaveField("Findings", ContainElement(HaveField("Message", Say("shop:2")))))

		Expect(other.Status().LastCheckTime).To(Equal(checked))
		Expect(env.Plugin("explain", app.Name)).To(MatchRegexp(`Readiness was checked \w+ ago`))
	})

	It("is made afresh by preflight with the on-call roles, and then reaches the status", func() {
		app, as := env.Protected(), env.OnCall(true)
		Eventually(ready(app)).Should(HavePrefix("True"))
		Expect(env.Plugin("preflight", app.Name, as)).To(And(MatchRegexp(`Skeleton +Pass`), Not(Say("right"))))

		// No watch shows a Service.
		plant(env.East, `{apiVersion: v1, kind: Service, metadata: {name: web, namespace: %s}, spec: {selector: {app: web}, ports: [{port: 80}]}}`, app.Name)
		Expect(env.Plugin("preflight", app.Name, as)).Error().To(Mention("Fail Skeleton: Service"))
		Eventually(ready(app)).Should(Say("False", "Service"))
	})

	It("makes preflight fail, with the right fix, for somebody who can neither ask nor look", func() {
		app := env.Protected()
		Expect(env.Plugin("preflight", app.Name, env.OnCall(false))).Error().To(And(
			Mention("could not look", "the role driftguard-operator"), Not(Mention("join again")), Not(Mention(pass))))
	})

	It("is made by preflight itself while the manager is down", func() {
		app := env.Protected()
		env.StopManager()
		Expect(env.Plugin("preflight", app.Name)).To(And(Say("the checks run from here"), MatchRegexp(`Skeleton +Pass`)))
	})
})
