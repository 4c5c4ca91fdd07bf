package testudo

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
)

// Served implements fleet.Catalog.
func (*Source) Served(kinds meta.RESTMapper) bool {
	_, err := kinds.RESTMapping(KindInstance.GVK().GroupKind())
	return err == nil
}

// Instances implements fleet.Catalog.
func (s *Source) Instances(ctx context.Context) ([]v1.DisasterInstance, error) {
	objects, err := KindInstance.List(ctx, s.Live, s.Namespace)
	instances := make([]v1.DisasterInstance, len(objects))
	for n := range objects {
		di, viewErr := View(&objects[n])
		instances[n], err = *di, errors.Join(err, viewErr)
	}
	return instances, err
}

// Instance implements fleet.Catalog.
func (s *Source) Instance(ctx context.Context, key types.NamespacedName) (*v1.DisasterInstance, error) {
	object := KindInstance.New()
	if err := s.Live.Get(ctx, key, object); err != nil {
		return nil, err
	}
	return View(object)
}

// Object implements fleet.Catalog.
func (*Source) Object(di *v1.DisasterInstance) client.Object {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: di.Namespace, Name: di.Name}}
	object.SetGroupVersionKind(KindInstance.GVK())
	return object
}

// ReadOnly implements fleet.Catalog.
func (*Source) ReadOnly() error {
	return errors.New("here Testudo runs operations, and owns the instances and clusters. The verbs that work beside it are status, explain, preflight, override and cleanup")
}

// Explain implements fleet.Catalog. It reads the members, since Testudo's status lists no workloads and can be a minute old.
func (s *Source) Explain(ctx context.Context, di *v1.DisasterInstance, sample fleet.Sampler) fleet.Explanation {
	entry, err := s.Fetch(ctx, client.ObjectKeyFromObject(di))
	if err != nil {
		return fleet.Explanation{Gap: fmt.Errorf("the members and the ways out are left out: %w", err)}
	}
	samples := sample(ctx, entry.Scope, entry.Instance.Clusters()...)
	now := situationOf(entry, samples).judged()
	verdict := now.Verdict(samples)
	return fleet.Explanation{
		Samples: samples, Remedies: now.waysOut(),
		Preface: fmt.Sprintf("The members now show RoleDrift=%s (%s): %s. Testudo's status follows.\n", verdict.Status, verdict.Reason, verdict.Cause),
	}
}
