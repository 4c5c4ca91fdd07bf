package testudo

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
)

// Routes implements fleet.Admission. Their entries are in config/testudo/webhook.yaml.
func (s *Source) Routes() []fleet.Route {
	return []fleet.Route{
		{Path: "/testudo/operations", Read: s.readOperation},
		{Path: "/testudo/triggers", Read: s.readTrigger},
		{Path: "/testudo/overrides", Read: readOverride},
	}
}

func objectOf[T any](req admission.Request) (*T, error) {
	if len(req.Object.Raw) == 0 {
		return nil, errors.New("the admission request has no object")
	}
	object := new(T)
	if err := json.Unmarshal(req.Object.Raw, object); err != nil {
		return nil, fmt.Errorf("the admission request's object is malformed: %w", err)
	}
	return object, nil
}

func (s *Source) readOperation(ctx context.Context, req admission.Request) (fleet.Request, error) {
	op, err := objectOf[Operation](req)
	if err != nil {
		return fleet.Request{}, err
	}
	op.Namespace = req.Namespace
	kind := op.Spec.OperationType
	asked := fleet.Request{What: fmt.Sprintf("%.32s of %.253s", kind, op.Spec.InstanceName)}
	if op.Spec.GroupName != "" {
		asked.What = fmt.Sprintf("%.32s of DisasterGroup %.253s", kind, op.Spec.GroupName)
	}
	names, err := op.Instances(ctx, s.Live)
	if err != nil {
		// Adding driftguard must not stop Testudo from failing over.
		return fleet.Request{Doubt: "driftguard cannot read the group, so drift cannot be ruled out"}, nil
	}

	for _, name := range names {
		key := types.NamespacedName{Namespace: req.Namespace, Name: name}
		switch e := s.Fleet.Get(key); {
		case kind == v1.OperationFailover || kind == v1.OperationReprotect || kind == v1.OperationUndo || kind.IsSync():
			asked.Trusts = append(asked.Trusts, key)
		case kind == OperationDrill && asked.Wakes == nil && e != nil && op.DrillsInto(e.Instance.SecondaryCluster, e.Scope.Namespaces):
			asked.Wakes = e
		}
	}
	return asked, nil
}

type manualSync struct {
	Spec struct {
		Instance string `json:"instance"`
	} `json:"spec"`
}

// readTrigger is called only when spec.trigger.manual changes.
func (s *Source) readTrigger(_ context.Context, req admission.Request) (fleet.Request, error) {
	object, err := objectOf[manualSync](req)
	if err != nil {
		return fleet.Request{}, err
	}
	if (fleet.Operator{Helpers: s.users}).Is(req.UserInfo.Username) {
		return fleet.Request{}, nil
	}
	return fleet.Request{
		What:   fmt.Sprintf("triggering %s %s", req.Kind.Kind, req.Name),
		Trusts: []types.NamespacedName{{Namespace: req.Namespace, Name: object.Spec.Instance}},
	}, nil
}

// readOverride is called only when an override annotation changes.
func readOverride(_ context.Context, req admission.Request) (fleet.Request, error) {
	object, err := objectOf[metav1.PartialObjectMetadata](req)
	if err != nil {
		return fleet.Request{}, err
	}
	return fleet.Request{What: fmt.Sprintf("DisasterInstance %s/%s", req.Namespace, req.Name), Overrides: object}, nil
}
