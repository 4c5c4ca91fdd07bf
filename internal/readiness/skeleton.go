package readiness

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// checkSkeleton looks on the standby for each running workload, for all that its pods refer to and all that leads
// traffic to them, and for what would keep it from starting. The parts are in the files named skeleton_*.
func checkSkeleton(s *snapshot, f *findings) {
	checkCronJobs(s, f)
	wanted, known := need(f, s.wanted)
	if _, ok := need(f, s.standby.workloads); !ok || !known {
		return
	}
	_, _ = need(f, s.primary.workloads)
	if len(wanted) == 0 {
		f.skip("nothing runs on %s, and no counts are remembered", s.primary.name)
	}
	// The failover's final sync may yet create what is missing in the namespaces.
	missing := f.failUnless(slices.ContainsFunc(s.sync.CronJobs, func(job v1.SyncCronJob) bool { return job.Type == v1.SyncResource && job.FromCluster == s.primary.name }))
	checkNamespaces(s, f)
	for _, want := range wanted {
		w := s.standby.workload(want.WorkloadRef)
		if w == nil {
			runs := "runs"
			if original := s.primary.workload(want.WorkloadRef); original == nil || original.Replicas == 0 {
				runs = "is meant to run"
			}
			missing(want.String(), createStopped(s.scope.Kinds.Named(want.Kind)), "%s on %s, but %s lacks it", runs, s.primary.name, s.standby.name)
			continue
		}
		if w.Paused && w.Replicas == 0 {
			f.fail(want.String(), rules.UnpauseCommand(s.standby.name, w.Ref()), "is paused on %s, so it would start no pod, or those of an old template", s.standby.name)
		}
		if original := s.primary.workload(want.WorkloadRef); original != nil {
			compareTemplates(s, original, w, f)
		}
		checkReferences(s.standby, w, want.Replicas, missing, f)
		checkSecrets(s.standby, w, missing, f)
	}
	checkTraffic(s, missing, f)
	checkStartable(s, f)
	checkHazards(s, f)
}

func createStopped(kind *workload.Kind) string {
	if kind == nil || kind.Scale {
		return "create it there with 0 replicas"
	}
	return "create it there with " + kind.Stop.String()
}

func checkCronJobs(s *snapshot, f *findings) {
	missing, _ := need(f, s.missingCronJobs)
	for _, job := range missing {
		f.failUnless(job.FromCluster != s.primary.name)("CronJob "+job.Name, "create it in driftguard's namespace, or correct its name in spec.sync.cronJobs",
			"does not exist on the hub, so it copies nothing from %s, and a final sync from there would fail", job.FromCluster)
	}
}

func checkNamespaces(s *snapshot, f *findings) {
	onPrimary, onStandby, ok := needBoth(f, s.primary.namespaces, s.standby.namespaces)
	if !ok {
		return
	}
	for _, name := range s.scope.Namespaces {
		switch object := "Namespace " + name; {
		case onStandby[name] == corev1.NamespaceTerminating:
			f.fail(object, "wait until it is gone, and build the standby again", "is being deleted on %s, so no pod can start in it", s.standby.name)
		case onStandby[name] == "" && onPrimary[name] == "":
			f.fail(object, "correct spec.namespaces", "exists on neither %s nor %s, so what it was meant to cover would not move", s.primary.name, s.standby.name)
		case onStandby[name] == "":
			f.warn(object, "create it there", "is missing on %s", s.standby.name)
		}
	}
}

func compareTemplates(s *snapshot, original, w *workload.Workload, f *findings) {
	if !slices.Equal(images(original), images(w)) {
		f.warn(w.Ref().String(), "roll the same release out to both", "has the images %v on %s, and %v on %s", images(original), s.primary.name, images(w), s.standby.name)
	}
	// The values may be secret, so only the names are shown.
	here, there := environment(original), environment(w)
	differing := slices.DeleteFunc(sets.List(sets.KeySet(here).Insert(slices.Collect(maps.Keys(there))...)), func(name string) bool {
		return equality.Semantic.DeepEqual(here[name], there[name])
	})
	if len(differing) > 0 {
		f.warn(w.Ref().String(), "make them the same, unless they are meant to differ by cluster",
			"has other environment variables on %s than on %s: %s", s.standby.name, s.primary.name, rules.List(differing))
	}
}

// setting is one variable of a container, or all that it imports.
type setting struct {
	Variable *corev1.EnvVar
	Imports  []corev1.EnvFromSource
}

func environment(w *workload.Workload) map[string]setting {
	settings := map[string]setting{}
	for _, c := range containers(&w.Template.Spec) {
		settings["envFrom of "+c.Name] = setting{Imports: c.EnvFrom}
		for _, variable := range c.Env {
			settings[variable.Name+" of "+c.Name] = setting{Variable: &variable}
		}
	}
	return settings
}

func containers(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

func images(w *workload.Workload) (images []string) {
	for _, c := range containers(&w.Template.Spec) {
		images = append(images, c.Image)
	}
	return images
}
