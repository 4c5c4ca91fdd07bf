package harness

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/test/sandbox"
)

// Covering sets an instance's kinds.
func Covering(kinds ...v1.KindName) func(*v1.DisasterInstance) {
	return func(di *v1.DisasterInstance) { di.Spec.Kinds = kinds }
}

// Manifest is an object of any kind in YAML, with NAME for its name and VALUE for that of the field that stops it.
type Manifest struct{ Text, Running, Stopped string }

// With fills a manifest in.
func (m Manifest) With(name, value string) string {
	return strings.NewReplacer("NAME", name, "VALUE", value).Replace(m.Text)
}

// Object returns a manifest's object in the application's namespace.
func (a *App) Object(m Manifest, name, value string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(m.With(name, value)), object)).To(Succeed())
	object.SetNamespace(a.Name)
	return object
}

// Put creates an object, which is deleted when the spec ends.
func (a *App) Put(c *sandbox.Cluster, m Manifest, name, value string) *App {
	GinkgoHelper()
	object := a.Object(m, name, value)
	Expect(c.Create(ctx, object)).To(Succeed())
	DeferCleanup(func() error {
		return client.IgnoreNotFound(Must(c.As("system:kube-controller-manager")).Delete(ctx, object))
	})
	return a
}

// Twins creates an object that runs on east and waits on west.
func (a *App) Twins(m Manifest, name string) *App {
	GinkgoHelper()
	return a.Put(a.East, m, name, m.Running).Put(a.West, m, name, m.Stopped)
}

// Read reads an object.
func (a *App) Read(c *sandbox.Cluster, m Manifest, name string) *unstructured.Unstructured {
	GinkgoHelper()
	object := a.Object(m, name, m.Stopped)
	Expect(c.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

// Field returns a getter for a field of an object, as "east/west". An absent one is <nil>.
func (a *App) Field(m Manifest, name string, path ...string) func() string {
	return func() string {
		east, _, _ := unstructured.NestedFieldNoCopy(a.Read(a.East, m, name).Object, path...)
		west, _, _ := unstructured.NestedFieldNoCopy(a.Read(a.West, m, name).Object, path...)
		return fmt.Sprint(east, "/", west)
	}
}

// In runs the real kubectl in the application's namespace.
func (a *App) In(c *sandbox.Cluster, stdin string, args ...string) (string, error) {
	return a.Kubectl(stdin, append([]string{"--context", c.Name, "-n", a.Name}, args...)...)
}
