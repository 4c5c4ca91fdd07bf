// Package hub is the Source for driftguard's own kinds: it turns instances into
// the fleet and MemberClusters into the pool, and reports on members.
package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=disasterconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=driftguard.io,resources=disasterinstances,verbs=get;list;watch,namespace=disaster-system

// Source fills the fleet and the pool from the hub.
type Source struct {
	fleet.Hub

	loader fleet.Loader
	kinds  Kinds
}

// Name implements fleet.Source.
func (*Source) Name() string { return "driftguard" }

// BindFlags implements fleet.Source.
func (*Source) BindFlags(*pflag.FlagSet) {}

// CheckFlags implements fleet.Source.
func (*Source) CheckFlags() error { return nil }

// Namespaced implements fleet.Source.
func (*Source) Namespaced() bool { return true }

// Attach implements fleet.Source.
func (s *Source) Attach(hub fleet.Hub) { s.Hub = hub }

// Setup implements fleet.Source.
func (s *Source) Setup(ctx context.Context, mgr manager.Manager) error {
	// Before the first full load, a missing Secret may only be one that is yet to be listed.
	members := func(client.ObjectKey) {
		if s.Pool.Loaded() {
			s.loadMembers(ctx)
		}
	}
	reloading := func(uses func(*v1.DisasterInstance, string) bool) func(client.ObjectKey) {
		return func(changed client.ObjectKey) {
			for _, e := range s.Fleet.All() {
				if di, ok := e.Object.(*v1.DisasterInstance); ok && uses(di, changed.Name) {
					s.loadInstance(ctx, e.Key())
				}
			}
		}
	}
	informers := mgr.GetCache()
	return errors.Join(
		s.loader.On(ctx, informers, &v1.MemberCluster{}, members),
		s.loader.On(ctx, informers, &corev1.Secret{}, members),
		s.loader.On(ctx, informers, &v1.DisasterConfig{}, reloading(func(di *v1.DisasterInstance, name string) bool { return di.Spec.Config == name })),
		s.loader.On(ctx, informers, &v1.WorkloadKind{}, reloading(Lists)),
		s.loader.On(ctx, informers, &v1.DisasterInstance{}, func(key client.ObjectKey) { s.loadInstance(ctx, key) }),
		informers.IndexField(ctx, &v1.DisasterOperation{}, byInstance, instanceName),
		// The members come last, so that a loaded pool means a loaded fleet.
		mgr.Add(s.loader.Then(s.loadMembers)),
	)
}

// Fetch implements fleet.Source.
func (s *Source) Fetch(ctx context.Context, key types.NamespacedName) (*fleet.Entry, error) {
	var di v1.DisasterInstance
	if err := s.Live.Get(ctx, key, &di); err != nil {
		return nil, err
	}
	return s.Compile(ctx, &di, s.Live)
}

// Operator implements fleet.Admission. The runner's own writes never reach the webhook.
func (*Source) Operator(*member.Member) fleet.Operator { return fleet.Operator{} }

// Unguarded implements fleet.Admission. A scope names its namespaces, and may not name those that matter.
func (*Source) Unguarded() []string { return nil }

// Routes implements fleet.Admission. webhook.Hub judges driftguard's own kinds.
func (*Source) Routes() []fleet.Route { return nil }

// Advise implements fleet.Source.
func (*Source) Advise(entry *fleet.Entry, samples drift.Samples, d rules.Decision) string {
	return rules.Advise(entry.Instance.Observe(samples), d.Remedies)
}

func (s *Source) loadInstance(ctx context.Context, key types.NamespacedName) {
	var di v1.DisasterInstance
	var entry *fleet.Entry
	// Entries are never changed, so they can share the cache's copy.
	err := s.Client.Get(ctx, key, &di, client.UnsafeDisableDeepCopy)
	if err == nil {
		entry, err = s.Compile(ctx, &di, s.Client)
	}
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "loading an instance", "instance", key)
		return
	}
	var need member.Need
	if entry != nil {
		need = member.Need{Clusters: entry.Instance.Clusters(), Kinds: entry.Scope.Kinds}
	}
	s.Pool.SetNeed(key, need)
	s.Fleet.Set(key, entry)
}

// Compile turns an instance into an entry. It reads the config only if the instance has no roles yet.
func (s *Source) Compile(ctx context.Context, di *v1.DisasterInstance, configs client.Reader) (*fleet.Entry, error) {
	entry := &fleet.Entry{Object: di, Instance: rules.Of(di)}
	entry.OverrideEnd, _ = rules.OverrideEnd(di.Annotations, time.Now())

	var err error
	entry.Scope, err = s.scope(di.Spec)
	if err != nil {
		entry.SpecError = fleet.InvalidSpec(err)
	}
	// A kind that is missing makes the samples unreadable. As a SpecError it would lift a lock.
	if entry.Scope.Kinds, err = s.kinds.Choose(ctx, configs, di.Spec.Kinds); err != nil {
		return nil, err
	}
	entry.Instance.Kinds = entry.Scope.Kinds
	if di.Status.PrimaryCluster == "" {
		var config v1.DisasterConfig
		switch err := configs.Get(ctx, client.ObjectKey{Name: di.Spec.Config}, &config); {
		case apierrors.IsNotFound(err):
			entry.SpecError = &fleet.SpecError{Reason: v1.ReasonConfigNotFound, Message: fmt.Sprintf("DisasterConfig %s does not exist; see: kubectl get disasterconfigs", di.Spec.Config)}
		case err != nil:
			return nil, err
		default:
			entry.Instance = entry.Instance.Seed(config.Spec)
		}
	}
	return entry, nil
}

func (s *Source) scope(spec v1.DisasterInstanceSpec) (drift.Scope, error) {
	for _, reserved := range []string{metav1.NamespaceSystem, s.Namespace} {
		if slices.Contains(spec.Namespaces, reserved) {
			return drift.Nothing(), fmt.Errorf("spec.namespaces holds %s, which cannot be protected: a lock there could keep the cluster or driftguard from recovering", reserved)
		}
	}
	return drift.NewScope(spec.Namespaces, spec.LabelSelector)
}
