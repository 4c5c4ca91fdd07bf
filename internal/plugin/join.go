package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	memberconfig "driftguard.io/driftguard/config/member"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/member"
)

const (
	// These let leave find the member again, and be sure that the context still means the same cluster.
	annotationContext = "driftguard.io/joined-context"
	annotationCluster = "driftguard.io/joined-cluster"
)

type joinOptions struct {
	context, server, only string
	// proxy is nil unless it was given, since an empty one means none.
	proxy                     *string
	local, readiness, replace bool
	timeout                   time.Duration
	kinds                     []string
	// enforcement is empty unless it was given.
	enforcement v1.Enforcement
}

// account is the ServiceAccount under which the manager reaches the member.
func (o joinOptions) account() string {
	if o.local {
		return "driftguard"
	}
	return accountName
}

// files returns the member's manifests. A local member has the guard's rights from the installation, under the manager's own account.
func (o joinOptions) files() (files [][]byte) {
	readiness := memberconfig.Readiness
	if o.local {
		readiness = bytes.ReplaceAll(readiness, []byte(accountName), []byte(o.account()))
	} else {
		files = append(files, memberconfig.Account, memberconfig.Roles)
	}
	if o.readiness {
		files = append(files, readiness)
	}
	return files
}

func (s *session) join() *cobra.Command {
	var o joinOptions
	cmd := named("join NAME --member-context CONTEXT", "Give the manager an account in a cluster, and register it", func(ctx context.Context, name string) error {
		objects, err := manifests(s.namespace(), o.files()...)
		if err != nil {
			return err
		}
		roles, err := s.rolesForJoin(ctx, o)
		if err != nil {
			return fmt.Errorf("--kinds: %w", err)
		}
		objects = append(objects, roles...)
		mc := &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.MemberClusterSpec{Local: o.local, Enforcement: o.enforcement}}
		if !o.local {
			mc.Spec.KubeconfigSecretRef = &v1.SecretKeyRef{Name: name + "-kubeconfig", Key: "kubeconfig"}
		}
		if s.dryRun {
			return s.printJoin(objects, mc, o.only)
		}
		if o.context == "" && !o.local {
			return errors.New("give --member-context, or --local for the hub itself")
		}
		return s.runJoin(ctx, objects, mc, o)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.context, "member-context", "", "an admin's context of the member")
	flags.BoolVar(&o.local, "local", false, "the member is the hub itself")
	flags.BoolVar(&o.readiness, "readiness", false, "also grant what the readiness checks need")
	flags.StringSliceVar(&o.kinds, "kinds", nil, "also grant what these kinds need, built-in ones or WorkloadKinds")
	flags.BoolVar(&o.replace, "replace", false, "NAME now means another, or a rebuilt, cluster")
	flags.StringVar(&o.server, "server", "", "the member's URL from the hub, if it differs")
	flags.Func("proxy-url", "the proxy from the hub to the member, if not the context's; \"\" for none", func(url string) error {
		o.proxy = &url
		return nil
	})
	flags.Func("enforcement", "Webhook or Policy; by default as before, or Policy if the manager has no member URL", func(text string) (err error) {
		o.enforcement, err = member.ParseEnforcement(text)
		return err
	})
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "how long to wait for Enforcing")
	flags.BoolVar(&s.dryRun, "dry-run", false, "print the manifests, without credentials")
	flags.StringVar(&o.only, "only", "", "with --dry-run, those of the member or the hub")
	cmd.MarkFlagsMutuallyExclusive("member-context", "local")
	_ = cmd.RegisterFlagCompletionFunc("member-context", s.completeContexts)
	return cmd
}

func (s *session) rolesForJoin(ctx context.Context, o joinOptions) ([]*unstructured.Unstructured, error) {
	kinds, err := s.chooseKinds(ctx, kindNames(o.kinds))
	if err != nil || kinds == nil {
		return nil, err
	}
	var c *cluster
	switch {
	case o.local:
		c, err = s.hub()
	case o.context != "":
		c, err = s.inContext(o.context)
	default:
		return s.kindRoles(ctx, nil, kinds, o.account())
	}
	if err != nil {
		return nil, err
	}
	return s.kindRoles(ctx, c.clientset, kinds, o.account())
}

