package testudo

import (
	"errors"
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
	flags.StringSliceVar(&s.consoleUsers, "testudo-console-users", []string{"system:serviceaccount:*:disaster-server"},
		"patterns for the user names of Testudo's console, which is judged like a person even if --testudo-users matches it")
}

// CheckFlags implements fleet.Source.
func (s *Source) CheckFlags() error {
	return errors.Join(checkPatterns("--testudo-users", s.users), checkPatterns("--testudo-console-users", s.consoleUsers))
}

func checkPatterns(flag string, patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%s: %q: %w", flag, pattern, err)
		}
	}
	return nil
}
