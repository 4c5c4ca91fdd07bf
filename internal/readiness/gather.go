package readiness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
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

const (
	gatherTimeout   = time.Minute
	parallelDryRuns = 8
)

// Gatherer reads what the checks need.
type Gatherer struct {
	// Reach returns a member's client.
	Reach func(context.Context, v1.ClusterName) (kubernetes.Interface, error)
	// Own reports whether that client has the caller's own credentials. Only then are Secrets looked for. It is nil in the manager.
	Own func(v1.ClusterName) bool
	Hub kubernetes.Interface
	// Jobs reads the hub's CronJobs and Jobs.
	Jobs client.Reader
	// Home is driftguard's namespace.
	Home string
	// Kinds returns all that have a description, and Neighbours the scopes of the other instances in a scope's namespaces.
	Kinds      func(context.Context) (workload.Set, error)
	Neighbours func(types.NamespacedName, drift.Scope, v1.ClusterName) []drift.Scope
	// Share is how long one instance's cluster-wide reads serve others too.
	Share time.Duration

	clusters shared[*cluster]
	pods     shared[read[[]placedPod]]
	surveys  shared[read[drift.Survey]]
}

// Run gathers a snapshot and runs every check on it.
func (g *Gatherer) Run(ctx context.Context, instance rules.Instance, scope drift.Scope) Report {
	return g.run(ctx, instance, scope, false)
}

// run with routine set is for an instance of which nothing is known to have changed. It makes no request of its own for Coverage.
func (g *Gatherer) run(ctx context.Context, instance rules.Instance, scope drift.Scope, routine bool) Report {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	s := &snapshot{now: time.Now(), sync: instance.Sync, scope: scope}
	// Without the WorkloadKinds, their objects are still found by their pods.
	known, _ := g.Kinds(ctx)
	s.kinds = scope.Kinds.Among(known)
	var primary, standby reader
	var wg sync.WaitGroup
	wg.Go(func() {
		primary, s.primary = g.site(ctx, instance.PrimaryCluster, scope)
		s.primary.strays = g.strays(ctx, primary, s, s.primary, instance, routine)
		s.primary.services, s.primary.ingresses = primary.services(ctx, scope), primary.ingresses(ctx, scope)
	})
	wg.Go(func() {
		standby, s.standby = g.site(ctx, instance.SecondaryCluster, scope)
		s.standby.strays = g.strays(ctx, standby, s, s.standby, instance, routine)
		s.standby.namespaces = standby.namespaces(ctx, scope.Namespaces)
		s.standby.serviceAccounts = standby.namesIn(ctx, scope, "serviceaccounts")
		s.standby.configMaps = standby.namesIn(ctx, scope, "configmaps")
		s.standby.claims = standby.namesIn(ctx, scope, "persistentvolumeclaims")
		s.standby.quotas = fetch(standby, "resourcequotas", func() ([]corev1.ResourceQuota, error) {
			return listIn[corev1.ResourceQuota](ctx, standby, scope, coreAPI, "resourcequotas", "")
		})
		s.pods = g.pods.get(standby.cluster, g.Share, func() read[[]placedPod] { return standby.placedPods(ctx) })
		if s.pods.err != nil {
			g.pods.values.Delete(standby.cluster)
		}
	})
	wg.Go(func() {
		hub := reader{Interface: g.Hub, cluster: hubName, own: g.Own != nil}
		s.hub = g.clusters.get(hubName, g.Share, func() *cluster {
			return &cluster{name: hubName, nodes: hub.nodes(ctx), gitOps: hub.gitOps(ctx)}
		})
		s.lastSync = fetch(hub, "cronjobs", func() (time.Time, error) { return syncjob.LastGood(ctx, g.Jobs, instance) })
		s.missingCronJobs = fetch(hub, "cronjobs", func() ([]v1.SyncCronJob, error) { return syncjob.Missing(ctx, g.Jobs, instance) })
	})
	wg.Wait()

	// The rest is read only where the first reads give cause.
	s.primary.namespaces = primary.namespaces(ctx, slices.DeleteFunc(slices.Clone(scope.Namespaces), func(name string) bool { return s.standby.namespaces.value[name] != "" }))
	if len(s.primary.services.value) > 0 {
		s.standby.services = standby.services(ctx, scope)
	}
	if len(s.primary.ingresses.value) > 0 {
		s.standby.ingresses = standby.ingresses(ctx, scope)
	}
	s.wanted = wanted(ctx, g.Home, instance, s, standby)
	s.standby.secrets = standby.secrets(ctx, s)
	s.starts = dryRuns(ctx, s, primary, standby)
	s.stops = dryStops(ctx, s, primary)
	s.raises = slices.DeleteFunc(slices.Clone(s.starts), func(r raise) bool { return !r.hasPods() })
	return evaluate(s)
}

