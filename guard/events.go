package guard

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// announce logs each change between two stored statuses and records an event for it, so each is sent once.
func (r *Reconciler) announce(ctx context.Context, before, after *v1.DisasterInstance) {
	was, now := before.Status, after.Status
	verdict := meta.FindStatusCondition(now.Conditions, v1.ConditionRoleDrift).Message
	logger := log.FromContext(ctx, "instance", client.ObjectKeyFromObject(after).String(), "cluster", now.PrimaryCluster)
	tell := func(eventType string) func(v1.Reason, string, ...any) {
		return func(reason v1.Reason, format string, args ...any) {
			logger.Info(fmt.Sprintf(format, args...), "reason", reason)
			r.Events.Eventf(after, eventType, string(reason), format, args...)
		}
	}
	normal, warning := tell(corev1.EventTypeNormal), tell(corev1.EventTypeWarning)

	if !equality.Semantic.DeepEqual(decided(was.Record), decided(now.Record)) {
		logger.Info("the record has changed", "was", was.FSMState, "state", now.FSMState, "record", now.Record)
	}
	switch {
	case was.LockedBy == "" && now.LockedBy != "":
		warning(v1.ReasonRoleDriftDetected, "%s: %s", now.LockedBy, verdict)
	case was.LockedBy != "" && now.LockedBy == "":
		normal(v1.ReasonRoleDriftRecovered, "%s has ended, with %s as the primary", was.LockedBy, now.PrimaryCluster)
	}
	if driftReason(after) == v1.ReasonBothActiveObserved && driftReason(before) != v1.ReasonBothActiveObserved {
		warning(v1.ReasonBothActiveObserved, "%s", verdict)
	}
	if now.Reason != was.Reason && now.Reason != "" && now.Reason != v1.ReasonRoleDriftDetected {
		warning(now.Reason, "%s", now.Message)
	}
	if was.PrimaryCluster != "" && was.PrimaryCluster != now.PrimaryCluster {
		normal(v1.ReasonRolesSwapped, "%s is the primary, and %s the secondary", now.PrimaryCluster, now.SecondaryCluster)
	}
	if primary := r.Pool.Get(now.PrimaryCluster); was.PrimaryCluster != now.PrimaryCluster && primary != nil && primary.Local {
		warning(v1.ReasonPrimaryIsHub, "%s", rules.Of(after).WhyExposed())
	}
	if now.PromotedCluster != "" && was.PromotedCluster == "" {
		warning(v1.ReasonPromoted, "%s was promoted without the hub, and becomes the primary once the promoted workloads are ready", now.PromotedCluster)
	}
	if fence := newlyTrue(was, now, v1.ConditionFencePending); fence != nil {
		warning(v1.Reason(fence.Reason), "%s", fence.Message)
	}
	if held := newlyTrue(was, now, v1.ConditionSyncHeld); held != nil {
		warning(v1.ReasonSyncHeld, "%s", held.Message)
	}
}

// decided leaves out the message, which changes with the counts.
func decided(record v1.Record) v1.Record {
	record.Message = ""
	return record
}

// newlyTrue returns a condition that has become True, or is True for another reason.
func newlyTrue(was, now v1.DisasterInstanceStatus, conditionType string) *metav1.Condition {
	old, c := meta.FindStatusCondition(was.Conditions, conditionType), meta.FindStatusCondition(now.Conditions, conditionType)
	if c == nil || c.Status != metav1.ConditionTrue || old != nil && old.Reason == c.Reason {
		return nil
	}
	return c
}
