package guard

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
)

// maxWorkloads bounds the size of a status.
const maxWorkloads = 50

// render writes into di's status all that follows from the instance and the samples.
func render(di *v1.DisasterInstance, instance rules.Instance, samples drift.Samples) {
	verdict := instance.Verdict(samples)
	di.Status.Record, di.Status.Lineage, di.Status.Unstarted = instance.Record, instance.Lineage, instance.Unstarted
	di.Status.ObservedGeneration = di.Generation
	di.Status.AvailableOperations = instance.Available()
	di.Status.Remedies = rules.Worded(instance, instance.RemediesToShow(samples))
	di.Status.UnreadableClusters = unreadable(di.Status.UnreadableClusters, instance, samples)
	di.Status.Workloads, di.Status.WorkloadsOmitted = workloads(instance, samples)

	setCondition(di, metav1.Condition{Type: v1.ConditionRoleDrift, Status: verdict.Status, Reason: string(verdict.Reason), Message: verdict.Message()})
	setCondition(di, instance.Aligned(samples))
	setCondition(di, syncHeld(instance))
	serving := serving(di, instance, samples)
	setCondition(di, serving)
	setCondition(di, ready(instance, samples, serving))
}

// serving keeps the stored condition for the moment after a start in which the members' counts have yet to be read.
func serving(di *v1.DisasterInstance, instance rules.Instance, samples drift.Samples) metav1.Condition {
	_, known := samples.Remembered()
	primary, stored := samples.Of(instance.PrimaryCluster), meta.FindStatusCondition(di.Status.Conditions, v1.ConditionServing)
	if !known && stored != nil && primary.Err == nil && primary.Memory == nil && !instance.Invalid() {
		return *stored
	}
	return instance.Serving(samples)
}

// unreadable keeps the time of each cluster that was unreadable before.
func unreadable(before []v1.UnreadableCluster, instance rules.Instance, samples drift.Samples) (now []v1.UnreadableCluster) {
	for _, name := range instance.Clusters() {
		err := samples.Of(name).Err
		if name == "" || err == nil {
			continue
		}
		cluster := v1.UnreadableCluster{Name: name, Reason: member.Classify(err).Reason, Since: *timestamp(time.Now())}
		if at := slices.IndexFunc(before, func(c v1.UnreadableCluster) bool { return c.Name == name }); at >= 0 {
			cluster.Since = before[at].Since
		}
		now = append(now, cluster)
	}
	return now
}

// timestamp returns a time as the API server stores it, and nil for the zero time.
func timestamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}

func setCondition(di *v1.DisasterInstance, condition metav1.Condition) {
	condition.ObservedGeneration = di.Generation
	meta.SetStatusCondition(&di.Status.Conditions, condition)
}

func driftReason(di *v1.DisasterInstance) v1.Reason {
	if c := meta.FindStatusCondition(di.Status.Conditions, v1.ConditionRoleDrift); c != nil {
		return v1.Reason(c.Reason)
	}
	return ""
}

func syncHeld(instance rules.Instance) metav1.Condition {
	if !instance.SyncHeld() {
		return metav1.Condition{Type: v1.ConditionSyncHeld, Status: metav1.ConditionFalse, Reason: string(v1.ReasonNotHeld)}
	}
	if instance.PrimaryReplaced {
		return metav1.Condition{
			Type: v1.ConditionSyncHeld, Status: metav1.ConditionTrue, Reason: string(v1.ReasonPrimaryReplaced),
			Message: fmt.Sprintf("%s has lost a namespace, its workloads or a StatefulSet with its claims, so %s may hold the only copy of the data; move there without a final sync, or overwrite it with a forced resume or reprotect",
				instance.PrimaryCluster, instance.SecondaryCluster),
		}
	}
	return metav1.Condition{
		Type: v1.ConditionSyncHeld, Status: metav1.ConditionTrue, Reason: string(v1.ReasonSecondaryHasRun),
		Message: fmt.Sprintf("%s has been running and may hold the only copy of some writes; no sync runs until resume or reprotect", instance.SecondaryCluster),
	}
}

// renderFence says what a pending fence is waiting for. refusal is the member's answer to the last attempt, if that failed.
func renderFence(di *v1.DisasterInstance, instance rules.Instance, samples drift.Samples, refusal string) {
	fenced := instance.FencedCluster
	if fenced == "" {
		meta.RemoveStatusCondition(&di.Status.Conditions, v1.ConditionFencePending)
		return
	}
	reason, message := v1.ReasonFencePending, fmt.Sprintf("%s may still be running, and is zeroed once it answers while %s runs", fenced, instance.Other(fenced))
	if _, unsafe := samples.Of(fenced).Zeroable(); instance.PromotedCluster == fenced {
		reason, message = v1.ReasonPromoted, fmt.Sprintf("%s was promoted after it was fenced, so it is left running", fenced)
	} else if refusal != "" {
		reason, message = v1.ReasonFenceRefused, fmt.Sprintf("%s is still running: %s", fenced, refusal)
	} else if len(unsafe) > 0 {
		reason, message = v1.ReasonDeletesClaims, fmt.Sprintf("%s may still be writing: %s", fenced, rules.WhyUnstoppable(fenced, unsafe))
	}
	setCondition(di, metav1.Condition{Type: v1.ConditionFencePending, Status: metav1.ConditionTrue, Reason: string(reason), Message: message})
}

func ready(instance rules.Instance, samples drift.Samples, serving metav1.Condition) metav1.Condition {
	verdict := instance.Verdict(samples)
	c := metav1.Condition{Type: v1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(verdict.Reason), Message: verdict.Cause}
	// A workload that somebody has stopped may be meant to be.
	down := serving.Status == metav1.ConditionFalse && serving.Reason != string(v1.ReasonPartlyStopped)
	switch settled := instance.Steady() && verdict.Status == metav1.ConditionFalse; {
	case verdict.Status == metav1.ConditionFalse && instance.Reason == "" && instance.LacksStandby(samples):
		c.Reason, c.Message = string(v1.ReasonNoSecondary), fmt.Sprintf("%s has none of the workloads that run on %s", instance.SecondaryCluster, instance.PrimaryCluster)
	case settled && down:
		c.Reason, c.Message = serving.Reason, serving.Message
	case settled:
		c.Status, c.Reason = metav1.ConditionTrue, string(instance.FSMState)
	case instance.Reason == v1.ReasonRoleDriftDetected:
		c.Reason, c.Message = string(instance.Reason), drift.Describe(instance.LockedBy)
	case instance.Reason != "":
		c.Reason, c.Message = string(instance.Reason), instance.Message
	}
	return c
}

func workloads(instance rules.Instance, samples drift.Samples) (listed []v1.WorkloadStatus, omitted int32) {
	listed = drift.Compared(samples.Of(instance.PrimaryCluster), samples.Of(instance.SecondaryCluster))
	keep := min(len(listed), maxWorkloads)
	return listed[:keep], int32(len(listed) - keep) //nolint:gosec // A count of workloads.
}

// onlyCountsDiffer reports whether two statuses tell the same story with other numbers.
func onlyCountsDiffer(a, b v1.DisasterInstanceStatus) bool {
	strip := func(s v1.DisasterInstanceStatus) v1.DisasterInstanceStatus {
		s.Message, s.Workloads, s.WorkloadsOmitted, s.LastCheckTime = "", nil, 0, nil
		s.Conditions = slices.Clone(s.Conditions)
		for n := range s.Conditions {
			s.Conditions[n].Message = ""
		}
		return s
	}
	return equality.Semantic.DeepEqual(strip(a), strip(b))
}
