package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/scheme"
	"driftguard.io/driftguard/internal/uninstall"
)

func newUninstall(o *options) *cobra.Command {
	var u uninstall.Uninstaller
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the manager and remove its webhook and policies from every member",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if u.MemberTimeout <= 0 {
				return errors.New("--member-timeout must be above zero")
			}
			config, err := o.hubConfig()
			if err != nil {
				return err
			}
			config.Timeout = 30 * time.Second
			live, err := client.New(config, client.Options{Scheme: scheme.New(), FieldOwner: v1.FieldManager})
			if err != nil {
				return err
			}
			if u.Hub, err = member.NewClient(config); err != nil {
				return err
			}
			hub := fleet.Direct(o.namespace, config, live)
			hub.AllowUnsafeKubeconfig = o.allowUnsafeKubeconfig
			o.source.Attach(hub)
			u.Namespace, u.Source = o.namespace, o.source
			u.Out = cmd.OutOrStdout()
			return u.Run(cmd.Context())
		},
	}
	cmd.Flags().DurationVar(&u.MemberTimeout, "member-timeout", 5*time.Second, "how long to wait for a member before passing it over")
	return cmd
}
