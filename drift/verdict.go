package drift

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
)

// Verdict is the value of the RoleDrift condition.
type Verdict struct {
	Status metav1.ConditionStatus
	Reason v1.Reason
	// Counts is the fixed part of the message, and Cause its last clause.
	Counts, Cause string
}

// Message is one line in the form that runbooks parse.
func (v Verdict) Message() string { return v.Counts + "; " + v.Cause }

// Judge is the drift matrix.
func Judge(primary, secondary v1.ClusterName, samples Samples) Verdict {
	p, s := samples.Of(primary), samples.Of(secondary)
	counts := fmt.Sprintf("expectedPrimary=%s %s; expectedSecondary=%s %s", primary, p.summary(), secondary, s.summary())
	known := func(status metav1.ConditionStatus, reason v1.Reason) Verdict {
		return Verdict{status, reason, counts, Describe(reason)}
	}

	roles := [2]Role{p.Role(), s.Role()}
	if p.InService() {
		// A primary may idle at zero. A secondary that could wake is not running yet.
		roles[0] = Active
	}
	switch roles {
	case [2]Role{Active, Standby}:
		return known(metav1.ConditionFalse, v1.ReasonExpectedRoleMatched)
	case [2]Role{Active, Active}:
		return known(metav1.ConditionFalse, v1.ReasonBothActiveObserved)
	case [2]Role{Standby, Active}:
		return known(metav1.ConditionTrue, v1.ReasonRoleReversed)
	case [2]Role{Standby, Standby}:
		return known(metav1.ConditionTrue, v1.ReasonBothStandby)
	}

	var unreadable, empty []string
	for _, cluster := range []v1.ClusterName{primary, secondary} {
		if sample := samples.Of(cluster); sample.Err != nil {
			unreadable = append(unreadable, fmt.Sprintf("%s cannot be read: %s", cluster, oneClause(sample.Err)))
		} else if sample.Empty() {
			empty = append(empty, string(cluster))
		}
	}
	if len(unreadable) > 0 {
		return Verdict{metav1.ConditionUnknown, v1.ReasonCheckFailed, counts, strings.Join(unreadable, ", and ")}
	}
	return Verdict{metav1.ConditionUnknown, v1.ReasonNoWorkloadObserved, counts, "no workload is in scope on " + strings.Join(empty, " or ")}
}

// Describe puts the reason of a True or False verdict in words.
func Describe(reason v1.Reason) string { return causes[reason] }

var causes = map[v1.Reason]string{
	v1.ReasonExpectedRoleMatched: "replica counts match the expected roles",
	v1.ReasonBothActiveObserved:  "both clusters are running",
	v1.ReasonRoleReversed:        "the expected primary is scaled to zero and the expected secondary is running",
	v1.ReasonBothStandby:         "both clusters are scaled to zero",
}

// oneClause keeps a server's error text from adding a line or a clause to the message.
func oneClause(err error) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), ";", ",")), " "))
}
