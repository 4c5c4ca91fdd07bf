package plugin

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
)

// instanceStatus is the JSON of an instance. All of it is echoed from the hub.
type instanceStatus struct {
	Name      string  `json:"name"`
	Namespace string  `json:"namespace"`
	Mode      v1.Mode `json:"mode,omitempty"`
	// OverrideUntil is the annotation, which may lie in the past.
	OverrideUntil string `json:"overrideUntil,omitempty"`

	v1.DisasterInstanceStatus `json:",inline"`

	ConditionSummary conditionSummary `json:"conditionSummary"`
}

type conditionSummary struct {
	RoleDrift *metav1.Condition `json:"roleDrift"`
}

// list is the JSON of a verb that concerns many.
type list[T any] struct {
	Items []T `json:"items"`
}

func statusOf(di *v1.DisasterInstance) instanceStatus {
	return instanceStatus{
		Name: di.Name, Namespace: di.Namespace, Mode: di.Spec.Mode, OverrideUntil: di.Annotations[v1.AnnotationOverrideUntil],
		DisasterInstanceStatus: di.Status,
		ConditionSummary:       conditionSummary{meta.FindStatusCondition(di.Status.Conditions, v1.ConditionRoleDrift)},
	}
}

func (s *session) status() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use: "status [NAME]", Short: "Show the instances, worst first", Args: cobra.MaximumNArgs(1), ValidArgsFunction: s.completeInstances,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx := cmd.Context()
			shown, err := s.statuses(ctx, names)
			if err != nil {
				return err
			}
			err = s.showStatuses(shown, names)
			for watch && err == nil {
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(time.Second):
				}
				// A list each second needs no resuming, and outlasts a hub that comes and goes.
				if now, listErr := s.statuses(ctx, names); listErr != nil && ctx.Err() == nil {
					s.complain(listErr)
				} else if listErr == nil && s.differ(shown, now) {
					s.say("\n%s", time.Now().Format(time.TimeOnly))
					shown, err = now, s.showStatuses(now, names)
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print again on every change")
	return cmd
}

func (s *session) statuses(ctx context.Context, names []string) ([]instanceStatus, error) {
	if len(names) == 1 {
		di, err := s.instance(ctx, names[0])
		if err != nil {
			return nil, err
		}
		return []instanceStatus{statusOf(di)}, nil
	}
	instances, err := s.instances(ctx)
	statuses := make([]instanceStatus, len(instances))
	for n := range instances {
		statuses[n] = statusOf(&instances[n])
	}
	slices.SortFunc(statuses, func(a, b instanceStatus) int {
		return cmp.Or(cmp.Compare(b.severity(), a.severity()), cmp.Compare(a.Name, b.Name))
	})
	return statuses, err
}

func (s *session) differ(a, b []instanceStatus) bool {
	if s.format == "" {
		// Ages that have only grown are no news.
		now := time.Now()
		return !reflect.DeepEqual(rowsOf(a, now), rowsOf(b, now))
	}
	return !reflect.DeepEqual(a, b)
}

func (s *session) showStatuses(statuses []instanceStatus, names []string) error {
	switch {
	case s.format != "" && len(names) == 1:
		return emit(s.console, statuses[0])
	case s.format != "":
		return emit(s.console, list[instanceStatus]{statuses})
	case len(statuses) == 0:
		s.say("There are no instances in %s. Create one with: kubectl driftguard protect NAME --config CONFIG --namespaces NS", s.namespace())
	default:
		s.table("", []string{"NAME", "STATE", "PRIMARY", "DRIFT", "NOTES", "SYNCED", "CHECKED"}, rowsOf(statuses, time.Now()))
	}
	return nil
}
