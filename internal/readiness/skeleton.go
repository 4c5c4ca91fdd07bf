package readiness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// checkSkeleton looks on the standby for each running workload, and for all that its pods refer to.
func checkSkeleton(s *snapshot, f *findings) {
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
	for _, want := range wanted {
		w := s.standby.workload(want.WorkloadRef)
		if w == nil {
			missing(want.String(), "create it there with 0 replicas", "runs on %s, but %s lacks it", s.primary.name, s.standby.name)
			continue
		}
		if w.Paused && w.Replicas == 0 {
			f.fail(want.String(), rules.UnpauseCommand(s.standby.name, w.Ref()), "is paused on %s, so it would start no pod, or those of an old template", s.standby.name)
		}
		if original := s.primary.workload(want.WorkloadRef); original != nil && !slices.Equal(images(original), images(w)) {
			f.warn(want.String(), "roll the same release out to both", "has the images %v on %s, and %v on %s", images(original), s.primary.name, images(w), s.standby.name)
		}
		checkReferences(s.standby, w, want.Replicas, missing, f)
	}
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

func checkReferences(standby site, w *workload.Workload, replicas int32, missing reporter, f *findings) {
	require := func(have read[sets.Set[string]], kind, prefix, name string) {
		if name == "" {
			return
		}
		if names, ok := need(f, have); ok && !names.Has(prefix+name) {
			report := missing
			if prefix == "" {
				report = f.fail
			}
			report(kind+" "+prefix+name, "create it there", "is missing on %s, and %s needs it", standby.name, w.Ref())
		}
	}
	spec, namespace := &w.Template.Spec, w.Namespace+"/"
	if spec.ServiceAccountName != "default" {
		require(standby.serviceAccounts, "ServiceAccount", namespace, spec.ServiceAccountName)
	}
	require(standby.priorityClasses, "PriorityClass", "", spec.PriorityClassName)
	require(standby.runtimeClasses, "RuntimeClass", "", ptr.Deref(spec.RuntimeClassName, ""))
	for _, name := range requiredConfigMaps(spec) {
		require(standby.configMaps, "ConfigMap", namespace, name)
	}
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			require(standby.claims, "PersistentVolumeClaim", namespace, claim.ClaimName)
		}
		if ephemeral := volume.Ephemeral; ephemeral != nil && ephemeral.VolumeClaimTemplate != nil {
			require(standby.storageClasses, "StorageClass", "", ptr.Deref(ephemeral.VolumeClaimTemplate.Spec.StorageClassName, ""))
		}
	}
	for _, claim := range w.ClaimTemplates {
		for ordinal := range replicas {
			if claims, ok := need(f, standby.claims); ok && !claims.Has(namespace+claimName(w, claim, ordinal)) {
				require(standby.storageClasses, "StorageClass", "", ptr.Deref(claim.Spec.StorageClassName, ""))
				f.warn("PersistentVolumeClaim "+namespace+claimName(w, claim, ordinal), "restore it there, unless it may start empty", "is missing on %s, so %s would get an empty one", standby.name, w.Ref())
				break
			}
		}
	}
}

func requiredConfigMaps(spec *corev1.PodSpec) (names []string) {
	add := func(name string, optional *bool) {
		// A controller puts this one into every namespace.
		if !ptr.Deref(optional, false) && name != "kube-root-ca.crt" {
			names = append(names, name)
		}
	}
	for _, volume := range spec.Volumes {
		if volume.ConfigMap != nil {
			add(volume.ConfigMap.Name, volume.ConfigMap.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.ConfigMap != nil {
				add(source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	}
	for _, c := range containers(spec) {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				add(from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
		}
		for _, variable := range c.Env {
			if ref := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef; ref != nil {
				add(ref.Name, ref.Optional)
			}
		}
	}
	return names
}
