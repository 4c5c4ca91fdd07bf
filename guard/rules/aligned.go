package rules

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Aligned is the condition that says whether all that is covered is at its stop value on the secondary. It locks nothing, and reads no pods.
func (i Instance) Aligned(samples drift.Samples) metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason v1.Reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1.ConditionAligned, Status: status, Reason: string(reason), Message: message}
	}
	name, secondary, verdict := i.SecondaryCluster, samples.Of(i.SecondaryCluster), i.Verdict(samples)
	if i.Invalid() || i.Moving() {
		return condition(metav1.ConditionUnknown, verdict.Reason, verdict.Cause)
	}
	if secondary.Err != nil {
		return condition(metav1.ConditionUnknown, v1.ReasonCheckFailed, fmt.Sprintf("%s cannot be read", name))
	}

	var clauses []string
	add := func(what string, refs []v1.WorkloadRef) {
		if len(refs) > 0 {
			clauses = append(clauses, fmt.Sprintf("%s on %s: %s", what, name, List(refs)))
		}
	}
	add("running", drift.Refs(drift.Proper(secondary.Running())))
	add("live triggers", drift.Refs(secondary.LiveTriggers()))
	add("yet to stop", secondary.Stopping())
	switch {
	case len(clauses) == 0:
		return condition(metav1.ConditionTrue, v1.ReasonAligned, fmt.Sprintf("all that is covered is at its stop value on %s", name))
	case verdict.Status == metav1.ConditionTrue:
		return condition(metav1.ConditionFalse, v1.ReasonRoleDriftDetected, strings.Join(clauses, "; "))
	default:
		return condition(metav1.ConditionFalse, v1.ReasonSecondaryRuns, strings.Join(clauses, "; "))
	}
}

// stopRemedies stop the triggers that are live on the secondary. No repair is admitted for those alone.
func (i Instance) stopRemedies(samples drift.Samples) []Remedy {
	live := samples.Of(i.SecondaryCluster).LiveTriggers()
	if len(live) == 0 {
		return nil
	}
	return []Remedy{{Stop: batchOf(drift.Zeroes(live))}}
}
