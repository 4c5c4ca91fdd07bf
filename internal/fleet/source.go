package fleet

import (
	"context"
	"path"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// Source is whoever owns the instances and runs their operations: driftguard itself, or another operator.
// It is all that differs with --source. internal/sources lists those that there are.
type Source interface {
	// Name is the value of --source.
	Name() string
	// BindFlags adds the source's own flags, and CheckFlags validates them.
	BindFlags(*pflag.FlagSet)
	CheckFlags() error
	// Namespaced reports whether all its namespaced objects are in driftguard's namespace.
	Namespaced() bool
	// Attach must be called before any method below.
	Attach(Hub)
	// Setup has the source keep the fleet and the pool filled, for as long as the manager runs.
	Setup(context.Context, manager.Manager) error

	// KnownKinds returns every kind that the source has a description of, whether or not an instance covers it.
	KnownKinds(context.Context) (workload.Set, error)

	Members
	Admission
	Catalog
}

// Hub is what a source works with.
type Hub struct {
	// Namespace is driftguard's own.
	Namespace string
	// AllowUnsafeKubeconfig lets a member's kubeconfig run a program or read a file.
	AllowUnsafeKubeconfig bool
	Config                *rest.Config
	// In the manager, Client and Cache read from the cache. Live always reads from the API server.
	Client      client.Client
	Cache, Live client.Reader

	// These are nil outside the manager.
	Fleet  *Index
	Pool   *member.Pool
	Events record.EventRecorder
}

// Direct returns a Hub with no cache, for a program that runs once.
func Direct(namespace string, config *rest.Config, live client.Client) Hub {
	return Hub{Namespace: namespace, Config: config, Client: live, Cache: live, Live: live}
}

// Members is where members are registered, and where their state is shown.
type Members interface {
	// Endpoints returns the way to every member.
	Endpoints(context.Context) ([]member.Endpoint, error)
	// Retain keeps a member's registration from disappearing until Release.
	Retain(context.Context, v1.ClusterName) error
	Release(context.Context, v1.ClusterName) error
	// Report shows a member's health and its Enforcing condition.
	Report(context.Context, v1.ClusterName, member.Health, metav1.Condition) error
}

// Admission is what the webhook and the members' configurations need of a source.
type Admission interface {
	// Fetch reads an instance, with its operations in flight, past every cache.
	Fetch(context.Context, types.NamespacedName) (*Entry, error)
	// Operator returns who scales in a member for the source's operations. It is zero if driftguard does.
	Operator(*member.Member) Operator
	// Unguarded returns the namespaces that are never intercepted, though a scope may cover them.
	Unguarded() []string
	// Routes are the paths on which the hub asks about the objects of another operator.
	Routes() []Route
	// Advise words the ways out of a refusal, which was decided on the samples.
	Advise(*Entry, drift.Samples, rules.Decision) string
}

// Operator is another program that scales workloads for operations.
type Operator struct {
	// User is its name in the member. Its writes fail open even under a lock, so that it works while driftguard is down.
	User string
	// Helpers are patterns for the further names under which it writes, and Except for those among them that act for people.
	Helpers, Except []string
}

// Is reports whether a user name is the operator's.
func (o Operator) Is(user string) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, user)
		return ok
	}
	return o.User != "" && user == o.User || slices.ContainsFunc(o.Helpers, matches) && !slices.ContainsFunc(o.Except, matches)
}

// Route says what the admission requests on one path ask for. An error means that a request is malformed.
type Route struct {
	Path string
	Read func(context.Context, admission.Request) (Request, error)
}

// Request is an admission request in driftguard's terms. The zero value asks for nothing that is judged.
type Request struct {
	// What names the request in an answer.
	What string
	// Concerns are the instances that it acts on, and Judge decides for one of them on a live read.
	Concerns []types.NamespacedName
	Judge    func(*Entry, drift.Samples) rules.Decision
	// Overrides is an instance whose override it changes.
	Overrides client.Object
	// Doubt says why it could not be judged.
	Doubt string
}

// Catalog is what the plugin needs of a source.
type Catalog interface {
	// Served reports whether the hub has the source's kinds.
	Served(meta.RESTMapper) bool
	// Instances and Instance return them in the shape of driftguard's own.
	Instances(context.Context) ([]v1.DisasterInstance, error)
	Instance(context.Context, types.NamespacedName) (*v1.DisasterInstance, error)
	// Object returns the stored object behind an instance, to be patched.
	Object(*v1.DisasterInstance) client.Object
	// Explain returns both sides' workloads and the remedies. It reads the members only if the status does not have them.
	Explain(context.Context, *v1.DisasterInstance, Sampler) Explanation
	// ReadOnly is an error if instances, members and operations are not driftguard's to create.
	ReadOnly() error
}

// Sampler reads members live.
type Sampler func(context.Context, drift.Scope, ...v1.ClusterName) drift.Samples

// Explanation is where an instance stands, and what leads on from there.
type Explanation struct {
	Samples  drift.Samples
	Remedies []v1.Remedy
	// Preface goes before the instance's status, and Gap says what had to be left out.
	Preface string
	Gap     error
}
