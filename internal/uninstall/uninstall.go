// Package uninstall takes driftguard out of every member before the hub's objects are deleted.
// Every step is safe to repeat.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
)

const (
	reasonUninstalled v1.Reason = "Uninstalled"
	reasonLeftBehind  v1.Reason = "WebhookLeftBehind"
)

// Uninstaller stops the manager and removes the members' webhook configurations and policies.
type Uninstaller struct {
	Hub kubernetes.Interface
	// Source needs a client that reads from the API server.
	Source    fleet.Members
	Namespace string
	// MemberTimeout is how long a member has to answer.
	MemberTimeout time.Duration
	Out           io.Writer
}

// Run fails only for the hub's sake. A member that does not answer is reported and passed over.
func (u *Uninstaller) Run(ctx context.Context) error {
	if err := u.stopManager(ctx); err != nil {
		return fmt.Errorf("stopping the manager: %w", err)
	}
	endpoints, err := u.Source.Endpoints(ctx)
	if err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("listing the members: %w", err)
	}

	outcomes := make([]metav1.Condition, len(endpoints))
	var wg sync.WaitGroup
	for n, e := range endpoints {
		wg.Go(func() {
			what := enforce.NameOf(e.Enforcement)
			outcomes[n] = enforce.NotEnforcing(reasonUninstalled, "the %s is removed", what)
			if err := u.remove(ctx, e); err != nil {
				outcomes[n] = enforce.NotEnforcing(reasonLeftBehind,
					"the %s stays: %s. Remove it with: kubectl driftguard cleanup --context CONTEXT", what, member.Classify(err))
			}
		})
	}
	wg.Wait()

	var failures []error
	for n, e := range endpoints {
		fmt.Fprintf(u.Out, "%s: %s\n", e.Name, outcomes[n].Message)
		if err := u.release(ctx, e.Name, outcomes[n]); err != nil {
			failures = append(failures, fmt.Errorf("releasing MemberCluster %s: %w", e.Name, err))
		}
	}
	return errors.Join(failures...)
}

func (u *Uninstaller) remove(ctx context.Context, e member.Endpoint) error {
	if e.Fault != nil {
		return e.Fault
	}
	c, err := member.NewClient(e.Config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, u.MemberTimeout)
	defer cancel()
	return enforce.Remove(ctx, c, e.Enforcement)
}

// release leaves the outcome on the MemberCluster, which outlives the Job's log
// and would otherwise go on saying that the member is enforcing.
func (u *Uninstaller) release(ctx context.Context, name v1.ClusterName, outcome metav1.Condition) error {
	health := member.Health{Fault: member.Faultf(reasonUninstalled, "driftguard is uninstalled")}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := u.Source.Report(ctx, name, health, outcome); client.IgnoreNotFound(err) != nil {
			return err
		}
		return u.Source.Release(ctx, name)
	})
}
