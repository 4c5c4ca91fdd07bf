package testudo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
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
	continues, groupErr := s.continuesPast(ctx, op, req.UserInfo.Username)
	if err != nil || groupErr != nil {
		// Adding driftguard must not stop Testudo from failing over.
		return fleet.Request{Doubt: "driftguard cannot read the group, so drift cannot be ruled out"}, nil
	}
	for _, name := range sets.List(sets.New(names...)) {
		asked.Concerns = append(asked.Concerns, types.NamespacedName{Namespace: req.Namespace, Name: name})
	}
	asked.Judge = func(entry *fleet.Entry, samples drift.Samples) rules.Decision {
		now := situationOf(entry, samples)
		d := now.operation(op)
		// A child gets no further than its instance's lock only once that is on record. Testudo sends it again.
		if continues && (op.Spec.GroupName != "" || entry.Instance.Locked()) {
			d = now.leftBehind(op, d)
		}
		if beside := s.besideOthers(now, op, names); beside.Answer > d.Answer {
			return beside
		}
		return d
	}
	return asked, nil
}

func (s *Source) isTestudo(user string) bool {
	return fleet.Operator{Helpers: s.users, Except: s.consoleUsers}.Is(user)
}

// continuesPast reports whether the operation is one whose failure on an instance does not end its group's.
// A child needs no look at its group: one that stops at a failure is ended by the child's too.
func (s *Source) continuesPast(ctx context.Context, op *Operation, user string) (bool, error) {
	if op.Spec.GroupName == "" {
		return op.ofGroup() && s.isTestudo(user), nil
	}
	g, err := get[group](ctx, s.Live, KindGroup, client.ObjectKey{Namespace: op.Namespace, Name: op.Spec.GroupName})
	return err == nil && g.continues(), client.IgnoreNotFound(err)
}

type manualSync struct {
	Spec struct {
		Instance string `json:"instance"`
	} `json:"spec"`
}

// readTrigger is called only when spec.trigger.manual changes.
func (s *Source) readTrigger(ctx context.Context, req admission.Request) (fleet.Request, error) {
	object, err := objectOf[manualSync](req)
	if err != nil {
		return fleet.Request{}, err
	}
	key := types.NamespacedName{Namespace: req.Namespace, Name: object.Spec.Instance}
	syncIsAskedFor := func() bool {
		flying, _ := InFlight(ctx, s.Live, key.Namespace)
		// A group's was not meant for this instance in particular, and may have waited since before the override.
		return slices.ContainsFunc(flying[key], func(op *Operation) bool { return op.Spec.OperationType.IsSync() && !op.ofGroup() })
	}
	return fleet.Request{
		What:     fmt.Sprintf("triggering %s %s", req.Kind.Kind, req.Name),
		Concerns: []types.NamespacedName{key},
		Judge: func(entry *fleet.Entry, samples drift.Samples) rules.Decision {
			if s.isTestudo(req.UserInfo.Username) {
				return situationOf(entry, samples).ownTrigger(syncIsAskedFor)
			}
			return situationOf(entry, samples).sync()
		},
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
