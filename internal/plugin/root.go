// Package plugin is kubectl driftguard: one thin command a verb, over the same rules as the manager's.
package plugin

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/sources"
	"driftguard.io/driftguard/internal/version"
)

// Run runs the plugin, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	s := &session{console: newConsole(streams), flags: genericclioptions.NewConfigFlags(true)}
	root := s.root()
	root.SetArgs(args)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	if err := root.ExecuteContext(ctx); err != nil {
		s.complain(err)
		return 1
	}
	return 0
}

func (s *session) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-driftguard",
		Short:         "See and resolve role drift, and fail applications over",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl driftguard"},
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	*s.flags.Namespace = v1.DefaultNamespace
	s.flags.AddFlags(flags)
	s.sources = sources.All(flags)
	// The rest of kubectl's connection flags and the sources' work too, but would bury each verb's own.
	flags.VisitAll(func(f *pflag.Flag) {
		f.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, f.Name)
	})
	flags.Lookup("kubeconfig").Usage, flags.Lookup("context").Usage = "the kubeconfig file", "the hub's context"
	flags.Lookup("namespace").Usage = "driftguard's namespace"
	flags.StringVar(&s.sourceName, "source", "", s.sources.Names()+", on a hub with both")
	flags.VarP(&s.format, "output", "o", "print the result as json or yaml")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	_ = root.RegisterFlagCompletionFunc("context", s.completeContexts)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Look:", []*cobra.Command{s.status(), s.explain(), s.preflight()}},
		{"Act:", append(s.operations(), s.override(), s.promote())},
		{"Set up:", []*cobra.Command{s.join(), s.protect(), s.leave(), s.cleanup()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(s.Out, "kubectl driftguard version", version.String()) },
	})
	return root
}

// named is a verb that takes one name.
func named(use, short string, run func(ctx context.Context, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("expected one NAME, as in:\n  kubectl driftguard %s", cmd.Use)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args[0]) },
	}
}

// onInstance is a verb that takes the name of an instance.
func (s *session) onInstance(use, short string, run func(ctx context.Context, di *v1.DisasterInstance) error) *cobra.Command {
	cmd := named(use, short, func(ctx context.Context, name string) error {
		di, err := s.instance(ctx, name)
		if err != nil {
			return err
		}
		return run(ctx, di)
	})
	cmd.ValidArgsFunction = s.completeInstances
	return cmd
}

func (s *session) completeInstances(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		instances, _ := s.instances(cmd.Context())
		for _, di := range instances {
			names = append(names, di.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (s *session) completeContexts(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	config, _ := s.flags.ToRawKubeConfigLoader().RawConfig()
	for name := range config.Contexts {
		names = append(names, name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
