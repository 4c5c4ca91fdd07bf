package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

const protectTimeout = 15 * time.Second

func (s *session) protect() *cobra.Command {
	var spec v1.DisasterInstanceSpec
	var selector string
	var kinds []string
	var contexts memberContexts
	cmd := s.asks(named("protect NAME --config CONFIG --namespaces NS,...", "Preview an application's workloads, and guard it", func(ctx context.Context, name string) (err error) {
		if selector != "" {
			if spec.LabelSelector, err = metav1.ParseToLabelSelector(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
		}
		spec.Kinds = workload.Aliases(kindNames(kinds))
		di := &v1.DisasterInstance{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace(), Name: name}, Spec: spec}
		if err := s.preview(ctx, di, contexts); err != nil {
			return err
		}
		ok, err := s.confirm(ctx)
		if ok {
			err = s.create(ctx, di)
		}
		if err != nil {
			return err
		}
		di.SetGroupVersionKind(v1.GroupVersion.WithKind("DisasterInstance"))
		return emit(s.console, di)
	}))
	flags := cmd.Flags()
	flags.StringVar(&spec.Config, "config", "", "the DisasterConfig that names the two clusters")
	flags.StringSliceVar(&spec.Namespaces, "namespaces", nil, "the application's namespaces")
	flags.StringVarP(&selector, "selector", "l", "", "only the workloads with these labels")
	flags.StringSliceVar(&kinds, "kinds", nil, "the kinds to cover, in place of those that are found in use")
	flags.StringVar((*string)(&spec.Mode), "mode", string(v1.ModeEnforce), "Enforce, Strict or Warn")
	contexts.bind(cmd)
	_, _ = cmd.MarkFlagRequired("config"), cmd.MarkFlagRequired("namespaces")
	return cmd
}

func (s *session) preview(ctx context.Context, di *v1.DisasterInstance, contexts memberContexts) error {
	hub, err := s.managed()
	if err != nil {
		return err
	}
	if err := hub.Create(ctx, di.DeepCopy(), client.DryRunAll); err != nil {
		return explainNoCRD(err)
	}
	var config v1.DisasterConfig
	scope, err := drift.NewScope(di.Spec.Namespaces, di.Spec.LabelSelector)
	if err = errors.Join(err, hub.Get(ctx, client.ObjectKey{Name: di.Spec.Config}, &config)); err != nil {
		return err
	}
	primary, secondary := config.Spec.SourceCluster, config.Spec.TargetCluster
	if len(di.Spec.Kinds) == 0 {
		scope.Kinds, err = s.kindsInUse(ctx, scope, contexts, primary, secondary)
	} else {
		scope.Kinds, err = s.chooseKinds(ctx, di.Spec.Kinds)
	}
	if err != nil {
		return err
	}
	if scope.Kinds != nil {
		di.Spec.Kinds = scope.Kinds.Aliases()
		s.say("Kinds: %s\n", scope.Kinds)
	}
	samples := s.sample(ctx, scope, contexts, primary, secondary)
	verdict := drift.Judge(primary, secondary, samples)

	s.showWorkloads(primary, secondary, samples)
	s.say("\nRoleDrift would be %s (%s): %s.", verdict.Status, verdict.Reason, verdict.Cause)
	if verdict.Status == metav1.ConditionTrue {
		s.say("The instance would be locked at once.")
	}
	s.say("Plan: create DisasterInstance %s in %s mode.", s.key(di.Name), di.Spec.Mode)
	return nil
}

func (s *session) create(ctx context.Context, di *v1.DisasterInstance) error {
	if err := s.current.Create(quietly(ctx), di); err != nil {
		return err
	}
	err := await(ctx, protectTimeout, func(ctx context.Context) (bool, error) {
		err := s.current.Get(ctx, client.ObjectKeyFromObject(di), di)
		connecting := slices.ContainsFunc(di.Status.UnreadableClusters, func(c v1.UnreadableCluster) bool { return c.Reason == v1.ReasonConnecting })
		return meta.IsStatusConditionTrue(di.Status.Conditions, v1.ConditionEnforcing) && !connecting, err
	})
	if err != nil {
		return fmt.Errorf("%s is created, but %s", di.Name, whyNotEnforcing(di.Status.Conditions))
	}
	if len(di.Status.UnreadableClusters) > 0 {
		return fmt.Errorf("%s is created, but %s", di.Name, cause(meta.FindStatusCondition(di.Status.Conditions, v1.ConditionRoleDrift).Message))
	}
	s.say("%s is %s, and both members enforce it.", di.Name, statusOf(di).state(time.Now()))
	if di.Status.FSMState == v1.StatePending && len(di.Status.Remedies) > 0 {
		s.say("To get it protected:%s", rules.RemedyLines(di.Status.Remedies...))
	}
	return nil
}

func whyNotEnforcing(conditions []metav1.Condition) string {
	for _, t := range []string{v1.ConditionConnected, v1.ConditionEnforcing} {
		if c := meta.FindStatusCondition(conditions, t); c != nil && c.Status != metav1.ConditionTrue {
			return fmt.Sprintf("%s=%s (%s): %s", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	return "the manager has not reported on it; is it running?"
}
