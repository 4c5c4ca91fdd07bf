package hub

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/fleet"
)

// Served implements fleet.Catalog. A hub that does not answer is given the benefit of the doubt.
func (*Source) Served(kinds meta.RESTMapper) bool {
	_, err := kinds.RESTMapping(v1.GroupVersion.WithKind("DisasterInstance").GroupKind())
	return !meta.IsNoMatchError(err)
}

// Instances implements fleet.Catalog.
func (s *Source) Instances(ctx context.Context) ([]v1.DisasterInstance, error) {
	var list v1.DisasterInstanceList
	err := s.Live.List(ctx, &list, client.InNamespace(s.Namespace))
	return list.Items, err
}

// Instance implements fleet.Catalog.
func (s *Source) Instance(ctx context.Context, key types.NamespacedName) (*v1.DisasterInstance, error) {
	var di v1.DisasterInstance
	return &di, s.Live.Get(ctx, key, &di)
}

// Object implements fleet.Catalog.
func (*Source) Object(di *v1.DisasterInstance) client.Object { return di.DeepCopy() }

// ReadOnly implements fleet.Catalog.
func (*Source) ReadOnly() error { return nil }

var errUnreadable = errors.New("see its MemberCluster")

// Explain implements fleet.Catalog. The remedies are those that the rules gave the manager on
// its full samples. The status's workloads, which may be only the first few, are just for show.
func (*Source) Explain(_ context.Context, di *v1.DisasterInstance, _ fleet.Sampler) fleet.Explanation {
	side := func(cluster v1.ClusterName, count func(v1.WorkloadStatus) *int32) (sample drift.Sample) {
		if slices.ContainsFunc(di.Status.UnreadableClusters, func(c v1.UnreadableCluster) bool { return c.Name == cluster }) {
			sample.Err = errUnreadable
		}
		for _, w := range di.Status.Workloads {
			if replicas := count(w); replicas != nil {
				sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: w.WorkloadRef, Replicas: *replicas, Trigger: w.Trigger})
			}
		}
		return sample
	}
	primary, secondary := di.Status.PrimaryCluster, di.Status.SecondaryCluster
	return fleet.Explanation{Remedies: di.Status.Remedies, Samples: drift.Samples{
		primary:   side(primary, func(w v1.WorkloadStatus) *int32 { return w.Primary }),
		secondary: side(secondary, func(w v1.WorkloadStatus) *int32 { return w.Secondary }),
	}}
}
