package testudo

import (
	"fmt"
	"path"

	"github.com/spf13/pflag"

	v1 "driftguard.io/driftguard/api/v1"
)

// BindFlags implements fleet.Source.
func (s *Source) BindFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.skipTLSVerify, "testudo-insecure-skip-tls-verify", false, "reach a Testudo Cluster that has only a token, without verifying its server")
	flags.StringSliceVar(&s.users, "testudo-users", []string{"system:serviceaccount:" + v1.DefaultNamespace + ":*", "system:serviceaccount:velero:*"},
		"patterns for the user names of Testudo and Velero, beside each Cluster's own")
}

// CheckFlags implements fleet.Source.
func (s *Source) CheckFlags() error {
	for _, pattern := range s.users {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--testudo-users: %q: %w", pattern, err)
		}
	}
	return nil
}
