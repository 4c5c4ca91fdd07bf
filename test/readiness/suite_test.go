// Package readiness plants each fault that a readiness check looks for. West runs an older Kubernetes than east.
package readiness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/readiness"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var (
	ctx = context.Background()
	env Env
)

func TestReadiness(t *testing.T) { Run(t, "readiness") }

var _ = BeforeSuite(func() {
	env = Start(sandbox.Options{WestAssets: os.Getenv("OLDER_ASSETS")})
	Expect(env.Up(ctx)).To(Succeed())
})

var _ = JustAfterEach(func() { env.ReportLogs() })

// preflight runs the plugin, whose exit status must say whether there is a Fail or a check that could not look.
func preflight(app *App, flags ...string) (report readiness.Report) {
	GinkgoHelper()
	out, err := env.Command(ctx, "kubectl", append([]string{"driftguard", "preflight", app.Name, "-o", "json"}, flags...)...).Output()
	Expect(json.Unmarshal(out, &report)).To(Succeed(), "%v", err)
	Expect(err != nil).To(Equal(len(report.With(v1.ResultFail)) > 0 || report.Incomplete))
	return report
}

// outcome returns a getter for a check's result, followed by its findings.
func outcome(app *App, check v1.Check, flags ...string) func() string {
	return func() (text string) {
		report := preflight(app, flags...)
		for _, o := range report.Checks {
			if o.Check == check {
				text = string(o.Result)
			}
		}
		for _, f := range report.Findings {
			if f.Check == check {
				text += fmt.Sprintf("\n%s %s", f.Result, f)
			}
		}
		return text
	}
}

func patch(c *sandbox.Cluster, object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(c.Patch(ctx, object, client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

// patchPods changes the pod template of web on both sides.
func patchPods(app *App, spec string) {
	GinkgoHelper()
	for _, c := range []*sandbox.Cluster{env.East, env.West} {
		patch(c, app.Workload("web", 0), `{"spec":{"template":{"spec":%s}}}`, spec)
	}
}

// plant applies YAML until the returned function is called, or the spec ends.
func plant(c *sandbox.Cluster, format string, args ...any) (remove func()) {
	GinkgoHelper()
	objects := Must(sandbox.Decode(fmt.Appendf(nil, format, args...)))
	Expect(c.ApplyAll(ctx, objects...)).To(Succeed())
	remove = func() {
		for _, object := range objects {
			Expect(client.IgnoreNotFound(c.Delete(ctx, object, client.GracePeriodSeconds(0)))).To(Succeed())
		}
		objects = nil
	}
	DeferCleanup(remove)
	return remove
}

// plantCRD installs a CRD of a neighbour's shape, with no schema.
func plantCRD(c *sandbox.Cluster, group, version, kind string) {
	plant(c, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]ss.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
  names: {kind: %[3]s, plural: %[4]ss}, versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, version, kind, strings.ToLower(kind))
}

// addNode registers a node of 4 CPUs until the spec ends. Its region is its zone up to the dash.
func addNode(c *sandbox.Cluster, name, zone string, edits ...func(*corev1.Node)) *corev1.Node {
	GinkgoHelper()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelTopologyZone: zone, corev1.LabelTopologyRegion: zone[:len(zone)-2],
		}},
		Status: corev1.NodeStatus{
			Capacity: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")},
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.30.1", KernelVersion: "6.1.0", ContainerRuntimeVersion: "containerd://1.7.2"},
		},
	}
	for _, edit := range edits {
		edit(node)
	}
	Expect(c.Create(ctx, node)).To(Succeed())
	DeferCleanup(func() error { return client.IgnoreNotFound(c.Delete(ctx, node)) })
	return node
}