func (s *session) printJoin(objects []*unstructured.Unstructured, mc *v1.MemberCluster, only string) (err error) {
	if only != "" && only != "member" && only != "hub" {
		return fmt.Errorf("--only is %q, but must be member or hub", only)
	}
	s.format = cmp.Or(s.format, "yaml")
	comment := func(text string) {
		if s.format == "yaml" {
			fmt.Fprintln(s.Out, "#", text)
		}
	}
	if only != "hub" && len(objects) > 0 {
		comment("For the member.")
		for _, object := range objects {
			err = errors.Join(err, emit(s.console, object))
		}
	}
	if only != "member" {
		comment("For the hub. The kubeconfig's Secret is left out: join writes it.")
		if !mc.Spec.Local && mc.Spec.Enforcement == "" {
			comment("If the manager has no member URL, add --enforcement Policy.")
		}
		mc.SetGroupVersionKind(v1.GroupVersion.WithKind("MemberCluster"))
		err = errors.Join(err, emit(s.console, mc))
	}
	return err
}

func (s *session) runJoin(ctx context.Context, objects []*unstructured.Unstructured, want *v1.MemberCluster, o joinOptions) error {
	hub, err := s.managed()
	if err != nil {
		return err
	}
	// The hub's verdict comes first, so that a bad name or a wrong context leaves the member alone.
	if err := client.IgnoreAlreadyExists(hub.Create(ctx, want.DeepCopy(), client.DryRunAll)); err != nil {
		return explainNoCRD(err)
	}
	c, annotations := hub, map[string]string{}
	if !o.local {
		if c, err = s.inContext(o.context); err != nil {
			return err
		}
		annotations[annotationContext] = o.context
	}
	if annotations[annotationCluster], err = c.identity(ctx); err != nil {
		return fmt.Errorf("reaching the member: %w", err)
	}
	stored := &v1.MemberCluster{}
	if err := hub.Get(ctx, client.ObjectKeyFromObject(want), stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	if stored.UID != "" && !o.replace {
		if err := checkSameCluster(ctx, stored, annotations[annotationCluster], c); err != nil {
			return err
		}
	}

	r := registration{name: want.Name, spec: want.Spec, annotations: annotations}
	r.spec.Enforcement = cmp.Or(o.enforcement, stored.Spec.Enforcement)
	if o.local {
		err = hub.applyAll(ctx, objects)
	} else {
		r.route, err = s.chooseRoute(ctx, stored, o)
		if err != nil {
			return err
		}
		r.kubeconfig, err = s.grant(ctx, c, objects, r.route)
	}
	if err != nil {
		return err
	}
	if meta.IsStatusConditionTrue(stored.Status.Conditions, v1.ConditionConnected) {
		if err := s.try(ctx, r, o.timeout); err != nil {
			return err
		}
	}

	mc, err := s.enrol(ctx, r, o.timeout)
	if err != nil {
		return err
	}
	s.say("%s is Enforcing, on Kubernetes %s.", mc.Name, mc.Status.KubernetesVersion)
	mc.SetGroupVersionKind(v1.GroupVersion.WithKind("MemberCluster"))
	return emit(s.console, mc)
}

// checkSameCluster keeps a slip of the context from pointing a member, and every instance on it, at another cluster.
func checkSameCluster(ctx context.Context, mc *v1.MemberCluster, identity string, c *cluster) error {
	name := v1.ClusterName(mc.Name)
	same := mc.Annotations[annotationCluster] == identity
	if mc.Annotations[annotationCluster] == "" {
		// It was registered by hand. If it has ever been reached, its cluster has a configuration in its name.
		owner := enforce.Owner(ctx, c.clientset)
		same = mc.Status.KubernetesVersion == "" || owner == name
	}
	if !same {
		return fmt.Errorf("MemberCluster %s is another cluster than this one. If that is meant, add --replace", name)
	}
	return nil
}

// identity is the UID of kube-system, which lasts as long as the cluster.
func (c *cluster) identity(ctx context.Context) (string, error) {
	var namespace corev1.Namespace
	err := c.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace)
	return string(namespace.UID), err
}
