package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/readiness"
)

func (s *session) preflight() *cobra.Command {
	var contexts memberContexts
	cmd := s.onInstance("preflight NAME", "Check now whether a failover would work", func(ctx context.Context, di *v1.DisasterInstance) error {
		scope, err := drift.NewScope(di.Spec.Namespaces, di.Spec.LabelSelector)
		if err != nil {
			return err
		}
		if di.Status.PrimaryCluster == "" {
			return fmt.Errorf("%s has no roles yet; is the manager running?", di.Name)
		}
		gatherer := readiness.Gatherer{
			Hub: s.current.clientset, Jobs: s.current, Home: s.namespace(),
			Reach: func(ctx context.Context, name v1.ClusterName) (kubernetes.Interface, error) {
				c, err := s.reach(ctx, name, contexts)
				if err != nil {
					s.write(s.ErrOut, "Warning: "+err.Error())
				}
				return c, err
			},
		}
		report := gatherer.Run(ctx, rules.Of(di), scope)
		if s.format == "" {
			s.showReport(di.Name, report)
		}
		if fails := len(report.With(v1.ResultFail)); fails > 0 {
			err = fmt.Errorf("a failover of %s to %s would not work: %d finding(s) are Fail", di.Name, report.Standby, fails)
		}
		return errors.Join(emit(s.console, report), err)
	})
	contexts.bind(cmd)
	return cmd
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
