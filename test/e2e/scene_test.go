package e2e

import (
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// These set the scenes that several specs share.

var (
	withoutSync = v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipFinalSync: true}
	unchecked   = v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true}
)

// synced is a protected application with CronJobs in both directions.
func synced() (*App, func(*v1.DisasterInstance)) {
	GinkgoHelper()
	app := env.NewApp(v1.KindDeployment)
	withSync := app.WithSync()
	app.Protect(withSync).AwaitRemembered(3)
	Eventually(app.Scheduled).Should(ConsistOf("east"))
	return app, withSync
}

const freezePolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen-%[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale], resourceNames: [%[2]s]}]
  validations: [{expression: "false", message: change freeze}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen-%[1]s}
spec: {policyName: frozen-%[1]s, validationActions: [Deny]}
`

// freeze has a policy refuse to scale one workload.
func freeze(app *App, c *sandbox.Cluster, name string) (thaw func()) {
	GinkgoHelper()
	policy := fmt.Sprintf(freezePolicy, app.Name, name)
	Must(env.Kubectl(policy, "--context", c.Name, "apply", "-f-"))
	Eventually(func() error {
		_, err := app.ScaleNamed(c, name, app.Get(c, name).Replicas, client.DryRunAll)
		return err
	}).Should(Mention("change freeze"))
	thaw = sync.OnceFunc(func() { Must(env.Kubectl(policy, "--context", c.Name, "delete", "-f-")) })
	DeferCleanup(thaw)
	return thaw
}

// remove deletes the instance, and returns the server's warnings.
func remove(app *App) (warnings []string) {
	GinkgoHelper()
	Expect(env.Hub.Delete(sandbox.WithWarnings(ctx, &warnings), app.Instance())).To(Succeed())
	return warnings
}

// behindTheWebhook deletes as the garbage collector does, whose deletions are never refused.
func behindTheWebhook(c *sandbox.Cluster, object client.Object) {
	GinkgoHelper()
	Expect(Must(c.As("system:serviceaccount:kube-system:generic-garbage-collector")).Delete(ctx, object)).To(Succeed())
}

// plantPod makes a pod of web that stays until it is removed. With no kubelet, nothing else ends it.
func plantPod(app *App, c *sandbox.Cluster, owners ...metav1.OwnerReference) (remove func()) {
	GinkgoHelper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: app.Name, Name: "web-0", Labels: map[string]string{"app": "web"}, OwnerReferences: owners},
		Spec:       corev1.PodSpec{NodeName: "gone", Containers: []corev1.Container{{Name: "app", Image: "shop:1"}}},
	}
	Expect(c.Create(ctx, pod)).To(Succeed())
	Expect(c.Delete(ctx, pod)).To(Succeed())
	remove = func() { Expect(client.IgnoreNotFound(c.Delete(ctx, pod, client.GracePeriodSeconds(0)))).To(Succeed()) }
	DeferCleanup(remove)
	return remove
}

// stored returns a getter for one key of the application's ConfigMap in a member.
func stored(app *App, c *sandbox.Cluster, key string) func() string {
	return func() string {
		configMap := configMapOf(app)
		Expect(client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(configMap), configMap))).To(Succeed())
		return configMap.Data[key]
	}
}

func configMapOf(app *App) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: "driftguard-replicas-" + app.Name}}
}

// refusal returns the message of an error that must be the webhook's refusal.
func refusal(err error, parts ...string) string {
	GinkgoHelper()
	Expect(err).To(Mention(append(parts, "is refused")...))
	return err.Error()
}

const statusPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: status-%[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [driftguard.io], apiVersions: [v1], operations: [UPDATE], resources: [disasterinstances/status], resourceNames: [%[1]s]}]
  validations:
    - {expression: "!request.dryRun && !(%[2]s)", message: the status is frozen}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: status-%[1]s}
spec: {policyName: status-%[1]s, validationActions: [Deny]}
`

// freezeStatus keeps the manager from writing an instance's status when a CEL expression holds, as if it were lagging.
func freezeStatus(app *App, when string) (thaw func()) {
	GinkgoHelper()
	policy := fmt.Sprintf(statusPolicy, app.Name, when)
	Must(env.Kubectl(policy, "apply", "-f-"))
	manager := Must(env.Hub.As(ManagerUser))
	Eventually(func() error { return manager.Status().Update(ctx, app.Instance(), client.DryRunAll) }).Should(Mention("the status is frozen"))
	thaw = sync.OnceFunc(func() { Must(env.Kubectl(policy, "delete", "-f-")) })
	DeferCleanup(thaw)
	return thaw
}

// createUnchecked turns the hub's entry off for one instance. That is how two creations that race get in, or one of an older release.
func createUnchecked(di *v1.DisasterInstance) *v1.DisasterInstance {
	GinkgoHelper()
	const skip = `{"webhooks":[{"name":"instances.driftguard.io","objectSelector":{"matchExpressions":[{"key":"unchecked","operator":"DoesNotExist"}]}}]}`
	Must(env.Kubectl("", "patch", "validatingwebhookconfiguration", "driftguard-hub", "-p", skip))
	di.Labels = map[string]string{"unchecked": ""}
	Eventually(func() error { return env.Hub.Create(ctx, di) }).Should(Succeed())
	DeferCleanup(func() error { return env.Hub.Delete(ctx, di) })
	return di
}

// replicas returns a getter for a workload's count.
func replicas(app *App, c *sandbox.Cluster, name string) func() int32 {
	return func() int32 { return app.Get(c, name).Replicas }
}

// explain returns a getter for what the plugin says of the application.
func explain(app *App) func() (string, error) {
	return func() (string, error) { return env.Plugin("explain", app.Name) }
}

// waysOut returns what explain advises.
func waysOut(app *App) []v1.Remedy {
	GinkgoHelper()
	return pluginJSON[struct{ WaysOut []v1.Remedy }]("explain", app.Name).WaysOut
}
