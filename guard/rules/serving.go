package rules

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// shortfall sorts the workloads of the inventory that have no ready pod on the primary by the cause.
type shortfall struct {
	// unstarted are driftguard's to start, and stopped were stopped or deleted by somebody else.
	unstarted, unready, stopped []v1.Workload
}

func (i Instance) shortfall(samples drift.Samples) (s shortfall) {
	primary := samples.Of(i.PrimaryCluster)
	started, down, owed := primary.Started(), sets.New(primary.Down...), drift.Counts(i.Unstarted)
	for _, w := range i.Inventory(samples) {
		switch {
		case down.Has(w.WorkloadRef):
			s.unready = append(s.unready, w)
		case started.Has(w.WorkloadRef):
		case owed[w.WorkloadRef] > 0:
			s.unstarted = append(s.unstarted, w)
		case !w.Trigger:
			// Somebody who suspends a trigger takes no pod away.
			s.stopped = append(s.stopped, w)
		}
	}
	return s
}

// Serving is the condition that says whether every workload of the inventory has a ready pod on the primary.
func (i Instance) Serving(samples drift.Samples) metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason v1.Reason, format string, args ...any) metav1.Condition {
		return metav1.Condition{Type: v1.ConditionServing, Status: status, Reason: string(reason), Message: fmt.Sprintf(format, args...)}
	}
	name, primary := i.PrimaryCluster, samples.Of(i.PrimaryCluster)
	if i.Invalid() {
		return condition(metav1.ConditionUnknown, v1.ReasonCheckFailed, "%s", i.Message)
	}
	if primary.Err != nil {
		return condition(metav1.ConditionUnknown, v1.ReasonCheckFailed, "%s cannot be read", name)
	}

	s := i.shortfall(samples)
	_, known := samples.Remembered()
	switch {
	case !primary.InService():
		return condition(metav1.ConditionFalse, v1.ReasonNothingRuns, "%s", strings.TrimSuffix(fmt.Sprintf("nothing runs on %s; %s", name, s.describe(name)), "; "))
	case len(s.unstarted) > 0:
		return condition(metav1.ConditionFalse, v1.ReasonNotStarted, "%s", s.describe(name))
	case len(s.unready) > 0:
		return condition(metav1.ConditionFalse, v1.ReasonNoReadyPod, "%s", s.describe(name))
	case len(s.stopped) > 0 && i.PrimaryReplaced && i.SyncHeld():
		return condition(metav1.ConditionFalse, v1.ReasonPrimaryReplaced, "%s", s.describe(name))
	case len(s.stopped) > 0:
		return condition(metav1.ConditionFalse, v1.ReasonPartlyStopped, "%s", s.describe(name))
	case !known:
		return condition(metav1.ConditionUnknown, v1.ReasonCheckFailed, "what runs on %s has ready pods, but the remembered replicas have not been read", name)
	}
	return condition(metav1.ConditionTrue, v1.ReasonServing, "every workload of the inventory has a ready pod on %s%s", name, i.takenOnTrust(primary))
}

// takenOnTrust names what counts as serving with no pod seen.
func (i Instance) takenOnTrust(primary drift.Sample) (clauses string) {
	if idle := primary.Idle(); len(idle) > 0 {
		clauses += ", or idles at zero: " + List(idle)
	}
	for _, kind := range i.Kinds {
		if kind.Spec != nil && kind.Spec.Ready == "" && !kind.Trigger {
			clauses += fmt.Sprintf("; WorkloadKind %s has no spec.ready, so its objects count once they are started", kind.Alias)
		}
	}
	return clauses
}

func (s shortfall) describe(cluster v1.ClusterName) string {
	var clauses []string
	add := func(what string, workloads []v1.Workload) {
		if len(workloads) > 0 {
			clauses = append(clauses, fmt.Sprintf("%s on %s: %s", what, cluster, List(drift.Refs(workloads))))
		}
	}
	add("not started", s.unstarted)
	add("no ready pod", s.unready)
	add("stopped or deleted", s.stopped)
	return strings.Join(clauses, "; ")
}

// startRemedies start the workloads of the inventory that a running primary does not run.
func (i Instance) startRemedies(samples drift.Samples) (remedies []Remedy) {
	// This bounds the size of a status.
	const mostCreates = 3
	primary := samples.Of(i.PrimaryCluster)
	// On a replaced primary they would start with no data, and the secondary's are not obsolete.
	if !primary.InService() || i.PrimaryReplaced && i.SyncHeld() {
		return nil
	}
	s, present := i.shortfall(samples), sets.New(drift.Refs(primary.Workloads)...)
	for _, wanted := range [][]v1.Workload{s.unstarted, s.stopped} {
		if starts := primary.Starts(wanted); len(starts) > 0 {
			remedies = append(remedies, Remedy{Start: batchOf(starts)})
		}
		absent := without(wanted, present)
		for _, w := range absent[:min(len(absent), mostCreates)] {
			remedies = append(remedies, Remedy{Create: &w})
		}
	}
	return remedies
}
