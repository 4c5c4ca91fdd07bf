package readiness

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/workload"
)

// read is something read from a cluster, or the error in its place.
type read[T any] struct {
	value   T
	err     error
	cluster v1.ClusterName
	what    string
	// own is set if it was read with the caller's credentials, and not the manager's.
	own bool
}

// snapshot is all that the checks know.
type snapshot struct {
	now              time.Time
	primary, standby site
	hub              *cluster
	scope            drift.Scope
	// wanted are the counts that a failover would raise the standby to.
	wanted read[[]v1.Workload]
	// starts are those of the wanted workloads that the standby has, stopped. raises are those of them whose pods can be foreseen.
	starts, raises []raise
	stops          []stop
	// kinds are all that have a description.
	kinds workload.Set
	// pods are those that already take room on the standby's nodes.
	pods read[[]placedPod]

	sync            v1.Sync
	lastSync        read[time.Time]
	missingCronJobs read[[]v1.SyncCronJob]
}

// cluster is what is read of a whole cluster, and shared between instances.
type cluster struct {
	name    v1.ClusterName
	version read[string]
	latency time.Duration
	// apis holds each group/version and each group/version/resource that is served.
	apis       read[sets.Set[string]]
	nodes      read[[]corev1.Node]
	apiServers read[int]
	readyz     read[string]
	// silent are the control plane's components that have stopped renewing their Leases.
	silent read[[]string]

	storageClasses, priorityClasses, runtimeClasses read[sets.Set[string]]

	gitOps    read[[]gitOpsObject]
	operators read[[]workload.Workload]
	longhorn  read[*longhorn]
}

// site is one side of an instance.
type site struct {
	*cluster

	// workloads are those that the instance covers, out of all that were listed.
	workloads read[[]workload.Workload]
	listed    []workload.Workload
	sample    drift.Sample
	strays    read[strays]
	// namespaces has the phase of each in scope that exists.
	namespaces read[map[string]corev1.NamespacePhase]
	services   read[[]corev1.Service]
	ingresses  read[[]networkingv1.Ingress]
	// These hold namespace/name. Of Secrets, only those that the pods name are asked for.
	serviceAccounts, configMaps, claims, secrets read[sets.Set[string]]
	quotas                                       read[[]corev1.ResourceQuota]
}

func (s site) workload(ref v1.WorkloadRef) *workload.Workload {
	at, found := slices.BinarySearchFunc(s.workloads.value, ref, func(w workload.Workload, ref v1.WorkloadRef) int { return drift.Compare(w.Ref(), ref) })
	if !found {
		return nil
	}
	return &s.workloads.value[at]
}

// wantedOnStandby returns those of the wanted workloads that the standby has.
func (s *snapshot) wantedOnStandby() (workloads []*workload.Workload) {
	for _, want := range s.wanted.value {
		if w := s.standby.workload(want.WorkloadRef); w != nil {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// stop is what came of a dry run of stopping an object on the primary.
type stop struct {
	v1.WorkloadRef

	kind v1.KindName
	err  error
}

// raise is a workload that a failover would start, and what came of dry runs of its pod and of its scale.
type raise struct {
	*workload.Workload

	count                int32
	wanted               v1.Workload
	onPrimary, onStandby read[*corev1.Pod]
	scale                read[struct{}]
}

// hasPods reports whether the workload has a count, and a template to go with it.
func (r raise) hasPods() bool { return r.Value == "" && len(r.Template.Spec.Containers) > 0 }

// pod is what would run on the standby: with its defaults and injections, if the dry run showed them.
func (r raise) pod() *corev1.Pod {
	if r.onStandby.err == nil && r.onStandby.value != nil {
		return r.onStandby.value
	}
	return podOf(r.Workload)
}

func podOf(w *workload.Workload) *corev1.Pod {
	template := w.Template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace, Name: "driftguard-preflight", Labels: template.Labels, Annotations: template.Annotations,
	}}
	for _, claim := range w.ClaimTemplates {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(w, claim, 0)},
		}})
	}
	return pod
}

func claimName(w *workload.Workload, claim corev1.PersistentVolumeClaim, ordinal int32) string {
	return fmt.Sprintf("%s-%s-%d", claim.Name, w.Name, ordinal)
}
