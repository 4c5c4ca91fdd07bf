package member

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// inspectTimeout is only a backstop. Each request has its own deadline, so that
// a hung member is found soon and a large instance is still read to the end.
const inspectTimeout = 5 * time.Minute

// Inspection says what to read of a member, for a decision that needs more than counts.
type Inspection struct {
	Scope drift.Scope
	// Planned are read even if they have left the scope.
	Planned []v1.WorkloadRef
	Pods    bool
}

// Inspect is Inspection.Read, from a member of the pool.
func (p *Pool) Inspect(ctx context.Context, name v1.ClusterName, in Inspection) (sample drift.Sample) {
	err := p.CallWithin(ctx, name, inspectTimeout, func(ctx context.Context, client kubernetes.Interface) error {
		sample = in.Read(ctx, client)
		return sample.Err
	})
	if err != nil {
		return p.Failed(name, err)
	}
	return sample
}

// Read returns a sample with all its details. Its requests grow with the namespaces, not with the workloads.
func (in Inspection) Read(ctx context.Context, client kubernetes.Interface) drift.Sample {
	found, namespaces := census{scope: in.Scope, planned: sets.New(in.Planned...)}, sets.New(in.Scope.Namespaces...)
	for _, ref := range in.Planned {
		namespaces.Insert(ref.Namespace)
	}
	sample := drift.Sample{Namespaces: map[string]types.UID{}}
	for _, namespace := range in.Scope.Namespaces {
		sample.Namespaces[namespace] = ""
	}

	var mu sync.Mutex
	all := map[v1.WorkloadRef]particulars{}
	group, listing := errgroup.WithContext(ctx)
	group.SetLimit(maxFanOut)
	for _, namespace := range fanOut(sets.List(namespaces)) {
		group.Go(func() error {
			return eachNamespace(listing, client, namespace, func(r row) {
				mu.Lock()
				defer mu.Unlock()
				if slices.Contains(in.Scope.Namespaces, r.name) {
					sample.Namespaces[r.name] = r.uid
				}
			})
		})
		for _, kind := range in.Scope.Kinds.WithDefaults() {
			group.Go(func() error {
				return eachWorkload(listing, client, kind, query{namespace, found.selector(), callTimeout}, func(w *workload.Workload) {
					mu.Lock()
					defer mu.Unlock()
					if namespaces.Has(w.Namespace) || namespaces.Len() == 0 {
						found.add(kind, trimWorkload(w))
						all[w.Ref()] = particularsOf(w)
					}
				})
			})
		}
	}
	if err := group.Wait(); err != nil {
		return failedRead(err)
	}
	found.fill(&sample)
	addDetails(&sample, all)
	if in.Pods {
		// After the workloads: a controller that had settled by then makes no pod that this would miss.
		var err error
		if sample.Pods, err = readPods(ctx, client, in.Scope.Kinds, sets.List(namespaces), sample); err != nil {
			return failedRead(err)
		}
	}
	return sample
}

// SampleOf returns the sample that whole workloads make, with its details.
func SampleOf(scope drift.Scope, workloads []workload.Workload) drift.Sample {
	found, all := census{scope: scope}, map[v1.WorkloadRef]particulars{}
	for n := range workloads {
		w := &workloads[n]
		found.add(scope.Kinds.WithDefaults().Named(w.Kind), trimWorkload(w))
		all[w.Ref()] = particularsOf(w)
	}
	var sample drift.Sample
	found.fill(&sample)
	addDetails(&sample, all)
	return sample
}

func eachNamespace(ctx context.Context, client kubernetes.Interface, name string, see func(row)) error {
	var named metav1.ListOptions
	if name != metav1.NamespaceAll {
		// The member's role can list namespaces, but not get one.
		named.FieldSelector = "metadata.name=" + name
	}
	_, err := newLister(client.CoreV1().Namespaces(), named).each(ctx, callTimeout, func(object runtime.Object) { see(trim(object)) })
	return err
}

// particulars are what an inspection keeps of a workload beyond its row.
type particulars struct {
	drift.Progress

	selector         *metav1.LabelSelector
	replicas         int32
	stopped, serving bool
	drives           v1.WorkloadRef
	lastRun          time.Time
	hazards          []workload.Hazard
}

func particularsOf(w *workload.Workload) particulars {
	return particulars{drift.Progress{Ready: w.Ready, Failure: w.Failure}, w.Selector, w.Replicas, w.Stopped, w.Serving, w.Drives.WorkloadRef, w.LastRun, w.Hazards}
}

func addDetails(sample *drift.Sample, all map[v1.WorkloadRef]particulars) {
	sample.Selectors, sample.Progress = map[v1.WorkloadRef]string{}, map[v1.WorkloadRef]drift.Progress{}
	for _, w := range sample.Workloads {
		ref, p := w.WorkloadRef, all[w.WorkloadRef]
		if selector, err := metav1.LabelSelectorAsSelector(p.selector); err == nil {
			sample.Selectors[ref] = selector.String()
		}
		if !p.stopped {
			sample.Unsettled, sample.Progress[ref] = append(sample.Unsettled, ref), p.Progress
		}
		if w.Replicas > 0 && !p.serving && !w.Trigger {
			sample.Unready, sample.Progress[ref] = append(sample.Unready, ref), p.Progress
		}
		if p.lastRun.After(sample.LastRun) {
			sample.LastRun = p.lastRun
		}
		sample.Hazards = append(sample.Hazards, p.hazards...)
		if all[p.drives].replicas > 0 {
			sample.Hazards = append(sample.Hazards, workload.DrivenRuns(ref, p.drives))
		}
	}
}
