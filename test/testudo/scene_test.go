package testudo

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/internal/operator"
	"driftguard.io/driftguard/test/sandbox"
)

// These set scenes in which the stand-in runs the instance.

func operated() shop {
	GinkgoHelper()
	app := env.NewApp(v1.KindDeployment)
	return operate(app, app.Name, "{}").guarded()
}

// operate hands an instance with a config of its own to the stand-in.
func operate(app *App, name, selector string) shop {
	GinkgoHelper()
	config := object(testudo.KindConfig, name, "{sourceCluster: east, targetCluster: west}")
	config.SetNamespace("")
	delete(written, create(config))
	instance := object(testudo.KindInstance, name, "{config: %s, namespaces: [%s], labelSelector: %s}", name, app.Name, selector)
	instance.SetAnnotations(map[string]string{operator.AnnotationOperated: "true"})
	delete(written, create(instance))
	s := shop{app, instance}
	Eventually(s.state).Should(Equal("Protected on east"))
	return s
}

func field(o *unstructured.Unstructured, path ...string) string {
	GinkgoHelper()
	now := o.DeepCopy()
	Expect(env.Hub.Get(ctx, client.ObjectKeyFromObject(o), now)).To(Succeed())
	value, _, _ := unstructured.NestedString(now.Object, path...)
	return value
}

// state is Testudo's own word, as in "Failed on east".
func (s shop) state() string {
	return field(s.instance, "status", "fsmState") + " on " + field(s.instance, "status", "primaryCluster")
}

func (s shop) dataSync() *unstructured.Unstructured {
	return object("DataSync", "dr-ds-"+s.instance.GetName(), "{}")
}

// overwrote returns the cluster that the last sync restored into, if there was one.
func (s shop) overwrote() string { return field(s.dataSync(), "status", "overwrote") }

// send creates an operation as the console does, and returns it with the warnings.
func send(op *unstructured.Unstructured) (warnings []string, err error) {
	err = Must(env.Hub.As(operator.Console)).Create(sandbox.WithWarnings(ctx, &warnings), op)
	DeferCleanup(func() error {
		if err != nil {
			return nil
		}
		return client.IgnoreNotFound(env.Hub.Delete(ctx, op))
	})
	return warnings, err
}

func ends(op *unstructured.Unstructured) string {
	GinkgoHelper()
	Eventually(func() string { return field(op, "status", "state") }).Should(BeElementOf("Completed", "Failed"))
	return strings.TrimSpace(field(op, "status", "state") + " " + field(op, "status", "message"))
}

// do runs operations that must complete.
func (s shop) do(types ...v1.OperationType) shop {
	GinkgoHelper()
	for _, t := range types {
		op := s.operation(t)
		Must(send(op))
		Expect(ends(op)).To(Equal("Completed"))
	}
	return s
}

func (s shop) try(t v1.OperationType) error {
	_, err := send(s.operation(t))
	return err
}

// betweenPolls keeps the stand-in from seeing a drift, until it is called with false.
func (s shop) betweenPolls(between bool) shop {
	value := map[bool]string{true: `"true"`, false: "null"}[between]
	Expect(env.Hub.Patch(ctx, s.instance.DeepCopy(), merge(`{"metadata":{"annotations":{%q:%s}}}`, operator.AnnotationBetweenPolls, value))).To(Succeed())
	return s
}

// scaled sets the counts on east and west by hand, under an override, and waits for the lock.
func (s shop) scaled(east, west int32) shop {
	GinkgoHelper()
	Must(env.Plugin("override", s.Name, "--reason", "a mistake", "--yes"))
	// What rises goes first, so that there is no drift on the way.
	for _, rising := range []bool{true, false} {
		for c, replicas := range map[*sandbox.Cluster]int32{env.East: east, env.West: west} {
			if (replicas > 0) == rising {
				Expect(s.Scale(c, replicas)).To(Succeed())
			}
		}
	}
	Must(env.Plugin("override", s.Name, "--end", "--yes"))
	Eventually(s.locked).Should(Equal(1.0))
	return s
}

// seen waits until the stand-in has failed the instance for its drift.
func (s shop) seen() shop {
	GinkgoHelper()
	Eventually(func() string { return field(s.instance, "status", "reason") }).Should(Equal("RoleDriftDetected"))
	return s
}

func (s shop) configIs(status string) shop {
	GinkgoHelper()
	config := object(testudo.KindConfig, s.Name, "{}")
	config.SetNamespace("")
	Expect(asTestudo.Status().Patch(ctx, config, merge(`{"status":{"status":%q}}`, status))).To(Succeed())
	Eventually(func() bool { return strings.HasPrefix(s.state(), "ConfigError") }).Should(Equal(status != "Ready"))
	return s
}

func (s shop) syncFails() shop {
	GinkgoHelper()
	Expect(asTestudo.Status().Patch(ctx, s.dataSync(), merge(`{"status":{"state":"Failed"}}`))).To(Succeed())
	Eventually(s.state).Should(HavePrefix("Failed"))
	return s
}

// syncWaits has a group ask for a sync, which the lock holds up.
func (s shop) syncWaits() shop {
	GinkgoHelper()
	op := groupOf("Continue", "synconce", s)
	Must(send(op))
	child := object(testudo.KindOperation, op.GetName()+"-"+s.Name, "{}")
	Eventually(func() error { return env.Hub.Get(ctx, client.ObjectKeyFromObject(child), child) }).Should(Succeed())
	return s
}

func groupOf(policy string, t v1.OperationType, shops ...shop) *unstructured.Unstructured {
	var levels []string
	for _, s := range shops {
		levels = append(levels, "["+s.Name+"]")
	}
	name := shops[0].Name + "-" + strings.ToLower(policy) + "-" + string(t)
	create(object(testudo.KindGroup, name, "{levels: [%s], policy: {failPolicy: %s}}", strings.Join(levels, ", "), policy))
	return object(testudo.KindOperation, name, "{groupName: %s, operationType: %s}", name, t)
}

// lose takes a Cluster's credentials away, so that neither Testudo nor driftguard can reach it.
func lose(c *sandbox.Cluster) {
	GinkgoHelper()
	var cluster *unstructured.Unstructured
	for o := range written {
		if o.GetKind() == string(testudo.KindCluster) && o.GetName() == c.Name {
			cluster = o
		}
	}
	connected := func() float64 {
		return Sum(ManagerMetrics(env.Manager), "driftguard_member_connected", "member="+c.Name)
	}
	credentials := field(cluster, "spec", "kubeConfig")
	Expect(update(env.Hub, cluster, `{"spec":{"kubeConfig":null}}`)).To(Succeed())
	Eventually(connected).Should(BeZero())
	DeferCleanup(func() {
		Expect(update(env.Hub, cluster, `{"spec":{"kubeConfig":%q}}`, credentials)).To(Succeed())
		Eventually(connected).Should(Equal(1.0))
	})
}
