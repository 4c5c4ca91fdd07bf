package testudo

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
)

// Testudo has no repair, so a way out is a sequence of commands under a heading. commands.go words each.

// Advise implements fleet.Source.
func (*Source) Advise(entry *fleet.Entry, samples drift.Samples, d rules.Decision) string {
	s := situationOf(entry, samples).judged()
	ways := s.waysOut()
	if len(ways) == 0 {
		ways = s.waysPast(d)
	}
	return "Take one of these ways out, each in its order:" + rules.RemedyLines(ways...)
}

func way(heading string, steps ...[]v1.Remedy) []v1.Remedy {
	return append([]v1.Remedy{{Purpose: heading}}, slices.Concat(steps...)...)
}

// waysOut lead from a lock or a move to a steady instance.
func (s situation) waysOut() []v1.Remedy {
	primary, secondary := s.samples.Of(s.PrimaryCluster), s.samples.Of(s.SecondaryCluster)
	switch {
	case s.Moving():
		return slices.Concat(way("To let Testudo finish:", s.awaitMove()), s.goAhead())
	case !s.Locked():
		return nil
	case primary.Lost() && secondary.Err == nil:
		return s.leaveLostPrimary()
	case primary.Err != nil || secondary.Err != nil:
		return s.goAhead()
	case primary.Role() == drift.Active:
		return way("The drift has ended. To let Testudo see that:", s.awaitState(s.own.recoversTo(s.config)))
	case secondary.Role() == drift.Active:
		return slices.Concat(s.keepSecondary(), s.backToPrimary())
	case primary.Role() == drift.Standby:
		return s.startPrimary()
	default:
		return s.goAhead()
	}
}

// waysPast are for a request that is refused although the instance is not locked.
func (s situation) waysPast(d rules.Decision) []v1.Remedy {
	switch {
	case d.Reason == reasonWrongDirection && s.own.Status.FSMState == v1.StateActive:
		return way(fmt.Sprintf("To move to %s, with the data of %s:", s.SecondaryCluster, s.PrimaryCluster),
			s.send(v1.OperationReprotect, ""), s.awaitState(v1.StateProtected), s.send(v1.OperationFailover, ""), s.awaitPrimary(s.SecondaryCluster))
	case d.Reason == reasonWrongDirection && s.runs(s.PrimaryCluster) && !s.runs(s.SecondaryCluster):
		return way(fmt.Sprintf("To stay on %s, and end the error:", s.PrimaryCluster), s.settle())
	default:
		return s.goAhead()
	}
}

func (s situation) goAhead() []v1.Remedy {
	return way("To go ahead all the same, send it again after:", s.override())
}

// keepSecondary gets Testudo to a state from which it moves. It refuses a failover and an undo from Failed,
// and leaves Failed only once the primary runs, so both sides have to run for a moment.
func (s situation) keepSecondary() []v1.Remedy {
	primary, secondary := s.PrimaryCluster, s.SecondaryCluster
	if s.own.failedBySync() {
		// Only a sync that succeeds ends this error, and that would overwrite the secondary.
		return nil
	}
	recovered := s.own.recoversTo(s.config)
	var prepare []v1.Remedy
	switch state := s.own.standing(s.config).FSMState; {
	case state == v1.StatePaused || s.own.broken():
		prepare = slices.Concat(s.send(v1.OperationResume, ""), s.awaitDrift())
	case state != v1.StateFailed && state != recovered:
		prepare = s.awaitDrift()
	}
	move := s.send(v1.OperationFailover, `,"skipFinalSync":true`)
	if recovered == v1.StateActive {
		move = s.send(v1.OperationUndo, "")
	}
	return way(fmt.Sprintf("To keep %s and its data. There are two writers from when %s is raised until Testudo stops it again, so keep traffic away from %[2]s%s:", secondary, primary, s.costToOthers()),
		s.mendConfig(), s.dropSyncs(), s.override(), prepare, s.pauseSync(),
		scale(primary, lightest(s.samples.Of(primary)), "raise one workload, which ends the drift for Testudo"),
		s.awaitState(recovered), move, s.awaitPrimary(secondary), s.endOverride())
}

func (s situation) costToOthers() string {
	if s.own.Spec.LabelSelector == nil {
		return ""
	}
	return ". Testudo moves whole namespaces, so the workloads outside the selector move too, with no final sync"
}

// lightest returns one pod of the first Deployment, which is less likely than a StatefulSet to hold data.
func lightest(sample drift.Sample) []v1.Workload {
	if len(sample.Workloads) == 0 {
		return nil
	}
	at := max(0, slices.IndexFunc(sample.Workloads, func(w v1.Workload) bool { return w.Kind == v1.KindDeployment }))
	return []v1.Workload{{WorkloadRef: sample.Workloads[at].WorkloadRef, Replicas: 1}}
}

func (s situation) backToPrimary() []v1.Remedy {
	primary, running := s.samples.Of(s.PrimaryCluster), s.samples.Of(s.SecondaryCluster).Running()
	raises := primary.Starts(running)
	if len(raises) == 0 {
		raises = withCount(primary.Workloads, 1)
	}
	return way(fmt.Sprintf("To go back to %s. Sync then overwrites %s, so first save what only that has:", s.PrimaryCluster, s.SecondaryCluster),
		s.mendConfig(), s.override(), scale(s.SecondaryCluster, withCount(running, 0), "stop the secondary"),
		scale(s.PrimaryCluster, raises, "start the primary, at the counts that the secondary had"), s.settle(), s.endOverride())
}

func (s situation) startPrimary() []v1.Remedy {
	var override, end []v1.Remedy
	if s.LockedBy != v1.ReasonBothStandby {
		override, end = s.override(), s.endOverride()
	}
	return way(fmt.Sprintf("To run on %s again:", s.PrimaryCluster), s.mendConfig(), override,
		scale(s.PrimaryCluster, withCount(s.samples.Of(s.PrimaryCluster).Workloads, 1), "start the primary; put in the counts that it should have"), s.settle(), end)
}

// leaveLostPrimary uses a resume to get to Protected, where Testudo stays since it cannot judge drift.
func (s situation) leaveLostPrimary() []v1.Remedy {
	var protect []v1.Remedy
	if s.own.standing(s.config).FSMState != v1.StateProtected || s.own.failedBySync() {
		protect = slices.Concat(s.send(v1.OperationResume, ""), s.awaitState(v1.StateProtected))
	}
	return way(fmt.Sprintf("To run on %s, since %s is lost. Nothing stops %[2]s if it returns running%s:", s.SecondaryCluster, s.PrimaryCluster, s.costToOthers()),
		s.mendConfig(), s.dropSyncs(), s.override(), protect, s.send(v1.OperationFailover, `,"force":true,"skipFinalSync":true,"skipScaleDownSource":true`),
		s.awaitPrimary(s.SecondaryCluster), s.endOverride())
}

// settle gets Testudo out of Failed, once the counts match the roles.
func (s situation) settle() []v1.Remedy {
	recovered := s.awaitState(s.own.recoversTo(s.config))
	switch {
	case s.own.broken():
		return slices.Concat(s.send(v1.OperationResume, ""), s.awaitState(v1.StateProtected))
	case s.own.failedBySync():
		return slices.Concat(s.send(v1.OperationSyncOnce, ""), recovered)
	case s.own.failedByDrift():
		return recovered
	default:
		return nil
	}
}

func withCount(workloads []v1.Workload, replicas int32) []v1.Workload {
	workloads = slices.Clone(workloads)
	for n := range workloads {
		workloads[n].Replicas = replicas
	}
	return workloads
}
