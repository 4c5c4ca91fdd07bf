package member

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// Survey lists the pods, the Jobs and the workloads of some kinds in some namespaces.
// A kind that cannot be listed is only noted, as its pods still give it away.
func Survey(ctx context.Context, client kubernetes.Interface, kinds []*workload.Kind, namespaces []string) (drift.Survey, error) {
	var mu sync.Mutex
	survey, makers := drift.Survey{Things: map[string][]drift.Thing{}}, map[workload.ID]bool{}
	add := func(t drift.Thing) {
		mu.Lock()
		defer mu.Unlock()
		survey.Things[t.Namespace] = append(survey.Things[t.Namespace], t)
	}
	note := func(kind v1.Kind, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil && !errors.Is(err, errClusterScoped) && !slices.Contains(survey.Unseen, kind) {
			survey.Unseen = append(survey.Unseen, kind)
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxFanOut)
	group.Go(func() error {
		return eachPod(ctx, client, namespaces, func(pod *corev1.Pod) {
			// One pod stands for all of its maker's.
			if maker := workload.Maker(pod); maker == (workload.ID{}) || !makers[maker] {
				makers[maker] = true
				add(drift.Thing{ID: workload.PodID(pod), Owner: maker, Labels: pod.Labels, Runs: true})
			}
		})
	})
	group.Go(func() error {
		note("Job", eachJob(ctx, client, namespaces, func(job *batchv1.Job) {
			if mayRun(job) {
				add(drift.Thing{ID: workload.JobID(job), Owner: workload.Owner(job), Labels: job.Labels, Runs: true})
			}
		}))
		return nil
	})
	for _, namespace := range fanOut(namespaces) {
		for _, kind := range kinds {
			group.Go(func() error {
				note(kind.Name, eachWorkload(ctx, client, kind, query{namespace, "", callTimeout}, func(w *workload.Workload) { add(drift.ThingOf(kind, w)) }))
				return nil
			})
		}
	}
	err := group.Wait()
	slices.Sort(survey.Unseen)
	for _, things := range survey.Things {
		slices.SortFunc(things, func(a, b drift.Thing) int { return drift.Compare(a.WorkloadRef, b.WorkloadRef) })
	}
	return survey, err
}
