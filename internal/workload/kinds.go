package workload

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
)

var (
	// Defaults are the kinds of an instance that lists none. Every member's role has their rights.
	Defaults = Set{Deployment, StatefulSet}
	// BuiltIn are the kinds that need no WorkloadKind. To add one, describe it, list it here and run make generate.
	BuiltIn = slices.Concat(Defaults, Set{cronJob, daemonSet, rollout, scaledObject, scaledJob, cnpgCluster, virtualMachine})
)

var specReplicas = Stop{Field: []string{"spec", "replicas"}}

// Deployment describes Deployments.
var Deployment = &Kind{
	Alias: "deployment", Name: v1.KindDeployment, Resource: appsv1.SchemeGroupVersion.WithResource("deployments"),
	Stop: specReplicas, Scale: true,
	Typed: func() runtime.Object { return &appsv1.Deployment{} },
	View: func(object runtime.Object, w *Workload) {
		d := object.(*appsv1.Deployment)
		w.Selector, w.Template = d.Spec.Selector, d.Spec.Template
		w.Replicas, w.Ready, w.Paused = ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas, d.Spec.Paused
		seen := d.Status.ObservedGeneration >= d.Generation
		// A paused Deployment scales the ReplicaSet that it has, which may be of an old template.
		outdated := d.Spec.Paused && d.Status.UpdatedReplicas < w.Replicas
		w.Stopped, w.Serving = seen && d.Status.Replicas == 0, seen && w.Ready >= w.Replicas && !outdated
		for _, c := range d.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				w.Failure = string(c.Type) + ": " + c.Message
			}
		}
	},
}

// StatefulSet describes StatefulSets.
var StatefulSet = &Kind{
	Alias: "statefulset", Name: v1.KindStatefulSet, Resource: appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	Stop: specReplicas, Scale: true,
	DeletesClaimsCEL: `object.?spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue("") == "Delete"`,
	Typed:            func() runtime.Object { return &appsv1.StatefulSet{} },
	View: func(object runtime.Object, w *Workload) {
		s := object.(*appsv1.StatefulSet)
		w.Selector, w.Template, w.ClaimTemplates = s.Spec.Selector, s.Spec.Template, s.Spec.VolumeClaimTemplates
		w.Replicas, w.Ready = ptr.Deref(s.Spec.Replicas, 1), s.Status.ReadyReplicas
		seen := s.Status.ObservedGeneration >= s.Generation
		w.Stopped, w.Serving = seen && s.Status.Replicas == 0, seen && w.Ready >= w.Replicas
		retention := ptr.Deref(s.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
		w.DeletesClaims = retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		w.OwnsClaims = retention.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	},
}

var cronJob = &Kind{
	Alias: "cronjob", Name: "CronJob", Resource: batchv1.SchemeGroupVersion.WithResource("cronjobs"),
	Stop: Stop{Field: []string{"spec", "suspend"}, Value: "true"}, Trigger: true, MakesJobs: true,
	Typed: func() runtime.Object { return &batchv1.CronJob{} },
	View: func(object runtime.Object, w *Workload) {
		c := object.(*batchv1.CronJob)
		suspended := ptr.Deref(c.Spec.Suspend, false)
		w.Template, w.Replicas, w.Value = c.Spec.JobTemplate.Spec.Template, oneIf(!suspended), strconv.FormatBool(suspended)
		// A move waits for the Jobs themselves, since the status leaves out those that were started by hand.
		w.Stopped, w.Serving, w.Lingers = true, true, suspended && len(c.Status.Active) > 0
		if last := c.Status.LastScheduleTime; last != nil {
			w.LastRun = last.Time
		}
	},
	// A CronJob that is resumed at once makes the latest run since this time.
	Handover: func(rfc3339 string) string { return `{"status":{"lastScheduleTime":"` + rfc3339 + `"}}` },
}

// noNode is a label that no node has.
const noNode = "driftguard.io/stopped"

var daemonSet = &Kind{
	Alias: "daemonset", Name: "DaemonSet", Resource: appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	Stop:  Stop{Field: []string{"spec", "template", "spec", "nodeSelector", noNode}, Value: `"true"`},
	Typed: func() runtime.Object { return &appsv1.DaemonSet{} },
	View: func(object runtime.Object, w *Workload) {
		d := object.(*appsv1.DaemonSet)
		w.Selector, w.Template = d.Spec.Selector, *d.Spec.Template.DeepCopy()
		w.Replicas, w.Value = 1, absent
		if value, has := w.Template.Spec.NodeSelector[noNode]; has {
			w.Replicas, w.Value = oneIf(value != "true"), encode(value)
			delete(w.Template.Spec.NodeSelector, noNode)
		}
		status, seen := d.Status, d.Status.ObservedGeneration >= d.Generation
		w.Stopped = seen && status.CurrentNumberScheduled+status.NumberMisscheduled == 0
		w.Lingers = w.Replicas == 0 && status.CurrentNumberScheduled+status.NumberMisscheduled > 0
		w.Serving = seen && status.NumberReady >= status.DesiredNumberScheduled
		w.Ready = oneIf(status.NumberReady > 0 || w.Serving)
	},
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}
