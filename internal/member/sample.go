package member

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

const (
	// lostTimeout is what a live read grants a member that is known to be lost:
	// enough if it has just come back, and little for the failover that waits.
	lostTimeout = 300 * time.Millisecond
	// Past maxFanOut namespaces, one list of the whole cluster is cheaper than one of each.
	maxFanOut = 16
)

func notRegistered(name v1.ClusterName) *Fault {
	return Faultf(v1.ReasonNotConnected, "the member %s is not registered", name)
}

// Failed is the sample of a member that could not be read.
func (p *Pool) Failed(name v1.ClusterName, err error) drift.Sample {
	m := p.Get(name)
	if cause, ok := errors.AsType[*KindError](err); ok && m != nil {
		err = m.advise(cause)
	}
	return drift.Sample{Err: err, Transient: m != nil && !m.Health().Lost()}
}

// Cached samples clusters from their watches. A cache that is not trusted gives an error.
func (p *Pool) Cached(scope drift.Scope, clusters ...v1.ClusterName) drift.Samples {
	samples := make(drift.Samples, len(clusters))
	for _, name := range clusters {
		m := p.Get(name)
		if m == nil {
			samples[name] = p.Failed(name, notRegistered(name))
			continue
		}
		if fault := m.Health().Fault; fault != nil {
			samples[name] = p.Failed(name, fault)
			continue
		}
		sample, err := m.cached(scope)
		if err != nil {
			sample = p.Failed(name, err)
		}
		samples[name] = sample
	}
	return samples
}

func (m *Member) cached(scope drift.Scope) (drift.Sample, error) {
	found, err := m.census(scope)
	if err != nil {
		return drift.Sample{}, err
	}
	sample := drift.Sample{Namespaces: make(map[string]types.UID, len(scope.Namespaces))}
	for _, namespace := range scope.Namespaces {
		sample.Namespaces[namespace] = m.namespace(namespace).uid
	}
	found.fill(&sample)
	return sample, nil
}

func (m *Member) census(scope drift.Scope) (census, error) {
	found := census{scope: scope}
	for _, kind := range scope.Kinds.WithDefaults() {
		t, err := m.table(kind)
		if err != nil {
			return census{}, err
		}
		for _, namespace := range scope.Keys() {
			found.add(kind, t.within(namespace)...)
		}
	}
	return found, nil
}

// Fingerprint changes when a namespace of the scope or the spec of one of its workloads does, as the watches show them.
func (m *Member) Fingerprint(scope drift.Scope) (sum uint64) {
	for _, namespace := range scope.Keys() {
		sum += maphash.Comparable(seed, m.namespace(namespace).uid)
		for _, kind := range scope.Kinds.All() {
			t, _ := m.table(kind)
			for _, r := range t.within(namespace) {
				if scope.Contains(r.namespace, r.labels) {
					r.ready, r.lingers = false, false
					sum += maphash.Comparable(seed, struct {
						details
						traits
					}{r.details, r.traits})
				}
			}
		}
	}
	return sum
}

// Live samples clusters from their API servers, side by side. Every write that
// returned before the call is in the result.
func (p *Pool) Live(ctx context.Context, scope drift.Scope, clusters ...v1.ClusterName) drift.Samples {
	return SampleEach(clusters, func(name v1.ClusterName) (sample drift.Sample) {
		err := p.Call(ctx, name, func(ctx context.Context, client kubernetes.Interface) error {
			sample = Read(ctx, client, scope)
			return sample.Err
		})
		if err != nil {
			return p.Failed(name, err)
		}
		return sample
	})
}

// SampleEach takes a sample of each cluster, side by side.
func SampleEach(clusters []v1.ClusterName, take func(v1.ClusterName) drift.Sample) drift.Samples {
	results := make([]drift.Sample, len(clusters))
	var wg sync.WaitGroup
	for n, name := range clusters {
		wg.Go(func() { results[n] = take(name) })
	}
	wg.Wait()
	samples := make(drift.Samples, len(clusters))
	for n, name := range clusters {
		samples[name] = results[n]
	}
	return samples
}

// Reach returns the client of a member that is not known to be lost, for work that can wait until it is back.
func (p *Pool) Reach(_ context.Context, name v1.ClusterName) (kubernetes.Interface, error) {
	m := p.Get(name)
	if m == nil {
		return nil, notRegistered(name)
	}
	if health := m.Health(); health.Fault != nil && !health.Connecting() {
		return nil, health.Fault
	}
	return m.Client, nil
}

// Call runs f against a member, with a deadline that fits its health.
func (p *Pool) Call(ctx context.Context, name v1.ClusterName, f func(context.Context, kubernetes.Interface) error) error {
	return p.CallWithin(ctx, name, callTimeout, f)
}

// CallWithin is Call for work of many requests.
func (p *Pool) CallWithin(ctx context.Context, name v1.ClusterName, timeout time.Duration, f func(context.Context, kubernetes.Interface) error) error {
	m := p.Get(name)
	if m == nil {
		return notRegistered(name)
	}
	health := m.Health()
	if m.Client == nil {
		return health.Fault
	}
	if health.Fault != nil && health.Fault.Reason == v1.ReasonUnreachable {
		timeout = lostTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return f(ctx, m.Client)
}

// Read samples one cluster through its API server.
func Read(ctx context.Context, client kubernetes.Interface, scope drift.Scope) drift.Sample {
	var mu sync.Mutex
	found := census{scope: scope}
	group, ctx := errgroup.WithContext(ctx)
	for _, namespace := range fanOut(scope.Keys()) {
		for _, kind := range scope.Kinds.WithDefaults() {
			group.Go(func() error {
				var rows []row
				err := eachWorkload(ctx, client, kind, query{namespace, found.selector(), pageTimeout}, func(w *workload.Workload) { rows = append(rows, trimWorkload(w)) })
				mu.Lock()
				defer mu.Unlock()
				found.add(kind, rows...)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return failedRead(err)
	}
	var sample drift.Sample
	found.fill(&sample)
	return sample
}

func failedRead(err error) drift.Sample {
	if cause, ok := errors.AsType[*KindError](err); ok {
		return drift.Sample{Err: cause}
	}
	return drift.Sample{Err: Classify(err)}
}

func fanOut(namespaces []string) []string {
	if len(namespaces) > maxFanOut {
		return []string{metav1.NamespaceAll}
	}
	return namespaces
}
