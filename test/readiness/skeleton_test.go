package readiness

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("Skeleton", func() {
	var app *App
	skeleton := func(flags ...string) func() string { return outcome(app, v1.CheckSkeleton, flags...) }
	BeforeEach(func() { app = env.Protected() })

	const traffic = `
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: %[1]s}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: mail, namespace: %[1]s}, spec: {type: ExternalName, externalName: mail.example.com}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front, namespace: %[1]s},
  spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}`

	It("names the Services and Ingresses that the standby lacks", func() {
		plant(env.East, traffic, app.Name)
		plant(env.East, `{apiVersion: v1, kind: Service, metadata: {name: local, namespace: %s, labels: {driftguard.io/ignore: "true"}},
  spec: {selector: {app: web}, ports: [{port: 80}]}}`, app.Name)
		Expect(skeleton()()).To(And(Not(Say("/local")), Say(
			"Fail Skeleton: Service "+app.Name+"/web", "Fail Skeleton: Ingress "+app.Name+"/front", "Warn Skeleton: Service "+app.Name+"/mail")))
		plant(env.West, traffic, app.Name)
		Expect(skeleton()()).To(Equal(pass))
	})

	It("says so, and still gives a verdict, with the readiness role of 06aca97", func() {
		plant(env.East, traffic, app.Name)
		var role rbacv1.ClusterRole
		Expect(env.West.Get(ctx, client.ObjectKey{Name: "driftguard-readiness"}, &role)).To(Succeed())
		for n := range role.Rules {
			role.Rules[n].Resources = slices.DeleteFunc(role.Rules[n].Resources, func(r string) bool { return r == "services" })
		}
		Expect(env.West.Update(ctx, &role)).To(Succeed())
		DeferCleanup(func() {
			Must(env.Grant(ctx, env.West))
			Eventually(skeleton()).ShouldNot(Say("no right"))
		})
		Eventually(skeleton()).Should(Say("no right to read services on west"))
		Expect(preflight(app).Incomplete).To(BeFalse())
	})

	It("names the environment variables that differ, and not their values", func() {
		patchPods(app, `{"containers":[{"name":"app","env":[{"name":"SAME","value":"1"},{"name":"DB_URL","value":"hunter2"}]}]}`)
		patch(env.West, app.Workload("web", 0), `{"spec":{"template":{"spec":{"containers":[{"name":"app","env":[{"name":"DB_URL","value":"old"},{"name":"EXTRA"}]}]}}}}`)
		Expect(skeleton()()).To(And(HavePrefix("Warn"), Say("DB_URL of app, EXTRA of app"), Not(Say("SAME")), Not(Say("hunter2"))))
	})

	It("fails for a standby in no state to start pods", func() {
		addNode(env.East, "e", "one-a")
		Expect(skeleton()()).To(And(HavePrefix("Fail"), Say("west has no node that is ready")))
		addNode(env.West, "cordoned", "two-a", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		addNode(env.West, "dead", "two-a", func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		})
		Expect(skeleton()()).To(Say("west has no node that is ready"))
		addNode(env.West, "good", "two-a")
		Expect(skeleton()()).To(Equal(pass))

		remove := plant(env.West, `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: kube-controller-manager, namespace: kube-system},
  spec: {renewTime: "%s"}}`, time.Now().Add(-time.Hour).UTC().Format(metav1.RFC3339Micro))
		Expect(skeleton()()).To(And(HavePrefix("Fail"), Say("kube-controller-manager of west has not renewed its Lease")))
		remove()

		Expect(env.West.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app.Name}})).To(Succeed())
		Expect(skeleton()()).To(And(HavePrefix("Fail"), Say("is being deleted on west")))
	})

	It("fails for a namespace that exists nowhere, and for a mistyped CronJob", func() {
		withSync := app.WithSync()
		Expect(app.Edit(func(di *v1.DisasterInstance) {
			withSync(di)
			di.Spec.Namespaces = append(di.Spec.Namespaces, "shpo")
			di.Spec.Sync.CronJobs[0].Name, di.Spec.Sync.CronJobs[1].Name = "snyc", "back"
		})).To(Succeed())
		Expect(skeleton()()).To(Say("Fail Skeleton: Namespace shpo exists on neither", "Fail Skeleton: CronJob snyc does not exist", "Warn Skeleton: CronJob back"))
	})

	It("tries each scale on the standby, and changes no count", func() {
		Expect(app.Edit(InMode(v1.ModeStrict))).To(Succeed())
		Expect(skeleton()()).To(Equal(pass))
		// driftguard's own webhook refuses the caller, who is not the one to scale.
		Eventually(skeleton("--member-context", "west=west")).Should(And(HavePrefix("Skipped"), Say("cannot be tried with your credentials")))

		plant(env.West, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {validations: [{expression: "false", message: change freeze}],
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, app.Name)
		Eventually(skeleton()).Should(And(HavePrefix("Fail"), Say("/web cannot be scaled to 3 on west", "change freeze")))
		Expect(app.Counts()).To(Equal("3/0"))
	})

	It("looks for Secrets only with the caller's own credentials", func() {
		patchPods(app, `{"imagePullSecrets":[{"name":"pull"}],"volumes":[{"name":"a","secret":{"secretName":"extra","optional":true}}],
			"containers":[{"name":"app","env":[{"name":"P","valueFrom":{"secretKeyRef":{"name":"password","key":"p"}}}]}]}`)
		Expect(skeleton()()).To(And(HavePrefix("Skipped"), Say("Secrets that the pods name were not looked for")))
		Expect(env.Plugin("preflight", app.Name)).To(Say("--member-context west=CONTEXT"))
		Expect(env.Kubectl("", "--context=west", "auth", "can-i", "get", "secrets", "-n", app.Name, "--as=system:serviceaccount:disaster-system:driftguard-member")).Error().To(Mention("no"))

		own := skeleton("--member-context", "west=west")
		Expect(own()).To(And(Say("Fail Skeleton: Secret "+app.Name+"/password", "Warn Skeleton: Secret "+app.Name+"/pull"), Not(Say("extra"))))
		plant(env.West, "{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: %[1]s}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: %[1]s}}", app.Name)
		Expect(own()).To(Equal(pass))
	})
})
