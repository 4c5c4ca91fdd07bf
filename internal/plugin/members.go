package plugin

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/member"
)

// memberContexts maps members to the user's own contexts.
type memberContexts map[string]string

func (m *memberContexts) bind(cmd *cobra.Command) {
	cmd.Flags().StringToStringVar((*map[string]string)(m), "member-context", nil, "MEMBER=CONTEXT, in place of the member's Secret")
	cmd.Flags().Lookup("member-context").DefValue = ""
}

// reach returns a client for a member: through the user's context if one is given, else with the hub's credentials.
func (s *session) reach(ctx context.Context, name v1.ClusterName, contexts memberContexts) (kubernetes.Interface, error) {
	if own, ok := contexts[string(name)]; ok {
		c, err := s.inContext(own)
		if err != nil {
			return nil, err
		}
		return c.clientset, nil
	}
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	endpoints, err := from.Endpoints(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; --member-context %s=CONTEXT uses your own credentials", err, name)
	}
	at := slices.IndexFunc(endpoints, func(e member.Endpoint) bool { return e.Name == name })
	if at < 0 {
		return nil, fmt.Errorf("the member %s is not registered", name)
	}
	if fault := endpoints[at].Fault; fault != nil {
		return nil, fault
	}
	config := rest.CopyConfig(endpoints[at].Config)
	config.Timeout = s.current.config.Timeout
	return member.NewClient(config)
}

// sample reads members from here, and not through the manager.
func (s *session) sample(ctx context.Context, scope drift.Scope, contexts memberContexts, clusters ...v1.ClusterName) drift.Samples {
	samples := drift.Samples{}
	for _, name := range clusters {
		if c, err := s.reach(ctx, name, contexts); err != nil {
			samples[name] = drift.Sample{Err: err}
		} else {
			samples[name] = member.Read(ctx, c, scope)
		}
	}
	return samples
}
