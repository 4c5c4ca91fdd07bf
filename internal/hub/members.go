package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=memberclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=driftguard.io,resources=memberclusters/status,verbs=update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch,namespace=disaster-system

// finalizer holds a MemberCluster until its webhook configuration or policies are removed, or given up on.
const finalizer = "driftguard.io/webhook"

func (s *Source) loadMembers(ctx context.Context) {
	endpoints, err := s.Endpoints(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "loading the members")
		return
	}
	s.Pool.Set(endpoints)
}

// Endpoints returns the way to every MemberCluster.
func (s *Source) Endpoints(ctx context.Context) ([]member.Endpoint, error) {
	var list v1.MemberClusterList
	if err := s.Client.List(ctx, &list); err != nil {
		return nil, err
	}
	var endpoints []member.Endpoint
	for _, mc := range list.Items {
		e := member.Endpoint{Name: v1.ClusterName(mc.Name), UID: mc.UID, Local: mc.Spec.Local, Leaving: mc.DeletionTimestamp != nil}
		e.Generation, e.Enforcement = mc.Generation, mc.Spec.Enforcement
		e.Trial = metav1.HasAnnotation(mc.ObjectMeta, v1.AnnotationTrial)
		var kubeconfig []byte
		if ref := mc.Spec.KubeconfigSecretRef; ref == nil {
			e.Config = s.Config
		} else {
			var secret corev1.Secret
			err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: ref.Name}, &secret)
			kubeconfig = secret.Data[ref.Key]
			switch {
			case client.IgnoreNotFound(err) != nil:
				return nil, err
			case err != nil:
				e.Fault = member.Faultf(v1.ReasonSecretNotFound, "Secret %s/%s does not exist", s.Namespace, ref.Name)
			case len(kubeconfig) == 0:
				e.Fault = member.Faultf(v1.ReasonSecretNotFound, "Secret %s/%s has nothing under the key %q", s.Namespace, ref.Name, ref.Key)
			default:
				e.Config, e.Fault = member.ParseKubeconfig(kubeconfig, s.AllowUnsafeKubeconfig)
			}
		}
		e.KubeconfigHash = member.KubeconfigHash(kubeconfig)
		e.Revision = fmt.Sprint(mc.UID, mc.Generation, e.Fault, e.Trial, sha256.Sum256(kubeconfig))
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// Retain implements fleet.Members.
func (s *Source) Retain(ctx context.Context, name v1.ClusterName) error {
	return s.patchFinalizers(ctx, name, controllerutil.AddFinalizer)
}

// Release implements fleet.Members.
func (s *Source) Release(ctx context.Context, name v1.ClusterName) error {
	return client.IgnoreNotFound(s.patchFinalizers(ctx, name, controllerutil.RemoveFinalizer))
}

func (s *Source) patchFinalizers(ctx context.Context, name v1.ClusterName, change func(client.Object, string) bool) error {
	var mc v1.MemberCluster
	if err := s.Client.Get(ctx, client.ObjectKey{Name: string(name)}, &mc); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(mc.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !change(&mc, finalizer) {
		return nil
	}
	return s.Client.Patch(ctx, &mc, patch)
}

// Report implements fleet.Members.
func (s *Source) Report(ctx context.Context, name v1.ClusterName, health member.Health, enforcing metav1.Condition) error {
	var mc v1.MemberCluster
	if err := s.Client.Get(ctx, client.ObjectKey{Name: string(name)}, &mc); err != nil {
		return client.IgnoreNotFound(err)
	}
	connected := health.Condition()
	generation := cmp.Or(health.Generation, mc.Generation)
	connected.ObservedGeneration, enforcing.ObservedGeneration = generation, generation

	changed := meta.SetStatusCondition(&mc.Status.Conditions, connected)
	changed = meta.SetStatusCondition(&mc.Status.Conditions, enforcing) || changed
	if health.Version != "" && health.Version != mc.Status.KubernetesVersion {
		mc.Status.KubernetesVersion, changed = health.Version, true
	}
	if health.KubeconfigHash != mc.Status.KubeconfigHash {
		mc.Status.KubeconfigHash, changed = health.KubeconfigHash, true
	}
	if !changed {
		return nil
	}
	return s.Client.Status().Update(ctx, &mc)
}
