package member

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// Scaler stops and starts workloads, as driftguard's field manager.
type Scaler struct {
	Kinds workload.Set
	// MadeUntil is the time up to which a trigger that is started must leave its runs out.
	MadeUntil time.Time
	DryRun    bool
}

// Scale puts a workload into a state.
func (s Scaler) Scale(ctx context.Context, c kubernetes.Interface, w v1.Workload) error {
	kind := s.Kinds.Named(w.Kind)
	if kind == nil {
		return fmt.Errorf("%s is of none of the kinds %s", w.WorkloadRef, s.Kinds)
	}
	at, err := forWriting(ctx, c, kind)
	if err != nil {
		return err
	}
	if at.Resource == "" {
		return fmt.Errorf("the member no longer serves the kind %s", kind.Alias)
	}
	if handover := kind.HandoverPatch(s.MadeUntil); handover != nil && w.Replicas > 0 {
		if err := s.patch(c, at, w.WorkloadRef).SubResource("status").Body(handover).Do(ctx).Error(); err != nil {
			return err
		}
	}
	// A Scale cannot say that the field is absent.
	if at.Scale && w.Value == "" {
		return s.scaleRequest(c, at, w).Do(ctx).Error()
	}
	return s.patch(c, at, w.WorkloadRef).Body(kind.Stop.Patch(w)).Do(ctx).Error()
}

// ScaleDeployment returns the Scale that results.
func ScaleDeployment(ctx context.Context, c kubernetes.Interface, w v1.Workload) (runtime.Object, error) {
	return Scaler{}.scaleRequest(c, Location{GroupVersionResource: workload.Deployment.Resource}, w).Do(ctx).Get()
}

func (s Scaler) scaleRequest(c kubernetes.Interface, at Location, w v1.Workload) *rest.Request {
	return s.patch(c, at, w.WorkloadRef).SubResource("scale").Body(fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, w.Replicas))
}

func (s Scaler) patch(c kubernetes.Interface, at Location, ref v1.WorkloadRef) *rest.Request {
	request := about(c.CoreV1().RESTClient().Patch(types.MergePatchType), at.GroupVersionResource, ref.Namespace).Name(ref.Name)
	if s.DryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	// A field that the kind lacks would be dropped in silence, and nothing would stop.
	return request.Param("fieldManager", v1.FieldManager).Param("fieldValidation", metav1.FieldValidationStrict)
}