// Forget drops what is shared of the clusters, so that the next run reads everything afresh.
func (g *Gatherer) Forget(clusters ...v1.ClusterName) {
	for _, name := range append(clusters, hubName) {
		g.clusters.values.Delete(name)
		g.pods.values.Delete(name)
		g.surveys.values.Delete(name)
	}
}

func dryRuns(ctx context.Context, s *snapshot, primary, standby reader) (raises []raise) {
	for _, wanted := range s.wanted.value {
		if w := s.standby.workload(wanted.WorkloadRef); w != nil && w.Replicas == 0 {
			raises = append(raises, raise{Workload: w, count: wanted.Replicas, wanted: wanted})
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelDryRuns)
	for n := range raises {
		r := &raises[n]
		group.Go(func() error {
			if r.hasPods() {
				r.onPrimary, r.onStandby = primary.dryRun(ctx, cmp.Or(s.primary.workload(r.Ref()), r.Workload)), standby.dryRun(ctx, r.Workload)
			}
			r.scale = fetch(standby, "a dry run of a scale", func() (struct{}, error) {
				return struct{}{}, member.Scaler{Kinds: s.scope.Kinds, MadeUntil: s.now, DryRun: true}.Scale(ctx, standby, r.wanted)
			})
			return nil
		})
	}
	_ = group.Wait()
	return raises
}

// dryStops tries to stop one object of each WorkloadKind on the primary, as its field may be misspelt.
func dryStops(ctx context.Context, s *snapshot, primary reader) (stops []stop) {
	running := s.primary.sample.Running()
	for _, kind := range s.scope.Kinds {
		if at := slices.IndexFunc(running, func(w v1.Workload) bool { return w.Kind == kind.Name }); at >= 0 && kind.Spec != nil {
			ref := running[at].WorkloadRef
			stops = append(stops, stop{ref, kind.Alias, member.Scaler{Kinds: s.scope.Kinds, DryRun: true}.Scale(ctx, primary, v1.Workload{WorkloadRef: ref})})
		}
	}
	return stops
}

// hubName cannot be a member's.
const hubName v1.ClusterName = "the hub"

func (g *Gatherer) site(ctx context.Context, name v1.ClusterName, scope drift.Scope) (reader, site) {
	r := reader{cluster: name}
	r.Interface, r.lost = g.Reach(ctx, name)
	// It is the caller who may not read the manager's credentials.
	r.own = g.Own != nil && (g.Own(name) || apierrors.IsForbidden(r.lost))
	c := g.clusters.get(name, g.Share, func() *cluster { return r.wholeCluster(ctx) })
	if c.version.err != nil {
		// A loss is not shared, or the run that its end starts would still see it.
		g.clusters.values.Delete(name)
	}
	// A cluster that has not told its version is not asked everything else in turn.
	r.lost = errors.Join(r.lost, c.version.err)
	all := fetch(r, "workloads", func() ([]workload.Workload, error) {
		return member.ListWorkloads(ctx, r, scope.Kinds.WithDefaults(), scope.Keys(), "")
	})
	s := site{cluster: c, listed: all.value, sample: member.SampleOf(scope, all.value)}
	s.sample.Err = all.err
	covered := drift.Counts(s.sample.Workloads)
	s.workloads = derive(all, func(all []workload.Workload) []workload.Workload {
		workloads := slices.DeleteFunc(slices.Clone(all), func(w workload.Workload) bool {
			_, has := covered[w.Ref()]
			return !has
		})
		slices.SortFunc(workloads, func(a, b workload.Workload) int { return drift.Compare(a.Ref(), b.Ref()) })
		return workloads
	})
	return r, s
}

// wanted returns what a failover would leave running.
func wanted(ctx context.Context, home string, instance rules.Instance, s *snapshot, standby reader) read[[]v1.Workload] {
	primary, secondary := s.primary.sample, s.standby.sample
	toRun := func() []v1.Workload {
		return instance.ToRun(v1.DisasterOperationSpec{OperationType: v1.OperationFailover}, drift.Samples{s.primary.name: primary, s.standby.name: secondary})
	}
	if primary.InService() && !instance.PrimaryReplaced {
		return read[[]v1.Workload]{value: toRun()}
	}
	return fetch(standby, "the remembered replicas", func() ([]v1.Workload, error) {
		stored, err := remember.Read(ctx, standby, types.NamespacedName{Namespace: home, Name: instance.Name})
		secondary.Remembered = stored.Counts.Memory()
		return toRun(), err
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
