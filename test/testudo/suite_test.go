// Package testudo runs driftguard beside a stand-in for Testudo, or replays Testudo's writes by hand. The operator itself does not run.
package testudo

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/internal/operator"
	"driftguard.io/driftguard/test/sandbox"
)

var (
	ctx = context.Background()
	env Env
	// asTestudo writes on the hub as Testudo.
	asTestudo client.Client
	standIn   *operator.Operator
	// written is the resourceVersion of the test's own last write to each of Testudo's objects.
	written = map[*unstructured.Unstructured]string{}
)

func TestTestudo(t *testing.T) { Run(t, "beside Testudo") }

var _ = BeforeSuite(func() {
	env = Start(sandbox.Options{})
	Expect(env.UpBesideTestudo(ctx)).To(Succeed())
	asTestudo = Must(env.Hub.As(operator.User))
	running, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	standIn = Must(operator.Start(running, env.Sandbox))
	for kind, names := range map[testudo.Kind][]string{testudo.KindCluster: {"east", "west"}, testudo.KindConfig: {"east-west"}} {
		for _, name := range names {
			object := kind.New()
			Expect(env.Hub.Get(ctx, client.ObjectKey{Name: name}, object)).To(Succeed())
			Expect(object.GetManagedFields()).To(ConsistOf(HaveField("Manager", "sandbox")))
			written[object] = object.GetResourceVersion()
		}
	}
})

var _ = JustAfterEach(func() {
	env.ReportLogs()
	for object, version := range written {
		now := object.DeepCopy()
		Expect(env.Hub.Get(ctx, client.ObjectKeyFromObject(object), now)).To(Succeed())
		Expect(now.GetResourceVersion()).To(Equal(version), "driftguard wrote %s %s", object.GetKind(), object.GetName())
	}
})

func object(kind testudo.Kind, name, spec string, args ...any) *unstructured.Unstructured {
	o := Must(sandbox.Decode(fmt.Appendf(nil, "spec: "+spec, args...)))[0]
	o.SetGroupVersionKind(kind.GVK())
	o.SetNamespace(v1.DefaultNamespace)
	if o.SetName(name); name == "" {
		o.SetGenerateName("op-")
	}
	return o
}

// create makes an object until the spec ends.
func create(o *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	Expect(env.Hub.Create(ctx, o)).To(Succeed())
	written[o] = o.GetResourceVersion()
	DeferCleanup(func() error {
		delete(written, o)
		return client.IgnoreNotFound(env.Hub.Delete(ctx, o))
	})
	return o
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func update(c client.Client, o *unstructured.Unstructured, format string, args ...any) error {
	defer func() { written[o] = o.GetResourceVersion() }()
	return c.Patch(ctx, o, merge(format, args...))
}

func setStatus(o *unstructured.Unstructured, format string, args ...any) {
	GinkgoHelper()
	Expect(asTestudo.Status().Patch(ctx, o, merge(`{"status":`+format+`}`, args...))).To(Succeed())
	written[o] = o.GetResourceVersion()
}

// shop is an application and Testudo's instance of it.
type shop struct {
	*App

	instance *unstructured.Unstructured
}

func newShop() shop {
	GinkgoHelper()
	app := env.NewApp(v1.KindDeployment)
	return protect(app, "{config: east-west, namespaces: [%s], somethingElse: true}", app.Name)
}

func protect(app *App, spec string, args ...any) shop {
	GinkgoHelper()
	s := shop{app, create(object(testudo.KindInstance, app.Name, spec, args...))}
	s.become(v1.StateProtected, "east", "west")
	return s.guarded()
}

// guarded waits until both members call the webhook.
func (s shop) guarded() shop {
	GinkgoHelper()
	Eventually(func() ([]string, error) { return s.ScaleNamed(env.West, "web", 1, client.DryRunAll) }).Should(HaveLen(1))
	Eventually(func() ([]string, error) { return s.ScaleNamed(env.East, "web", 0, client.DryRunAll) }).Should(HaveLen(1))
	return s
}

func (s shop) become(state v1.State, primary, secondary string) {
	setStatus(s.instance, `{"fsmState":%q,"primaryCluster":%q,"secondaryCluster":%q}`, state, primary, secondary)
}

func (s shop) operation(t v1.OperationType) *unstructured.Unstructured {
	return object(testudo.KindOperation, "", "{instanceName: %s, operationType: %s}", s.Name, t)
}

func (s shop) locked() float64 {
	return Sum(ManagerMetrics(env.Manager), "driftguard_instance_locked", "dr_instance="+s.Name)
}

// scale is Testudo's way: an update of the whole workload that keeps the old count in an annotation.
func (s shop) scale(c *sandbox.Cluster, replicas int32) {
	GinkgoHelper()
	w := s.Workload("web", replicas)
	w.SetAnnotations(map[string]string{"testudo.softcdata.com/original-replicas": fmt.Sprint(s.Get(c, "web").Replicas)})
	Expect(Must(c.As(sandbox.TestudoMember)).Update(ctx, w)).To(Succeed())
}

// run plays an operation's life around its steps: a person creates it, and Testudo labels, starts and completes it.
func run(op *unstructured.Unstructured, steps func()) {
	GinkgoHelper()
	create(op)
	Expect(update(asTestudo, op, `{"metadata":{"labels":{"owner":"testudo"}},"spec":{"timeoutMinutes":60}}`)).To(Succeed())
	setStatus(op, `{"state":"Running"}`)
	steps()
	setStatus(op, `{"state":"Completed"}`)
}

// move returns the steps of a failover or an undo.
func (s shop) move(during, after v1.State, from, to *sandbox.Cluster) func() {
	return func() {
		s.become(during, from.Name, to.Name)
		s.scale(from, 0)
		s.scale(to, 3)
		s.become(after, to.Name, from.Name)
	}
}
