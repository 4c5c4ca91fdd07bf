package drift

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
)

// Role is what a cluster's replica counts say that it is doing.
type Role string

// The roles.
const (
	Active  Role = "Active"
	Standby Role = "Standby"
	Unknown Role = "Unknown"
)

// Role is Active if any workload is above zero, and Standby if there are workloads and none is. Triggers have no say.
func (s Sample) Role() Role {
	switch {
	case s.Err != nil || s.Empty():
		return Unknown
	case slices.ContainsFunc(s.Workloads, func(w v1.Workload) bool { return isProper(w) && w.Replicas > 0 }):
		return Active
	default:
		return Standby
	}
}

// InService reports whether the cluster does a primary's job: a workload runs, or idles until there is work.
func (s Sample) InService() bool { return s.Role() == Active || len(s.Idle()) > 0 }

// Live reports whether there is anything to stop, be it only a trigger.
func (s Sample) Live() bool {
	return slices.ContainsFunc(s.Workloads, func(w v1.Workload) bool { return w.Replicas > 0 })
}

// Empty reports whether the cluster was read, and has nothing in scope but triggers.
func (s Sample) Empty() bool { return s.Err == nil && !slices.ContainsFunc(s.Workloads, isProper) }

// Lost reports whether the member is lost, which takes more than one failed read.
func (s Sample) Lost() bool { return s.Err != nil && !s.Transient }

// Running returns the workloads above zero, with the triggers that are live.
func (s Sample) Running() []v1.Workload {
	var running []v1.Workload
	for _, w := range s.Workloads {
		if w.Replicas > 0 {
			running = append(running, w)
		}
	}
	return running
}

// LiveTriggers returns the triggers that are live, with those that a stopped owner has left so.
func (s Sample) LiveTriggers() []v1.Workload {
	return Triggers(slices.Concat(s.Running(), s.Unstopped))
}

// Resting returns the triggers that are stopped.
func (s Sample) Resting() []v1.Workload {
	return slices.DeleteFunc(Triggers(s.Workloads), func(w v1.Workload) bool { return w.Replicas > 0 })
}

// Stopping returns the workloads that still run although they, or their owners, are at the stop value.
func (s Sample) Stopping() []v1.WorkloadRef {
	return slices.Concat(s.Lingering, Refs(Proper(s.Unstopped)))
}

// Idle returns the workloads at zero that a live trigger would wake.
func (s Sample) Idle() (idle []v1.WorkloadRef) {
	if len(s.Wakers) == 0 {
		return nil
	}
	counts := Counts(s.Workloads)
	for _, w := range s.Workloads {
		if w.Replicas == 0 && counts[s.Wakers[w.WorkloadRef]] > 0 {
			idle = append(idle, w.WorkloadRef)
		}
	}
	return idle
}

// Started returns the workloads that need no starting: those that run, and those that idle.
func (s Sample) Started() sets.Set[v1.WorkloadRef] {
	return sets.New(Refs(s.Running())...).Insert(s.Idle()...)
}

// Serves reports whether any workload has a ready pod.
func (s Sample) Serves() bool { return len(s.serving()) > 0 }

// ServesAllOf reports whether every workload that has a ready pod in the other cluster has one here.
func (s Sample) ServesAllOf(other Sample) bool { return s.serving().IsSuperset(other.serving()) }

func (s Sample) serving() sets.Set[v1.WorkloadRef] {
	return sets.New(Refs(Proper(s.Running()))...).Delete(s.Down...)
}

// Zeroable returns the running workloads that can be stopped, and the StatefulSets that keep
// the others from it, as they would lose their claims. An owner would scale down what it owns.
func (s Sample) Zeroable() (safe []v1.Workload, unsafe []v1.WorkloadRef) {
	safe = s.Running()
	for _, ref := range s.DeletesClaims {
		top := s.Top(ref)
		if slices.ContainsFunc(s.Workloads, func(w v1.Workload) bool { return w.WorkloadRef == top && w.Replicas > 0 }) {
			unsafe = append(unsafe, ref)
			safe = slices.DeleteFunc(safe, func(w v1.Workload) bool { return w.WorkloadRef == top })
		}
	}
	return safe, unsafe
}

// Top returns the covered object that answers for a workload: its owner, or else itself.
func (s Sample) Top(ref v1.WorkloadRef) v1.WorkloadRef { return cmp.Or(s.Owners[ref], ref) }

// Starts returns those of the wanted workloads that are at zero here.
func (s Sample) Starts(wanted []v1.Workload) (starts []v1.Workload) {
	index := ByRef(wanted)
	for _, w := range s.Workloads {
		if want := index[w.WorkloadRef]; w.Replicas == 0 && want.Replicas > 0 {
			starts = append(starts, want)
		}
	}
	return starts
}

// After returns the sample as some writes would leave its counts.
func (s Sample) After(writes []v1.Workload) Sample {
	counts := Counts(writes)
	s.Workloads = slices.Clone(s.Workloads)
	for n, w := range s.Workloads {
		if replicas, written := counts[w.WorkloadRef]; written {
			s.Workloads[n].Replicas = replicas
		}
	}
	return s
}
