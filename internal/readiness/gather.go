package readiness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/remember"
	"driftguard.io/driftguard/internal/syncjob"
	"driftguard.io/driftguard/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=list
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=list

const gatherTimeout = time.Minute

// Gatherer reads what the checks need.
type Gatherer struct {
	// Reach returns a member's client.
	Reach func(context.Context, v1.ClusterName) (kubernetes.Interface, error)
	Hub   kubernetes.Interface
	// Jobs reads the hub's CronJobs and Jobs.
	Jobs client.Reader
	// Home is driftguard's namespace.
	Home string
	// Share is how long one instance's cluster-wide reads serve others too.
	Share time.Duration

	clusters shared[*cluster]
	pods     shared[read[[]placedPod]]
}

// Run gathers a snapshot and runs every check on it.
func (g *Gatherer) Run(ctx context.Context, instance rules.Instance, scope drift.Scope) Report {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	s := &snapshot{now: time.Now(), sync: instance.Sync}
	var primary, standby reader
	var wg sync.WaitGroup
	wg.Go(func() { primary, s.primary = g.site(ctx, instance.PrimaryCluster, scope) })
	wg.Go(func() {
		standby, s.standby = g.site(ctx, instance.SecondaryCluster, scope)
		s.standby.serviceAccounts = standby.namesIn(ctx, scope, "serviceaccounts")
		s.standby.configMaps = standby.namesIn(ctx, scope, "configmaps")
		s.standby.claims = standby.namesIn(ctx, scope, "persistentvolumeclaims")
		s.standby.quotas = fetch(standby, "resourcequotas", func() ([]corev1.ResourceQuota, error) {
			return listIn[corev1.ResourceQuota](ctx, standby, scope, "resourcequotas", "")
		})
		s.pods = g.pods.get(standby.cluster, g.Share, func() read[[]placedPod] { return standby.placedPods(ctx) })
		if s.pods.err != nil {
			g.pods.values.Delete(standby.cluster)
		}
	})
	wg.Go(func() {
		hub := reader{Interface: g.Hub, cluster: hubName}
		s.hub = g.clusters.get(hubName, g.Share, func() *cluster {
			return &cluster{name: hubName, nodes: hub.nodes(ctx), gitOps: hub.gitOps(ctx)}
		})
		s.lastSync = fetch(hub, "cronjobs", func() (time.Time, error) { return syncjob.LastGood(ctx, g.Jobs, instance) })
	})
	wg.Wait()

	s.wanted = g.wanted(ctx, instance, s.primary, standby)
	for _, wanted := range s.wanted.value {
		if w := s.standby.workload(wanted.WorkloadRef); w != nil && w.Replicas == 0 {
			original := cmp.Or(s.primary.workload(wanted.WorkloadRef), w)
			s.raises = append(s.raises, raise{Workload: w, count: wanted.Replicas, onPrimary: primary.dryRun(ctx, original), onStandby: standby.dryRun(ctx, w)})
		}
	}
	return evaluate(s)
}

// hubName cannot be a member's.
const hubName v1.ClusterName = "the hub"

func (g *Gatherer) site(ctx context.Context, name v1.ClusterName, scope drift.Scope) (reader, site) {
	r := reader{cluster: name}
	r.Interface, r.lost = g.Reach(ctx, name)
	c := g.clusters.get(name, g.Share, func() *cluster { return r.wholeCluster(ctx) })
	if c.version.err != nil {
		// A loss is not shared, or the run that its end starts would still see it.
		g.clusters.values.Delete(name)
	}
	// A cluster that has not told its version is not asked everything else in turn.
	r.lost = errors.Join(r.lost, c.version.err)
	return r, site{cluster: c, workloads: fetch(r, "workloads", func() ([]workload.Workload, error) {
		workloads, err := member.ListWorkloads(ctx, r, scope)
		slices.SortFunc(workloads, func(a, b workload.Workload) int { return drift.Compare(a.Ref(), b.Ref()) })
		return workloads, err
	})}
}

// wanted takes the primary's counts, as a failover does, and else the remembered ones.
func (g *Gatherer) wanted(ctx context.Context, instance rules.Instance, primary site, standby reader) read[[]v1.Workload] {
	var running []v1.Workload
	for _, w := range primary.workloads.value {
		if w.Replicas > 0 {
			running = append(running, v1.Workload{WorkloadRef: w.Ref(), Replicas: w.Replicas})
		}
	}
	if len(running) > 0 {
		return read[[]v1.Workload]{value: running}
	}
	return fetch(standby, "the remembered replicas", func() ([]v1.Workload, error) {
		stored, err := remember.Read(ctx, standby, types.NamespacedName{Namespace: g.Home, Name: instance.Name})
		return stored.Counts.Replicas(), err
	})
}

// namesIn lists only metadata, so a ConfigMap's contents never leave the cluster.
func (r reader) namesIn(ctx context.Context, scope drift.Scope, resource string) read[sets.Set[string]] {
	return fetch(r, resource, func() (sets.Set[string], error) {
		objects, err := listIn[metav1.PartialObjectMetadata](ctx, r, scope, resource, metadataOnly)
		return names(objects), err
	})
}

func (r reader) dryRun(ctx context.Context, w *workload.Workload) read[*corev1.Pod] {
	return fetch(r, "a dry run of a pod", func() (*corev1.Pod, error) {
		pod, err := r.CoreV1().Pods(w.Namespace).Create(ctx, podOf(w), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsAlreadyExists(err) {
			return podOf(w), nil
		}
		return pod, err
	})
}

// shared keeps one value for each cluster for a while. Callers that come during a read wait for it.
type shared[T any] struct{ values sync.Map }

func (s *shared[T]) get(cluster v1.ClusterName, keep time.Duration, load func() T) T {
	if keep == 0 {
		return load()
	}
	stored, found := s.values.LoadOrStore(cluster, sync.OnceValue(load))
	if !found {
		time.AfterFunc(keep, func() { s.values.Delete(cluster) })
	}
	return stored.(func() T)()
}
