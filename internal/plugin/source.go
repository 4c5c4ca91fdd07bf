package plugin

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/testudo"
)

// source is whose instances the hub holds.
type source interface {
	list(ctx context.Context) ([]v1.DisasterInstance, error)
	get(ctx context.Context, name string) (*v1.DisasterInstance, error)
	// stored returns the object behind an instance, to be patched.
	stored(di *v1.DisasterInstance) client.Object
	endpoints(ctx context.Context) ([]member.Endpoint, error)
	// diagnose returns both sides' workloads, and the ways forward from them.
	diagnose(ctx context.Context, di *v1.DisasterInstance) (drift.Samples, []rules.Way)
	// manageable is an error if instances, members and operations are not ours to create.
	manageable() error
}

// source goes by --source, and else by which kinds the hub serves.
func (s *session) source() (source, error) {
	c, err := s.hub()
	if err != nil {
		return nil, err
	}
	name := s.sourceName
	if name == "" {
		name = "driftguard"
		if _, err := c.RESTMapper().RESTMapping(v1.GroupVersion.WithKind("DisasterInstance").GroupKind()); meta.IsNoMatchError(err) {
			if _, err := c.RESTMapper().RESTMapping(testudo.KindInstance.GVK().GroupKind()); err == nil {
				name = "testudo"
			}
		}
	}
	if found, ok := map[string]source{"driftguard": ownSource{s}, "testudo": testudoSource{s}}[name]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("--source is %q, but must be driftguard or testudo", name)
}

// managed returns the hub for a verb that creates or deletes one of our kinds.
func (s *session) managed() (*cluster, error) {
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	return s.current, from.manageable()
}

type ownSource struct{ s *session }

func (o ownSource) list(ctx context.Context) ([]v1.DisasterInstance, error) {
	var list v1.DisasterInstanceList
	err := o.s.current.List(ctx, &list, client.InNamespace(o.s.namespace()))
	return list.Items, err
}

func (o ownSource) get(ctx context.Context, name string) (*v1.DisasterInstance, error) {
	var di v1.DisasterInstance
	return &di, o.s.current.Get(ctx, o.s.key(name), &di)
}

func (ownSource) stored(di *v1.DisasterInstance) client.Object { return di.DeepCopy() }

// endpoints never lets a kubeconfig from the hub run a program on the user's machine.
func (o ownSource) endpoints(ctx context.Context) ([]member.Endpoint, error) {
	return (&hub.Source{Namespace: o.s.namespace(), Client: o.s.current, Config: o.s.current.config}).Endpoints(ctx)
}

func (o ownSource) diagnose(ctx context.Context, di *v1.DisasterInstance) (samples drift.Samples, ways []rules.Way) {
	instance, samples := rules.Of(di), samplesOf(di)
	for cluster, sample := range samples {
		if sample.Err != nil {
			sample.Transient = o.answers(ctx, cluster)
			samples[cluster] = sample
		}
	}
	for _, remedy := range instance.NextSteps(samples) {
		ways = append(ways, remedy.Way(instance))
	}
	return samples, ways
}

// answers reports whether the manager has a member for reachable, whatever one read of it gave.
func (o ownSource) answers(ctx context.Context, name v1.ClusterName) bool {
	var mc v1.MemberCluster
	if err := o.s.current.Get(ctx, client.ObjectKey{Name: string(name)}, &mc); err != nil {
		return false
	}
	connected := meta.FindStatusCondition(mc.Status.Conditions, v1.ConditionConnected)
	return connected != nil && (connected.Status == metav1.ConditionTrue || connected.Reason == string(v1.ReasonWatchStalled))
}

func (ownSource) manageable() error { return nil }

type testudoSource struct{ s *session }

func (t testudoSource) list(ctx context.Context) ([]v1.DisasterInstance, error) {
	objects, err := testudo.KindInstance.List(ctx, t.s.current, t.s.namespace())
	instances := make([]v1.DisasterInstance, len(objects))
	for n := range objects {
		di, viewErr := testudo.View(&objects[n])
		instances[n], err = *di, errors.Join(err, viewErr)
	}
	return instances, err
}

func (t testudoSource) get(ctx context.Context, name string) (*v1.DisasterInstance, error) {
	object := testudo.KindInstance.New()
	if err := t.s.current.Get(ctx, t.s.key(name), object); err != nil {
		return nil, err
	}
	return testudo.View(object)
}

func (testudoSource) stored(di *v1.DisasterInstance) client.Object {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: di.Namespace, Name: di.Name}}
	object.SetGroupVersionKind(testudo.KindInstance.GVK())
	return object
}

func (t testudoSource) endpoints(ctx context.Context) ([]member.Endpoint, error) {
	return (&testudo.Source{Cache: t.s.current, SkipTLSVerify: t.s.testudoSkipTLSVerify}).Endpoints(ctx)
}

// diagnose reads the members, since Testudo's status lists no workloads and can be a minute old.
func (t testudoSource) diagnose(ctx context.Context, di *v1.DisasterInstance) (drift.Samples, []rules.Way) {
	scope, _ := drift.NewScope(di.Spec.Namespaces, di.Spec.LabelSelector)
	flying, err := testudo.InFlight(ctx, t.s.current, di.Namespace)
	if err != nil {
		t.s.complain(fmt.Errorf("operations in flight are left out: %w", err))
	}
	instance := testudo.Rules(di, flying[client.ObjectKeyFromObject(di)])
	samples := t.s.sample(ctx, scope, nil, instance.Clusters()...)
	instance = instance.Observe(samples)
	verdict := instance.Verdict(samples)
	t.s.say("The members now show RoleDrift=%s (%s): %s. Testudo's status follows.\n", verdict.Status, verdict.Reason, verdict.Cause)
	return samples, testudo.Steps(instance, instance.Ways(samples))
}

func (testudoSource) manageable() error {
	return errors.New("here Testudo runs operations, and owns the instances and clusters. The verbs that work beside it are status, explain, preflight, override and cleanup")
}
