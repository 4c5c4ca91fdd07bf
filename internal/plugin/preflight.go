package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/rehearsal"
)

func (s *session) preflight() *cobra.Command {
	var contexts memberContexts
	cmd := s.onInstance("preflight NAME", "Check now whether a failover would work", func(ctx context.Context, di *v1.DisasterInstance) error {
		if di.Status.PrimaryCluster == "" {
			return fmt.Errorf("%s has no roles yet; is the manager running?", di.Name)
		}
		report, err := s.checkReadiness(ctx, di, contexts)
		if err != nil {
			return err
		}
		if s.format == "" {
			s.showReport(di.Name, report)
		}
		if fails := len(report.With(v1.ResultFail)); fails > 0 {
			err = fmt.Errorf("a failover of %s to %s would not work: %d finding(s) are Fail", di.Name, report.Standby, fails)
		} else if report.Incomplete {
			err = fmt.Errorf("it is not known whether a failover of %s would work: some checks could not look", di.Name)
		}
		return errors.Join(emit(s.console, report), err)
	})
	contexts.bind(cmd)
	return cmd
}

// checkReadiness has the manager look, unless the caller names credentials, or the manager cannot be asked.
func (s *session) checkReadiness(ctx context.Context, di *v1.DisasterInstance, contexts memberContexts) (readiness.Report, error) {
	if _, foreign := s.managed(); foreign != nil || len(contexts) > 0 {
		return s.checkFromHere(ctx, di, contexts)
	}
	answer, err := s.ask(ctx, rehearsal.Readiness, &v1.DisasterOperation{
		ObjectMeta: metav1.ObjectMeta{Namespace: di.Namespace, GenerateName: di.Name + "-"},
		Spec:       v1.DisasterOperationSpec{InstanceName: di.Name, OperationType: v1.OperationFailover},
	})
	if err != nil {
		s.write(s.ErrOut, "Warning: the checks run from here, as "+plainly(err))
		return s.checkFromHere(ctx, di, contexts)
	}
	if di.Status.LastCheckTime != nil && !slices.Equal(answer.Report.Worst(), di.Status.Findings) {
		// Only the leader's own runs reach the status. If this request fails, the next periodic one does it.
		recheck := di.DeepCopy()
		metav1.SetMetaDataAnnotation(&recheck.ObjectMeta, v1.AnnotationRecheck, time.Now().UTC().Format(time.RFC3339Nano))
		_ = s.current.Patch(ctx, recheck, client.MergeFrom(di))
	}
	return answer.Report, nil
}

func (s *session) checkFromHere(ctx context.Context, di *v1.DisasterInstance, contexts memberContexts) (readiness.Report, error) {
	scope, err := drift.NewScope(di.Spec.Namespaces, di.Spec.LabelSelector)
	if err != nil {
		return readiness.Report{}, err
	}
	from, err := s.source()
	if err != nil {
		return readiness.Report{}, err
	}
	if scope.Kinds, err = s.chooseKinds(ctx, di.Spec.Kinds); err != nil {
		return readiness.Report{}, err
	}
	instances, err := from.Instances(ctx)
	if err != nil {
		return readiness.Report{}, err
	}
	gatherer := readiness.Gatherer{
		Hub: s.current.clientset, Jobs: s.current, Home: s.namespace(), Kinds: from.KnownKinds,
		Neighbours: func(_ types.NamespacedName, _ drift.Scope, cluster v1.ClusterName) []drift.Scope {
			return s.neighbours(ctx, di, instances, cluster)
		},
		Own: func(name v1.ClusterName) bool { return contexts[string(name)] != "" },
		Reach: func(ctx context.Context, name v1.ClusterName) (kubernetes.Interface, error) {
			c, err := s.reach(ctx, name, contexts)
			if err != nil {
				s.write(s.ErrOut, "Warning: "+err.Error())
			}
			return c, err
		},
	}
	return gatherer.Run(ctx, rules.Of(di), scope), nil
}

// neighbours returns the scopes of the other instances that share a namespace with one, on a cluster.
func (s *session) neighbours(ctx context.Context, di *v1.DisasterInstance, instances []v1.DisasterInstance, cluster v1.ClusterName) (scopes []drift.Scope) {
	for _, other := range instances {
		if other.UID == di.UID || !slices.Contains(rules.Of(&other).Clusters(), cluster) || !sets.New(other.Spec.Namespaces...).HasAny(di.Spec.Namespaces...) {
			continue
		}
		// An instance whose spec is at fault covers nothing.
		scope, _ := drift.NewScope(other.Spec.Namespaces, other.Spec.LabelSelector)
		scope.Kinds, _ = s.chooseKinds(ctx, other.Spec.Kinds)
		scopes = append(scopes, scope)
	}
	return scopes
}

func (s *session) showReport(name string, report readiness.Report) {
	s.say("Failover of %s from %s to %s:\n", name, report.Primary, report.Standby)
	colours := map[v1.Result]colour{v1.ResultPass: green, v1.ResultSkipped: plain, v1.ResultWarn: yellow, v1.ResultFail: red}
	var rows []row
	for _, outcome := range report.Checks {
		rows = append(rows, row{colours[outcome.Result], []string{string(outcome.Check), string(outcome.Result)}})
	}
	s.table("", []string{"CHECK", "RESULT"}, rows)
	s.say("")
	for _, finding := range report.Findings {
		s.say("%s %s", finding.Result, finding)
		if finding.Fix != "" {
			s.say("  Fix: %s", finding.Fix)
		}
	}
}
