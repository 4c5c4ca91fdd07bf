package testudo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// Source fills the fleet and the pool from Testudo's objects.
type Source struct {
	fleet.Hub

	// skipTLSVerify allows the Clusters that have only a token.
	skipTLSVerify bool
	// users are patterns for the user names of Testudo and Velero, and consoleUsers for those of them that act for people.
	users, consoleUsers []string

	loader   fleet.Loader
	elected  <-chan struct{}
	departed map[v1.ClusterName]time.Time
	// locks holds a lock for each instance in which this replica has seen drift, and reported each member's last reason.
	locks, reported sync.Map
}

// Name implements fleet.Source.
func (*Source) Name() string { return "testudo" }

// KnownKinds implements fleet.Source.
func (*Source) KnownKinds(context.Context) (workload.Set, error) { return workload.BuiltIn, nil }

// Namespaced implements fleet.Source.
func (*Source) Namespaced() bool { return false }

// Attach implements fleet.Source.
func (s *Source) Attach(hub fleet.Hub) { s.Hub = hub }

// Setup implements fleet.Source.
func (s *Source) Setup(ctx context.Context, mgr manager.Manager) error {
	s.elected, s.departed = mgr.Elected(), map[v1.ClusterName]time.Time{}
	// Until the first full load every change is part of it.
	on := func(kind Kind, handle func(client.ObjectKey)) error {
		return s.loader.On(ctx, mgr.GetCache(), kind.New(), func(key client.ObjectKey) {
			if s.Pool.Loaded() {
				handle(key)
			}
		})
	}
	namespace := func(key client.ObjectKey) { s.loadInstances(ctx, key.Namespace) }
	if err := errors.Join(
		on(KindCluster, func(client.ObjectKey) { s.loadMembers(ctx) }),
		on(KindInstance, func(key client.ObjectKey) { s.loadInstance(ctx, key) }),
		on(KindConfig, namespace), on(KindOperation, namespace), on(KindGroup, namespace),
	); err != nil {
		return fmt.Errorf("watching Testudo's kinds; is Testudo installed? %w", err)
	}
	return errors.Join(s.setupLocks(mgr), mgr.Add(s.loader.Then(func(ctx context.Context) {
		s.loadInstances(ctx, metav1.NamespaceAll)
		s.loadMembers(ctx)
	})))
}

// Fetch implements fleet.Source. It reads the operations live too: Testudo may scale a moment after creating one.
func (s *Source) Fetch(ctx context.Context, key types.NamespacedName) (*fleet.Entry, error) {
	return s.read(ctx, s.Live, key)
}

// Operator implements fleet.Admission. Testudo scales under the Cluster's credentials, which are also ours.
func (s *Source) Operator(m *member.Member) fleet.Operator {
	return fleet.Operator{User: m.Health().Identity, Helpers: s.users, Except: s.consoleUsers}
}

// Unguarded implements fleet.Admission. A scope can cover every namespace, and a lock in these could keep a cluster from recovering.
func (s *Source) Unguarded() []string {
	return []string{s.Namespace, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease", "velero"}
}

func (s *Source) read(ctx context.Context, reader client.Reader, key types.NamespacedName) (*fleet.Entry, error) {
	// The operations come first. Testudo swaps the roles before it ends one, so a move is never missed.
	flying, err := InFlight(ctx, reader, key.Namespace)
	if err != nil {
		return nil, err
	}
	object := KindInstance.New()
	if err := reader.Get(ctx, key, object); err != nil {
		return nil, err
	}
	return s.compile(ctx, object, flying[key]), nil
}

func (s *Source) loadInstance(ctx context.Context, key types.NamespacedName) {
	entry, err := s.read(ctx, s.Cache, key)
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "loading an instance", "instance", key)
		return
	}
	s.Fleet.Set(key, entry)
}

func (s *Source) loadInstances(ctx context.Context, namespace string) {
	flying, flyingErr := InFlight(ctx, s.Cache, namespace)
	objects, err := KindInstance.List(ctx, s.Cache, namespace)
	if err := errors.Join(err, flyingErr); err != nil {
		log.FromContext(ctx).Error(err, "loading the instances")
		return
	}
	for n := range objects {
		key := client.ObjectKeyFromObject(&objects[n])
		s.Fleet.Set(key, s.compile(ctx, &objects[n], flying[key]))
	}
}

// InFlight returns the operations that have not ended, by instance.
func InFlight(ctx context.Context, reader client.Reader, namespace string) (map[types.NamespacedName][]*Operation, error) {
	objects, err := KindOperation.List(ctx, reader, namespace)
	flying := map[types.NamespacedName][]*Operation{}
	for n := range objects {
		// One odd operation must not blind us to the rest.
		if op, _ := decode[Operation](&objects[n]); op.inFlight() {
			names, groupErr := op.Instances(ctx, reader)
			err = errors.Join(err, groupErr)
			for _, name := range names {
				key := types.NamespacedName{Namespace: op.Namespace, Name: name}
				flying[key] = append(flying[key], op)
			}
		}
	}
	return flying, err
}

func (s *Source) compile(ctx context.Context, object *unstructured.Unstructured, flying []*Operation) *fleet.Entry {
	t, shapeErr := decode[instance](object)
	entry := &fleet.Entry{Object: object}
	if c, err := get[config](ctx, s.Cache, KindConfig, client.ObjectKey{Name: t.Spec.Config}); err == nil {
		entry.Config = c.Spec
	}
	if t.Status.PrimaryCluster == "" {
		t.Status.PrimaryCluster, t.Status.SecondaryCluster = entry.Config.SourceCluster, entry.Config.TargetCluster
	}
	entry.OverrideEnd, _ = rules.OverrideEnd(t.Annotations, time.Now())
	entry.Instance = t.rules(surroundings{config: entry.Config, flying: flying, lock: s.lockOf(object, t.Status.PrimaryCluster), overrideEnd: entry.OverrideEnd})
	var err error
	entry.Scope, err = drift.NewScope(t.Spec.Namespaces, t.Spec.LabelSelector)
	if err := errors.Join(shapeErr, err); err != nil {
		entry.Scope, entry.SpecError = drift.Nothing(), fleet.InvalidSpec(err)
	}
	return entry
}

// instanceOf returns what Testudo itself has on record of an entry.
func instanceOf(entry *fleet.Entry) *instance {
	// compile has made the entry, and noted any fault of its shape.
	t, _ := decode[instance](entry.Object.(*unstructured.Unstructured))
	return t
}
