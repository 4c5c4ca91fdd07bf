package member

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	if w.Replicas > 0 {
		if err := s.HandOver(ctx, c, w); err != nil {
			return err
		}
	}
	// A Scale cannot say that the field is absent.
	if at.Scale && w.Value == "" {
		return s.scaleRequest(c, at, w).Do(ctx).Error()
	}
	return withoutObject(s.patch(c, at, w.WorkloadRef).Body(kind.Stop.Patch(w)).Do(ctx).Error())
}

// HandOver keeps a trigger from making the runs up to MadeUntil when it next starts, if its kind would make them.
func (s Scaler) HandOver(ctx context.Context, c kubernetes.Interface, w v1.Workload) error {
	kind := s.Kinds.Named(w.Kind)
	if kind == nil || kind.Handover == nil || s.MadeUntil.IsZero() {
		return nil
	}
	patch := kind.Handover(s.MadeUntil.UTC().Format(time.RFC3339))
	return s.patch(c, Location{GroupVersionResource: kind.Resource}, w.WorkloadRef).SubResource("status").Body([]byte(patch)).Do(ctx).Error()
}

// withoutObject shortens the refusal of an unknown field, which quotes the whole object before the cause.
func withoutObject(err error) error {
	const marker = "strict decoding error: "
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), marker) {
		return err
	}
	return apierrors.NewBadRequest("its schema lacks the field that stops it: " + err.Error()[strings.LastIndex(err.Error(), marker)+len(marker):])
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
