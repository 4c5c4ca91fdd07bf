package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/workload"
)

const parallelPromotions = 8

// promoted is the JSON of promote.
type promoted struct {
	// Items are the workloads to raise, and their counts.
	Items []v1.Workload `json:"items"`
	// NotStarted are those that are not running and ready in the end.
	NotStarted []notStarted `json:"notStarted,omitempty"`
}

type promoteOptions struct {
	all     bool
	timeout time.Duration
}

func (s *session) promote() *cobra.Command {
	var o promoteOptions
	cmd := s.asks(&cobra.Command{
		Use: "promote NAME --context CONTEXT", Short: "Start a member by itself, when the hub is gone too",
		Args: func(_ *cobra.Command, names []string) error {
			if o.all == (len(names) == 1) || len(names) > 1 {
				return errors.New("give either one NAME or --all, as in:\n  kubectl driftguard promote NAME --context CONTEXT")
			}
			if o.timeout <= 0 {
				return errors.New("--timeout must be above zero")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error { return s.runPromote(cmd.Context(), names, o) },
	})
	cmd.Flags().BoolVar(&o.all, "all", false, "every instance that the member remembers")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute, "how long to wait for the workloads to be ready")
	return cmd
}

func (s *session) runPromote(ctx context.Context, names []string, o promoteOptions) error {
	c, err := s.namedMember()
	if err != nil {
		return err
	}
	if o.all {
		if names, err = s.rememberedInstances(ctx, c); err != nil {
			return err
		}
	}
	here := cmp.Or(enforce.Owner(ctx, c.clientset), "MEMBER")
	// In a disaster, one instance that cannot be promoted must not hold back the rest.
	var promotions []*promotion
	var failures error
	result := promoted{Items: []v1.Workload{}}
	for _, name := range names {
		p, err := s.planPromotion(ctx, c, name)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		if o.all && p.primary == here && p.inService {
			s.say("%s is left alone: it runs here, as the primary.", name)
			continue
		}
		promotions, result.Items = append(promotions, p), append(result.Items, p.raises...)
		s.showPromotion(p)
	}
	if len(promotions) == 0 {
		return errors.Join(emit(s.console, result), failures)
	}
	if failures != nil {
		s.say("Left out: %v", failures)
	}
	s.say("This cannot stop the other side. If that is running, there will be two writers until the hub is back and fences it.")
	if ok, err := s.confirm(ctx); !ok {
		return errors.Join(unchanged(s.console, err, result), failures)
	}

	// Every instance is started before any is waited for.
	deadline := time.Now().Add(o.timeout)
	eachPromotion(promotions, func(p *promotion) { p.start(ctx, c) })
	s.say("Waiting up to %s for the workloads to be ready.", o.timeout)
	eachPromotion(promotions, func(p *promotion) {
		p.awaitReady(ctx, c, deadline)
		p.raise(ctx, c, drift.Triggers(p.raises), nil)
		p.handOver(ctx, c)
	})

	for _, p := range promotions {
		result.NotStarted = append(result.NotStarted, p.notStarted...)
		failures = errors.Join(failures, p.failure())
	}
	s.showAftermath(here, promotions)
	return errors.Join(emit(s.console, result), failures)
}

func eachPromotion(promotions []*promotion, do func(*promotion)) {
	var group errgroup.Group
	group.SetLimit(parallelPromotions)
	for _, p := range promotions {
		group.Go(func() error {
			do(p)
			return nil
		})
	}
	_ = group.Wait()
}

func (s *session) rememberedInstances(ctx context.Context, c *cluster) ([]string, error) {
	configMaps, err := c.clientset.CoreV1().ConfigMaps(s.namespace()).List(ctx, metav1.ListOptions{LabelSelector: v1.LabelInstance})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, configMap := range configMaps.Items {
		names = append(names, configMap.Labels[v1.LabelInstance])
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("this member remembers no instance in the namespace %s", s.namespace())
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *session) showPromotion(p *promotion) {
	s.say("Plan: promote %s on %s without the hub", p.key.Name, *s.flags.Context)
	if p.primary != "" {
		s.say("  record the promotion there, where %s was last known as the primary", p.primary)
	} else {
		s.say("  record the promotion there")
	}
	s.say("  label %s with %s=true", strings.Join(p.scope.Namespaces, ", "), v1.LabelOverride)
	for _, w := range p.raises {
		if w.Value == "" {
			s.say("  raise %s to %d", w.WorkloadRef, w.Replicas)
		} else {
			s.say("  start %s", w.WorkloadRef)
		}
	}
	for _, w := range p.notStarted {
		s.say("  cannot start %s", w)
	}
}

func (s *session) showAftermath(here v1.ClusterName, promotions []*promotion) {
	var namespaces []string
	for _, p := range promotions {
		namespaces = append(namespaces, p.scope.Namespaces...)
		if p.adoptable() {
			s.say("%s: %d workload(s) are ready. A hub that returns makes this side primary and fences the other, unless it has made a move that this member has not heard of.", p.key.Name, len(p.runs))
			continue
		}
		repair := rules.Remedy{Operation: &v1.DisasterOperationSpec{OperationType: v1.OperationRepair, ToCluster: here}}
		s.say("%s: a hub that returns will not adopt this promotion as it stands. To keep this side then, run: %s",
			p.key.Name, repair.Command(rules.Instance{Namespace: p.key.Namespace, Name: p.key.Name}))
	}
	slices.Sort(namespaces)
	s.say("Once the hub shows this side as the primary, enforce again with: kubectl --context %s label namespace %s %s-",
		workload.ShellWord(*s.flags.Context), strings.Join(slices.Compact(namespaces), " "), v1.LabelOverride)
}
