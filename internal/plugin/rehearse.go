package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/rehearsal"
)

const (
	// answerTimeout is above the 30 s that an API server gives a webhook.
	answerTimeout = 35 * time.Second
	// preflightPatience is how long a real Preflight reads a member again.
	preflightPatience = 30 * time.Second
)

// ask puts a question to the manager, as a dry run of the operation.
func (s *session) ask(ctx context.Context, question rehearsal.Question, op *v1.DisasterOperation) (rehearsal.Answer, error) {
	config := rest.CopyConfig(s.current.config)
	config.Timeout = max(config.Timeout, answerTimeout)
	hub, err := client.New(config, client.Options{Scheme: s.current.Scheme(), Mapper: s.current.RESTMapper()})
	if err != nil {
		return rehearsal.Answer{}, err
	}
	op = op.DeepCopy()
	metav1.SetMetaDataAnnotation(&op.ObjectMeta, rehearsal.Annotation, string(question))
	err = hub.Create(quietly(ctx), op, client.DryRunAll)
	if answer, ok := rehearsal.In(err); ok {
		return answer, nil
	}
	if err == nil {
		err = errors.New("it is older than this plugin")
	}
	return rehearsal.Answer{}, fmt.Errorf("the manager could not be asked to look: %w", err)
}

// rehearse has the manager run a move's Preflight, and returns an error unless that would pass.
// Before a real run it is only a quick look, since the real Preflight follows.
func (s *session) rehearse(ctx context.Context, op *v1.DisasterOperation) (engine.Rehearsal, error) {
	question, deadline := rehearsal.Plan, time.Now()
	if s.dryRun {
		question, deadline = rehearsal.Preflight, deadline.Add(preflightPatience)
	}
	for {
		answer, err := s.ask(ctx, question, op)
		switch r := answer.Rehearsal; {
		case err != nil:
			return r, err
		case r.State == v1.Completed:
			return r, nil
		case r.State == v1.Failed:
			return r, fmt.Errorf("the %s would fail in Preflight (%s): %s", op.Spec.OperationType, r.Reason, r.Message)
		case !time.Now().Before(deadline):
			return r, fmt.Errorf("the %s would not get past Preflight yet: %s", op.Spec.OperationType, r.Message)
		}
		// An interruption ends the next request.
		time.Sleep(time.Second)
	}
}
