package rules

import (
	"fmt"
	"slices"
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
	counts, down, owed := drift.Counts(primary.Workloads), sets.New(primary.Down...), drift.Counts(i.Unstarted)
	for _, w := range i.Inventory(samples) {
		switch {
		case down.Has(w.WorkloadRef):
			s.unready = append(s.unready, w)
		case counts[w.WorkloadRef] > 0:
		case owed[w.WorkloadRef] > 0:
			s.unstarted = append(s.unstarted, w)
		default:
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
	case primary.Role() != drift.Active:
		return condition(metav1.ConditionFalse, v1.ReasonNothingRuns, "%s", strings.TrimSuffix(fmt.Sprintf("nothing runs on %s; %s", name, s.describe(name)), "; "))
	case len(s.unstarted) > 0:
		return condition(metav1.ConditionFalse, v1.ReasonNotStarted, "%s", s.describe(name))
	case len(s.unready) > 0:
		return condition(metav1.ConditionFalse, v1.ReasonNoReadyPod, "%s", s.describe(name))
	case len(s.stopped) > 0:
		return condition(metav1.ConditionFalse, v1.ReasonPartlyStopped, "%s", s.describe(name))
	case !known:
		return condition(metav1.ConditionUnknown, v1.ReasonCheckFailed, "what runs on %s has ready pods, but the remembered replicas have not been read", name)
	}
	return condition(metav1.ConditionTrue, v1.ReasonServing, "every workload of the inventory has a ready pod on %s", name)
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

// startRemedies start the first few workloads of the inventory that a running primary does not run.
func (i Instance) startRemedies(samples drift.Samples) (remedies []Remedy) {
	const most = 3
	primary := samples.Of(i.PrimaryCluster)
	if primary.Role() != drift.Active {
		return nil
	}
	s, present := i.shortfall(samples), drift.Counts(primary.Workloads)
	wanted := slices.Concat(s.unstarted, s.stopped)
	for _, w := range wanted[:min(len(wanted), most)] {
		if _, exists := present[w.WorkloadRef]; exists {
			remedies = append(remedies, Remedy{Start: &w})
		} else {
			remedies = append(remedies, Remedy{Create: &w})
		}
	}
	return remedies
}

// ScaleCommand sets a workload's count. It takes the cluster's name for that of its context.
func ScaleCommand(cluster v1.ClusterName, w v1.Workload) string {
	return fmt.Sprintf("kubectl --context %s -n %s scale %s %s --replicas=%d", cluster, w.Namespace, strings.ToLower(string(w.Kind)), w.Name, w.Replicas)
}
