package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
)

const policyWait = 5 * time.Second

func (s *session) override() *cobra.Command {
	var length time.Duration
	var reason string
	var end bool
	cmd := s.asks(s.onInstance("override NAME --for 30m --reason TEXT", "Allow scaling by hand for a while", func(ctx context.Context, di *v1.DisasterInstance) error {
		// A nil value removes an annotation.
		annotations := map[string]*string{v1.AnnotationOverrideUntil: nil, v1.AnnotationOverrideReason: nil}
		plan := "end the override of " + di.Name
		if !end {
			if length <= 0 || length > rules.MaxOverride {
				return errors.New("--for must be above zero, and at most 24h")
			}
			until := time.Now().Add(length).UTC().Format(time.RFC3339)
			annotations[v1.AnnotationOverrideUntil], annotations[v1.AnnotationOverrideReason] = &until, &reason
			plan = "until " + until + ", scaling the workloads of " + di.Name + " is only warned of, even if it starts a second writer"
		}
		body, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
		patch := client.RawPatch(types.MergePatchType, body)
		from, err := s.source()
		if err != nil {
			return err
		}
		if err := s.current.Patch(ctx, from.Object(di), patch, client.DryRunAll); err != nil {
			return err
		}
		s.say("Plan: %s.", plan)
		if ok, err := s.confirm(ctx); !ok {
			return unchanged(s.console, err, statusOf(di))
		}
		stored := from.Object(di)
		if err := s.current.Patch(ctx, stored, patch); err != nil {
			return err
		}
		di.Annotations = stored.GetAnnotations()
		s.awaitPolicies(ctx, di)
		s.say("Done.")
		return emit(s.console, statusOf(di))
	}))
	flags := cmd.Flags()
	flags.DurationVar(&length, "for", 30*time.Minute, "how long, at most 24h")
	flags.StringVar(&reason, "reason", "", "why; it is recorded with your name")
	flags.BoolVar(&end, "end", false, "end the override now")
	cmd.MarkFlagsOneRequired("reason", "end")
	cmd.MarkFlagsMutuallyExclusive("reason", "end")
	return cmd
}

// awaitPolicies gives the members that enforce by policy time to load the override, so that the next command finds it in force.
func (s *session) awaitPolicies(ctx context.Context, di *v1.DisasterInstance) {
	byPolicy := func(name v1.ClusterName) bool {
		var mc v1.MemberCluster
		return s.current.Get(ctx, client.ObjectKey{Name: string(name)}, &mc) == nil && mc.Spec.Enforcement == v1.EnforcementPolicy
	}
	if !slices.ContainsFunc(rules.Of(di).Clusters(), byPolicy) {
		return
	}
	end, _ := rules.OverrideEnd(di.Annotations, time.Now())
	if await(ctx, policyWait, func(ctx context.Context) (bool, error) {
		var now v1.DisasterInstance
		err := s.current.Get(ctx, client.ObjectKeyFromObject(di), &now)
		return enforce.HasOverride(now.Status.Conditions, end), err
	}) != nil {
		s.say("Warning: not every member that enforces by policy was seen to have this within %s. One that the hub cannot reach keeps its old policy.", policyWait)
	}
}
