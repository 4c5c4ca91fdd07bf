package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "driftguard.io/driftguard/api/v1"
)

// These sum an instance up in one line.

func rowsOf(statuses []instanceStatus, now time.Time) []row {
	ago := func(t *metav1.Time) string {
		if t == nil {
			return "-"
		}
		return duration.ShortHumanDuration(now.Sub(t.Time)) + " ago"
	}
	rows := make([]row, len(statuses))
	for n, i := range statuses {
		verdict := string(i.driftReason())
		if len(i.gaps(now)) > 0 {
			verdict = string(metav1.ConditionUnknown)
		}
		rows[n] = row{i.colour(), []string{
			i.Name, cmp.Or(i.state(now), "-"), cmp.Or(string(i.PrimaryCluster), "-"), cmp.Or(verdict, "-"),
			cmp.Or(strings.Join(i.notes(), ", "), "-"), ago(i.LastSyncTime), ago(i.LastCheckTime),
		}}
	}
	return rows
}

// state leaves out the word Protected while a member is missing, since the record then says more than is known.
func (i instanceStatus) state(now time.Time) string {
	gaps := i.gaps(now)
	if len(gaps) == 0 || i.FSMState != v1.StateProtected {
		gaps = append([]string{string(i.FSMState)}, gaps...)
	}
	return strings.Join(gaps, ", ")
}

// gaps names each member that cannot be read, or has no workloads.
func (i instanceStatus) gaps(now time.Time) (gaps []string) {
	for _, c := range i.UnreadableClusters {
		what := fmt.Sprintf("unreadable (%s)", c.Reason)
		if c.Reason == v1.ReasonUnreachable {
			what = "unreachable"
		}
		gaps = append(gaps, fmt.Sprintf("%s %s for %s", c.Name, what, duration.ShortHumanDuration(now.Sub(c.Since.Time))))
	}
	// With this reason, a side has every workload that is listed or none. Another operator's status lists none.
	if at := slices.IndexFunc(i.Workloads, func(w v1.WorkloadStatus) bool { return !w.Trigger }); i.driftReason() == v1.ReasonNoWorkloadObserved && at >= 0 {
		if i.Workloads[at].Primary == nil {
			gaps = append(gaps, fmt.Sprintf("no workloads on %s", i.PrimaryCluster))
		} else {
			gaps = append(gaps, fmt.Sprintf("no standby on %s", i.SecondaryCluster))
		}
	} else if i.driftReason() == v1.ReasonNoWorkloadObserved {
		gaps = append(gaps, "no workloads")
	}
	if c := meta.FindStatusCondition(i.Conditions, v1.ConditionReady); c != nil && v1.Reason(c.Reason) == v1.ReasonNoSecondary {
		gaps = append(gaps, fmt.Sprintf("no standby on %s", i.SecondaryCluster))
	}
	return gaps
}

func (i instanceStatus) driftReason() v1.Reason {
	if c := i.ConditionSummary.RoleDrift; c != nil {
		return v1.Reason(c.Reason)
	}
	return ""
}

// whyNotServing is empty unless the condition is False.
func (i instanceStatus) whyNotServing() v1.Reason {
	if c := meta.FindStatusCondition(i.Conditions, v1.ConditionServing); c != nil && c.Status == metav1.ConditionFalse {
		return v1.Reason(c.Reason)
	}
	return ""
}

func (i instanceStatus) down() bool {
	return i.whyNotServing() != "" && i.whyNotServing() != v1.ReasonPartlyStopped
}

func (i instanceStatus) overridden() bool {
	until, _ := time.Parse(time.RFC3339, i.OverrideUntil)
	return time.Now().Before(until)
}

func (i instanceStatus) notes() (notes []string) {
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	add(i.Reason != "" && i.Reason != v1.ReasonRoleDriftDetected, string(i.Reason))
	add(i.LockedBy != "", "locked")
	add(i.down(), "not serving")
	add(i.whyNotServing() == v1.ReasonPartlyStopped, "partly stopped")
	add(meta.IsStatusConditionFalse(i.Conditions, v1.ConditionAligned) && i.driftReason() == v1.ReasonExpectedRoleMatched, "not aligned")
	add(len(uncovered(i.Findings)) > 0, "not all covered")
	add(i.PromotedCluster != "", string(i.PromotedCluster)+" promoted")
	add(i.FencedCluster != "", "fence pending")
	add(meta.IsStatusConditionFalse(i.Conditions, v1.ConditionEnforcing), "not enforcing")
	add(meta.IsStatusConditionTrue(i.Conditions, v1.ConditionSyncHeld), "sync held")
	add(meta.IsStatusConditionFalse(i.Conditions, v1.ConditionFailoverReady), "failover unready")
	add(i.overridden(), "override")
	return notes
}

const (
	healthy = iota
	noteworthy
	doubtful
	failing
)

func (i instanceStatus) severity() int {
	planned := i.overridden() && i.Reason != v1.ReasonOperationFailed || i.ActiveOperation != nil && i.ActiveOperation.Type.IsMove()
	switch {
	case (i.FSMState == v1.StateFailed || i.LockedBy != "" || i.down()) && !planned:
		return failing
	case i.driftReason() != v1.ReasonExpectedRoleMatched || len(i.gaps(time.Now())) > 0:
		return doubtful
	case i.FSMState != v1.StateProtected || len(i.notes()) > 0:
		return noteworthy
	default:
		return healthy
	}
}

func (i instanceStatus) colour() colour { return [...]colour{green, yellow, yellow, red}[i.severity()] }
