package plugin

import (
	"driftguard.io/driftguard/internal/fleet"
)

// source goes by --source, and else by which kinds the hub serves.
// It never lets a kubeconfig from the hub run a program on the user's machine.
func (s *session) source() (fleet.Source, error) {
	c, err := s.hub()
	if err != nil {
		return nil, err
	}
	var source fleet.Source
	if s.sourceName == "" {
		source = s.sources.Served(c.RESTMapper())
	} else {
		source, err = s.sources.Named(s.sourceName)
	}
	if err != nil {
		return nil, err
	}
	s.attach.Do(func() { source.Attach(fleet.Direct(s.namespace(), c.config, c.Client)) })
	return source, nil
}

// managed returns the hub for a verb that creates or deletes one of our kinds.
func (s *session) managed() (*cluster, error) {
	source, err := s.source()
	if err != nil {
		return nil, err
	}
	return s.current, source.ReadOnly()
}
