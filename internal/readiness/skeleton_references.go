package readiness

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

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
	for _, name := range referencesOf(spec).configMaps {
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

// checkSecrets leaves the report complete without them, since no role of the manager's can read Secrets.
func checkSecrets(standby site, w *workload.Workload, missing reporter, f *findings) {
	refs := referencesOf(&w.Template.Spec)
	if len(refs.secrets)+len(refs.pullSecrets) == 0 {
		return
	}
	if err := standby.secrets.err; errors.Is(err, errNotOwn) || apierrors.IsForbidden(err) {
		f.add(v1.ResultSkipped, "", fmt.Sprintf("run preflight with --member-context %s=CONTEXT, as somebody who may get them", standby.name),
			"the Secrets that the pods name were not looked for on %s", standby.name)
		return
	}
	present, ok := need(f, standby.secrets)
	for _, name := range slices.Concat(refs.secrets, refs.pullSecrets) {
		if key := w.Namespace + "/" + name; ok && !present.Has(key) {
			report := missing
			if !slices.Contains(refs.secrets, name) {
				// The image may be public, or on the node.
				report = f.warn
			}
			report("Secret "+key, "create it there", "is missing on %s, and %s needs it", standby.name, w.Ref())
		}
	}
}

// references are the objects of its namespace that a pod names, and does not mark as optional.
type references struct{ configMaps, secrets, pullSecrets []string }

func referencesOf(spec *corev1.PodSpec) (refs references) {
	add := func(to *[]string, name string, optional *bool) {
		// A controller puts that ConfigMap into every namespace.
		if !ptr.Deref(optional, false) && name != "" && name != "kube-root-ca.crt" {
			*to = append(*to, name)
		}
	}
	for _, secret := range spec.ImagePullSecrets {
		add(&refs.pullSecrets, secret.Name, nil)
	}
	for _, volume := range spec.Volumes {
		if volume.ConfigMap != nil {
			add(&refs.configMaps, volume.ConfigMap.Name, volume.ConfigMap.Optional)
		}
		if volume.Secret != nil {
			add(&refs.secrets, volume.Secret.SecretName, volume.Secret.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.ConfigMap != nil {
				add(&refs.configMaps, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
			if source.Secret != nil {
				add(&refs.secrets, source.Secret.Name, source.Secret.Optional)
			}
		}
	}
	for _, c := range containers(spec) {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				add(&refs.configMaps, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
			if from.SecretRef != nil {
				add(&refs.secrets, from.SecretRef.Name, from.SecretRef.Optional)
			}
		}
		for _, variable := range c.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if ref := from.ConfigMapKeyRef; ref != nil {
				add(&refs.configMaps, ref.Name, ref.Optional)
			}
			if ref := from.SecretKeyRef; ref != nil {
				add(&refs.secrets, ref.Name, ref.Optional)
			}
		}
	}
	return refs
}
