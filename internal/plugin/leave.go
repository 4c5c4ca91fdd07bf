package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	memberconfig "driftguard.io/driftguard/config/member"
	"driftguard.io/driftguard/internal/enforce"
)

const leaveTimeout = 30 * time.Second

// removal is the JSON of leave and cleanup.
type removal struct {
	// Cleaned is false if the member itself could not be reached.
	Cleaned bool `json:"cleaned"`
}

func (s *session) leave() *cobra.Command {
	var memberContext string
	cmd := s.asks(named("leave NAME", "Undo join", func(ctx context.Context, name string) error {
		hub, err := s.managed()
		if err != nil {
			return err
		}
		mc := &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := explainNoCRD(hub.Get(ctx, client.ObjectKeyFromObject(mc), mc)); err != nil {
			return err
		}
		if err := hub.Delete(ctx, mc, client.DryRunAll); err != nil {
			return err
		}
		clean, err := s.cleaner(ctx, mc, cmp.Or(memberContext, mc.Annotations[annotationContext]))
		if err != nil && memberContext != "" {
			return err
		}
		s.say("Plan: delete MemberCluster %s and its kubeconfig, and remove the webhook or the policies, the account and the remembered replicas from the member.", name)
		if err != nil {
			s.say("The account will stay in the member (%v). Remove it with: kubectl driftguard cleanup --context CONTEXT", err)
		}
		if ok, err := s.confirm(ctx); !ok {
			return unchanged(s.console, err, removal{})
		}
		if err := s.deregister(ctx, mc); err != nil {
			return err
		}
		if clean != nil {
			if err := clean(); err != nil {
				return fmt.Errorf("%s has left, but is not clean: %w. Finish with: kubectl driftguard cleanup --context CONTEXT", name, err)
			}
		}
		s.say("%s has left.", name)
		return emit(s.console, removal{Cleaned: clean != nil})
	}))
	cmd.Flags().StringVar(&memberContext, "member-context", "", "an admin's context, if not the one that joined")
	_ = cmd.RegisterFlagCompletionFunc("member-context", s.completeContexts)
	return cmd
}

func (s *session) deregister(ctx context.Context, mc *v1.MemberCluster) error {
	if err := s.current.Delete(quietly(ctx), mc); err != nil {
		return err
	}
	if await(ctx, leaveTimeout, func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(s.current.Get(ctx, client.ObjectKeyFromObject(mc), &v1.MemberCluster{})), nil
	}) != nil {
		return fmt.Errorf("MemberCluster %s is still waiting for the manager to let it go; is it running?", mc.Name)
	}
	if ref := mc.Spec.KubeconfigSecretRef; ref != nil {
		return s.current.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(s.namespace()),
			client.HasLabels{labelJoined}, client.MatchingFields{"metadata.name": ref.Name})
	}
	return nil
}

// cleaner returns what removes a member's traces, or nil if they serve another MemberCluster.
func (s *session) cleaner(ctx context.Context, mc *v1.MemberCluster, memberContext string) (clean func() error, err error) {
	c := s.current
	if !mc.Spec.Local {
		if memberContext == "" {
			return nil, errors.New("no --member-context was given")
		}
		if c, err = s.inContext(memberContext); err != nil {
			return nil, err
		}
	}
	identity, err := c.identity(ctx)
	if err != nil {
		return nil, err
	}
	if joined := mc.Annotations[annotationCluster]; joined != "" && joined != identity {
		return nil, fmt.Errorf("the context %q is another cluster than the one that joined", memberContext)
	}
	if owner := enforce.Owner(ctx, c.clientset); owner != "" && string(owner) != mc.Name {
		s.say("That cluster is the member %s, so nothing is removed from it.", owner)
		return nil, nil
	}
	return func() error { return s.clean(ctx, c) }, nil
}

func (s *session) cleanup() *cobra.Command {
	return s.asks(&cobra.Command{
		Use: "cleanup --context CONTEXT", Short: "Remove driftguard from a member, with no hub", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := s.namedMember()
			if err != nil {
				return err
			}
			s.say("Plan: remove the webhook or the policies, the manager's account, the local overrides and the remembered replicas from %s. Nothing is guarded there afterwards.", *s.flags.Context)
			if ok, err := s.confirm(cmd.Context()); !ok {
				return unchanged(s.console, err, removal{})
			}
			if err := s.clean(cmd.Context(), c); err != nil {
				return err
			}
			s.say("%s is clean.", *s.flags.Context)
			return emit(s.console, removal{Cleaned: true})
		},
	})
}

// namedMember does not fall back on the current context, which is usually the hub's.
func (s *session) namedMember() (*cluster, error) {
	if *s.flags.Context == "" {
		return nil, errors.New("give the member's context with --context")
	}
	return s.hub()
}

// clean takes the manager's rights away first, or a hub that is still there would restore what enforces.
func (s *session) clean(ctx context.Context, c *cluster) error {
	objects, err := manifests(s.namespace(), memberconfig.Account, memberconfig.Roles, memberconfig.Readiness)
	for _, object := range slices.Backward(objects) {
		// The namespace stays, as it may hold somebody else's objects.
		if object.GetKind() != "Namespace" {
			err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, object)))
		}
	}
	var overridden corev1.NamespaceList
	err = errors.Join(err,
		c.DeleteAllOf(ctx, &rbacv1.ClusterRoleBinding{}, client.HasLabels{labelJoined, labelKind}),
		c.DeleteAllOf(ctx, &rbacv1.ClusterRole{}, client.HasLabels{labelJoined, labelKind}),
		enforce.Remove(ctx, c.clientset, v1.EnforcementPolicy),
		c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(s.namespace()), client.HasLabels{v1.LabelInstance}),
		c.List(ctx, &overridden, client.HasLabels{v1.LabelOverride}),
	)
	for _, namespace := range overridden.Items {
		err = errors.Join(err, c.labelOverride(ctx, namespace.Name, nil))
	}
	return err
}
