package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/engine"
)

// siteResult is what became of one instance in the failover of a site.
type siteResult struct {
	Instance  string `json:"instance"`
	Operation string `json:"operation,omitempty"`
	// State is Pending for one that a dry run would move.
	State   v1.Progress `json:"state"`
	Message string      `json:"message,omitempty"`

	di        *v1.DisasterInstance
	op        *v1.DisasterOperation
	rehearsed engine.Rehearsal
}

// addSiteFailover gives failover its --all form.
func (s *session) addSiteFailover(cmd *cobra.Command, r *request) {
	flags := cmd.Flags()
	all := flags.Bool("all", false, "every instance whose primary is --from")
	from := flags.String("from", "", "with --all, the cluster to leave")
	concurrency := flags.Int("concurrency", 4, "with --all, how many move at once")
	cmd.MarkFlagsRequiredTogether("all", "from")

	oneArg, runOne := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !*all:
			return oneArg(cmd, args)
		case len(args) > 0:
			return errors.New("give either a NAME or --all")
		case *concurrency < 1:
			return errors.New("--concurrency must be at least 1")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*all {
			return runOne(cmd, args)
		}
		return s.failOverSite(cmd.Context(), v1.ClusterName(*from), *concurrency, r)
	}
}

func (s *session) failOverSite(ctx context.Context, from v1.ClusterName, concurrency int, r *request) error {
	if _, err := s.managed(); err != nil {
		return err
	}
	instances, err := s.instances(ctx)
	if err != nil {
		return err
	}
	var results []*siteResult
	var group errgroup.Group
	group.SetLimit(concurrency)
	for n := range instances {
		if di := &instances[n]; di.Status.PrimaryCluster == from {
			result := &siteResult{Instance: di.Name, State: v1.Pending, Message: "moves to " + string(di.Status.SecondaryCluster), di: di}
			results = append(results, result)
			group.Go(func() error {
				s.planSiteMove(ctx, result, r)
				return nil
			})
		}
	}
	_ = group.Wait()
	if len(results) == 0 {
		return fmt.Errorf("no instance has %s as its primary", from)
	}

	s.say("Plan: failover of %d instance(s) from %s, %d at a time", len(results), from, concurrency)
	for _, result := range results {
		s.say("  %s: %s", result.Instance, result.Message)
		if result.State == v1.Pending {
			s.showMove(result.di, r.spec, result.rehearsed)
		}
	}
	if r.spec.Force || r.spec.SkipFinalSync {
		s.say("No sync runs first: whatever only %s holds does not move.", from)
	}
	if r.spec.Force || r.spec.SkipScaleDownSource {
		s.say("%s may still be running when the other sides start.", from)
	}
	ok, err := s.confirm(ctx)
	if err != nil {
		return err
	}
	for _, result := range results {
		if ok && result.State == v1.Pending {
			group.Go(func() error {
				err := s.execute(ctx, result.op, func(step v1.Step) { s.say("  %s: %s: %s", result.Instance, step.Name, step.Message) })
				result.Operation, result.State, result.Message = result.op.Name, v1.Completed, result.op.Status.Message
				if err != nil {
					result.State, result.Message = v1.Failed, plainly(err)
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return s.summarize(results, ok)
}

func (s *session) planSiteMove(ctx context.Context, result *siteResult, r *request) {
	var err error
	if result.op, err = s.propose(ctx, result.di, r); err != nil {
		result.State, result.Message = v1.Failed, plainly(err)
		return
	}
	result.rehearsed, err = s.rehearse(ctx, result.op)
	if err != nil && s.dryRun {
		result.State, result.Message = v1.Failed, plainly(err)
	} else if err != nil {
		result.Message += ", but " + plainly(err)
	}
}

func (s *session) summarize(results []*siteResult, ran bool) error {
	var failures []error
	for _, result := range results {
		if result.State == v1.Failed {
			failures = append(failures, fmt.Errorf("%s: %s", result.Instance, result.Message))
		}
	}
	if ran {
		partial := len(slices.DeleteFunc(slices.Clone(results), func(r *siteResult) bool {
			return r.op == nil || r.op.Status.Outcome != v1.OutcomeApplied || r.State != v1.Failed
		}))
		s.say("%d moved, %d did not.", len(results)-len(failures)+partial, len(failures)-partial)
		if partial > 0 {
			s.say("%d of those that moved are not fully running.", partial)
		}
	}
	return errors.Join(append(failures, emit(s.console, list[*siteResult]{results}))...)
}
