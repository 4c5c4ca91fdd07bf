package member

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
		sample := drift.Sample{Namespaces: make(map[string]types.UID, len(scope.Namespaces))}
		for _, namespace := range scope.Namespaces {
			sample.Namespaces[namespace] = m.namespace(namespace).uid
		}
		for _, namespace := range scope.Keys() {
			for kind, t := range m.workloads {
				collect(&sample, scope, kind, t.within(namespace))
			}
		}
		samples[name] = sorted(sample)
	}
	return samples
}

// Fingerprint changes when a namespace of the scope or the spec of one of its workloads does, as the watches show them.
func (m *Member) Fingerprint(scope drift.Scope) (sum uint64) {
	for _, namespace := range scope.Keys() {
		sum += maphash.Comparable(seed, m.namespace(namespace).uid)
		for _, t := range m.workloads {
			for _, r := range t.within(namespace) {
				if scope.Contains(r.namespace, r.labels) {
					r.ready = false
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
	options := metav1.ListOptions{LabelSelector: scope.Selector.String()}

	var mu sync.Mutex
	var sample drift.Sample
	group, ctx := errgroup.WithContext(ctx)
	for _, namespace := range fanOut(scope.Keys()) {
		for _, kind := range workload.Kinds {
			group.Go(func() error {
				rows, _, err := kindLister(client, kind, namespace, options).read(ctx)
				mu.Lock()
				defer mu.Unlock()
				collect(&sample, scope, kind.Name, rows)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return drift.Sample{Err: Classify(err)}
	}
	return sorted(sample)
}

func fanOut(namespaces []string) []string {
	if len(namespaces) > maxFanOut {
		return []string{metav1.NamespaceAll}
	}
	return namespaces
}

func collect(sample *drift.Sample, scope drift.Scope, kind v1.Kind, rows []row) {
	for _, r := range rows {
		if scope.Contains(r.namespace, r.labels) {
			add(sample, kind, r)
		} else if r.replicas > 0 && slices.Contains(scope.Namespaces, r.namespace) {
			sample.Outside = append(sample.Outside, v1.WorkloadRef{Kind: kind, Namespace: r.namespace, Name: r.name})
		}
	}
}

func add(sample *drift.Sample, kind v1.Kind, r row) {
	ref := v1.WorkloadRef{Kind: kind, Namespace: r.namespace, Name: r.name}
	sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: ref, Replicas: r.replicas})
	sample.UIDs = append(sample.UIDs, r.uid)
	if r.replicas > 0 && !r.ready {
		sample.Down = append(sample.Down, ref)
	}
	if r.deletesClaims {
		sample.DeletesClaims = append(sample.DeletesClaims, ref)
	}
	if r.ownsClaims {
		sample.ClaimOwners = append(sample.ClaimOwners, r.uid)
	}
	if r.paused {
		sample.Paused = append(sample.Paused, ref)
	}
}

func sorted(sample drift.Sample) drift.Sample {
	slices.SortFunc(sample.Workloads, func(a, b v1.Workload) int { return drift.Compare(a.WorkloadRef, b.WorkloadRef) })
	for _, refs := range [][]v1.WorkloadRef{sample.DeletesClaims, sample.Paused, sample.Outside, sample.Down, sample.Unready, sample.Unsettled} {
		slices.SortFunc(refs, drift.Compare)
	}
	return sample
}

// Labels returns a workload's labels, which a Scale does not carry: live, else
// as last seen. It returns nil if neither is known.
func (m *Member) Labels(ctx context.Context, ref v1.WorkloadRef) labels.Labels {
	if m.Client != nil {
		if w, err := GetWorkload(ctx, m.Client, ref); err == nil {
			return labels.Set(w.Labels)
		}
	}
	for _, r := range m.workloads[ref.Kind].in(ref.Namespace) {
		if r.name == ref.Name {
			return r.labels
		}
	}
	return nil
}
