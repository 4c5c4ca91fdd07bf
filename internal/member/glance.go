package member

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// These answer questions about single workloads, for which a whole sample would be too dear.

// Parent is what a Scale does not show of its workload.
type Parent struct {
	Labels        labels.Labels
	DeletesClaims bool
}

// Parent reads a workload live. It returns nil if that fails.
func (m *Member) Parent(ctx context.Context, kind *workload.Kind, ref v1.WorkloadRef) *Parent {
	if m.Client == nil {
		return nil
	}
	w, err := GetWorkload(ctx, m.Client, kind, ref)
	if err != nil {
		return nil
	}
	return &Parent{labels.Set(w.Labels), w.DeletesClaims}
}

// CachedParent is Parent as last seen.
func (m *Member) CachedParent(kind *workload.Kind, ref v1.WorkloadRef) *Parent {
	t, _ := m.table(kind)
	rows := t.in(ref.Namespace)
	if at, found := slices.BinarySearchFunc(rows, ref.Name, byName); found {
		return &Parent{rows[at].labels, rows[at].deletesClaims}
	}
	return nil
}

// Labelled returns the labels of every workload of a kind in a namespace, as last seen.
func (m *Member) Labelled(kind *workload.Kind, namespace string) iter.Seq2[v1.WorkloadRef, labels.Labels] {
	t, _ := m.table(kind)
	return func(yield func(v1.WorkloadRef, labels.Labels) bool) {
		for _, r := range t.within(namespace) {
			if !yield(kind.ID(r.namespace, r.name).WorkloadRef, r.labels) {
				return
			}
		}
	}
}

// Owned reports whether a workload is left to a covered owner, as last seen, or may be.
func (m *Member) Owned(scope drift.Scope, ref v1.WorkloadRef) bool {
	owners, err := m.owners(scope)
	_, owned := owners[ref]
	return owned || err != nil
}

func (m *Member) owners(scope drift.Scope) (map[v1.WorkloadRef]v1.WorkloadRef, error) {
	if scope.Kinds == nil {
		return nil, nil
	}
	found, err := m.census(scope)
	return found.owners(), err
}

// Witness returns a workload that makes a cluster's role Active, as last seen, and is none of the given ones.
func (p *Pool) Witness(name v1.ClusterName, scope drift.Scope, except []v1.WorkloadRef) (v1.WorkloadRef, bool) {
	m := p.Get(name)
	if m == nil || m.Health().Fault != nil {
		return v1.WorkloadRef{}, false
	}
	owners, err := m.owners(scope)
	if err != nil {
		return v1.WorkloadRef{}, false
	}
	for _, kind := range scope.Kinds.All() {
		t, _ := m.table(kind)
		for _, namespace := range scope.Keys() {
			// Somebody who zeroes them all would soon reach a fixed choice.
			rows := t.within(namespace)
			start := rand.IntN(len(rows) + 1) //nolint:gosec // It needs no secrecy.
			for n := range rows {
				r := &rows[(start+n)%len(rows)]
				if kind.Trigger || r.replicas == 0 || !scope.Contains(r.namespace, r.labels) {
					continue
				}
				ref := kind.ID(r.namespace, r.name).WorkloadRef
				if _, owned := owners[ref]; !owned && !slices.Contains(except, ref) {
					return ref, true
				}
			}
		}
	}
	return v1.WorkloadRef{}, false
}

// Runs reports whether a live read shows a workload in scope and above zero.
func (p *Pool) Runs(ctx context.Context, name v1.ClusterName, scope drift.Scope, ref v1.WorkloadRef) bool {
	var w Workload
	err := p.Call(ctx, name, func(ctx context.Context, c kubernetes.Interface) (err error) {
		w, err = GetWorkload(ctx, c, scope.Kinds.Named(ref.Kind), ref)
		return err
	})
	return err == nil && w.Replicas > 0 && scope.Contains(w.Namespace, labels.Set(w.Labels))
}
