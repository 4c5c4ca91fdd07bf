package operation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/remember"
)

const (
	parallelScales = 16
	// surveyTimeout bounds what a move's last word can add to it.
	surveyTimeout = 15 * time.Second
)

// liveMembers reaches an instance's members for the length of one pass.
type liveMembers struct {
	store    *remember.Store
	entry    *fleet.Entry
	source   fleet.Source
	fleet    *fleet.Index
	enforcer *enforce.Enforcer
	// gatherer is nil for a rehearsal that leaves the readiness checks out.
	gatherer *readiness.Gatherer
	// lost holds the samples that failed, so that a pass waits out a hung member once.
	lost drift.Samples
}

func (m *liveMembers) Sample(ctx context.Context, action engine.Sample) drift.Samples {
	samples := m.store.Inspect(ctx, m.entry, remember.Focus(action), m.answering(m.entry.Instance.Clusters())...)
	maps.Copy(samples, m.lost)
	for cluster, sample := range samples {
		if sample.Err != nil {
			m.lost[cluster] = sample
		}
	}
	return samples
}

func (m *liveMembers) answering(clusters []v1.ClusterName) []v1.ClusterName {
	return slices.DeleteFunc(slices.Clone(clusters), func(c v1.ClusterName) bool { return m.lost[c].Err != nil })
}

func (m *liveMembers) Scale(ctx context.Context, action engine.Scale) error {
	cluster, workloads := action.Cluster, action.Workloads
	log.FromContext(ctx).Info("scaling", "cluster", cluster, "workloads", len(workloads), "first", workloads[0].String(), "replicas", workloads[0].Replicas)
	return m.writeEach(ctx, cluster, workloads, "scaling", member.Scaler{Kinds: m.entry.Scope.Kinds, MadeUntil: action.MadeUntil}.Scale)
}

func (m *liveMembers) HandOver(ctx context.Context, action engine.HandOver) error {
	scaler := member.Scaler{Kinds: m.entry.Scope.Kinds, MadeUntil: action.MadeUntil}
	return m.writeEach(ctx, action.Cluster, action.Triggers, "recording the last run of", scaler.HandOver)
}

// writeEach tries every workload, so that one that is refused does not hold back the rest.
// It stops early only for a member that does not answer.
func (m *liveMembers) writeEach(ctx context.Context, cluster v1.ClusterName, workloads []v1.Workload, doing string,
	write func(context.Context, kubernetes.Interface, v1.Workload) error,
) error {
	pool, refusals := m.store.Pool, make([]error, len(workloads))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelScales)
	for n, w := range workloads {
		group.Go(func() error {
			err := pool.Call(ctx, cluster, func(ctx context.Context, c kubernetes.Interface) error { return write(ctx, c, w) })
			if client.IgnoreNotFound(err) != nil {
				refusals[n] = fmt.Errorf("%s %s on %s: %s", doing, w.WorkloadRef, cluster, pool.Redact(err.Error()))
			}
			if member.Unanswered(err) {
				return refusals[n]
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	refusals = slices.DeleteFunc(refusals, func(err error) bool { return err == nil })
	if len(refusals) > 1 {
		return fmt.Errorf("%d of %d workloads were refused, first %w", len(refusals), len(workloads), refusals[0])
	}
	return errors.Join(refusals...)
}

func (m *liveMembers) Survey(ctx context.Context, action engine.Survey) (left engine.Leftovers, _ error) {
	kinds, err := m.source.KnownKinds(ctx)
	if err != nil {
		return left, err
	}
	scope := m.entry.Scope
	var survey drift.Survey
	if err := m.store.Pool.CallWithin(ctx, action.Cluster, surveyTimeout, func(ctx context.Context, c kubernetes.Interface) (err error) {
		survey, err = member.Survey(ctx, c, scope.Kinds.Among(kinds), scope.Namespaces)
		return err
	}); err != nil {
		return left, err
	}
	for _, root := range drift.Roots(survey.In(scope), scope, m.fleet.Neighbours(m.entry.Key(), scope, action.Cluster)) {
		if root.Runs {
			left.Running = append(left.Running, root.WorkloadRef)
		}
	}
	left.Unseen = survey.Unseen
	return left, nil
}

func (m *liveMembers) CheckReadiness(ctx context.Context, action engine.CheckReadiness) []v1.Finding {
	if m.gatherer == nil {
		return nil
	}
	instance := m.entry.Instance
	if !action.FinalSync {
		instance.Sync = v1.Sync{}
	}
	return m.gatherer.Run(ctx, instance, m.entry.Scope).With(v1.ResultFail)
}

func (m *liveMembers) Persist(ctx context.Context, action engine.Persist) {
	connected := m.store.Pool.Cached(m.entry.Scope, m.answering(action.Clusters)...).Readable()
	m.store.Persist(ctx, m.entry, connected...)
}

func (m *liveMembers) AwaitEnforced(ctx context.Context, op *v1.DisasterOperation, action engine.AwaitEnforced) {
	ctx, cancel := context.WithTimeout(ctx, action.Patience)
	defer cancel()
	if m.enforcer.AwaitMove(ctx, m.entry.Key(), op.UID, action.Running, m.answering(action.Clusters)) != nil {
		log.FromContext(ctx).Info("going on, though a member was not seen to enforce the operation's state in time", "operation", op.Name)
	}
}
