package testudo

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
)

// These reasons are for operations that only Testudo's own way of running them makes harmful.
const (
	reasonWrongDirection v1.Reason = "WrongDirection"
	reasonOverwrites     v1.Reason = "Overwrites"
	reasonLeftBehind     v1.Reason = "LeftBehind"
)

// situation is an instance on a live read.
type situation struct {
	// Instance has taken the samples in.
	rules.Instance

	own     *instance
	config  v1.DisasterConfigSpec
	samples drift.Samples
}

func situationOf(entry *fleet.Entry, samples drift.Samples) situation {
	return situation{Instance: entry.At(time.Now()).Observe(samples), own: instanceOf(entry), config: entry.Config, samples: samples}
}

// judged is the situation with drift judged even where Testudo has given up. People may scale there, but no sync may trust the roles.
func (s situation) judged() situation {
	if s.Invalid() && s.own.broken() {
		s.Standing = v1.Standing{FSMState: v1.StateProtected}
		s.Instance = s.Observe(s.samples)
	}
	return s
}

func (s situation) runs(cluster v1.ClusterName) bool {
	return s.samples.Of(cluster).Role() == drift.Active
}

// refuse is lifted by an override, since Testudo has no repair to offer instead.
func (s situation) refuse(reason v1.Reason, format string, args ...any) rules.Decision {
	d := rules.Decision{Answer: rules.Reject, Reason: reason, Why: fmt.Sprintf(format, args...)}
	if s.Mode == v1.ModeWarn {
		d.Answer = rules.Warn
	}
	return d
}

func warn(reason v1.Reason, format string, args ...any) rules.Decision {
	return rules.Decision{Answer: rules.Warn, Reason: reason, Why: fmt.Sprintf(format, args...)}
}

func (s situation) unlessLocked() rules.Decision { return rules.UnlessLocked(s.Instance, s.samples) }

// operation judges an operation by what Testudo would stop, start or overwrite for it.
func (s situation) operation(op *Operation) rules.Decision {
	switch kind := op.Spec.OperationType; {
	case kind == v1.OperationFailover:
		return s.unlessLocked()
	case kind == v1.OperationUndo:
		return s.undo()
	case kind == v1.OperationCancel:
		return s.cancel()
	case kind == v1.OperationReprotect, kind == v1.OperationResume, kind.IsSync():
		return s.sync()
	case kind == OperationDrill:
		return s.drill(op)
	case kind == OperationDrillCleanup:
		return s.drillCleanup(op)
	default:
		return rules.Decision{}
	}
}

// sync covers whatever starts a sync or its schedule, which overwrites the secondary.
func (s situation) sync() rules.Decision {
	s = s.judged()
	if d := s.unlessLocked(); d.Answer != rules.Admit || s.Moving() || s.Invalid() || !s.runs(s.SecondaryCluster) {
		return d
	}
	return warn(reasonOverwrites, "%s, the secondary of %s, is running, and sync overwrites it", s.SecondaryCluster, s)
}

// undo scales from the primary to the secondary, but then records the config's source as the primary.
func (s situation) undo() rules.Decision {
	if d := s.unlessLocked(); d.Answer != rules.Admit || s.PrimaryCluster != s.config.SourceCluster {
		return d
	}
	why := fmt.Sprintf("Testudo would stop %s and start %s, but record %[1]s, the source of its config, as the primary of %[3]s, and sync from it", s.PrimaryCluster, s.SecondaryCluster, s)
	switch s.own.Status.FSMState {
	case v1.StateActive:
		return s.refuse(reasonWrongDirection, "%s", why)
	case v1.StateFailingOver:
		// Nothing is kept from somebody who is in the middle of a failover.
		return warn(reasonWrongDirection, "%s. A cancel is what goes back to %s", why, s.PrimaryCluster)
	default:
		return rules.Decision{}
	}
}

// cancel stops the config's target, starts its source and resumes sync. It changes no role.
func (s situation) cancel() rules.Decision {
	state := s.own.Status.FSMState
	// A locked instance may be Failed by the time that Testudo looks.
	if state != v1.StateFailed && state != v1.StateFailingOver && !s.Locked() {
		return rules.Decision{}
	}
	stops, starts := s.config.TargetCluster, s.config.SourceCluster
	switch {
	case stops == s.PrimaryCluster:
		return s.refuse(reasonWrongDirection, "Testudo would stop %s, the target of its config, and start %s, but %[1]s would stay the primary of %[3]s, and be synced from", stops, starts, s)
	case s.Moving():
		return rules.Decision{}
	case s.LockedBy == v1.ReasonRoleReversed:
		return s.refuse(v1.ReasonRoleDriftDetected, "%s has RoleDrift=True (%s), and Testudo would stop %s, the only side that serves, and then sync over it", s, s.LockedBy, s.SecondaryCluster)
	case s.runs(stops):
		return warn(reasonOverwrites, "Testudo stops %s, which is running, and then syncs over it", stops)
	default:
		return rules.Decision{}
	}
}

// drill restores the last backup into its target, and starts it there.
func (s situation) drill(op *Operation) rules.Decision {
	if !op.drillsInto(s.own.Spec.Namespaces) {
		return rules.Decision{}
	}
	switch op.drillTarget(s.SecondaryCluster) {
	case s.PrimaryCluster:
		return s.refuse(reasonOverwrites, "it would restore a backup over the protected namespaces on %s, the primary of %s. Map them to others", s.PrimaryCluster, s)
	case s.SecondaryCluster:
		if d := s.judged().unlessLocked(); d.Answer != rules.Admit {
			return d
		}
		return rules.Drill(s.Instance)
	default:
		return rules.Decision{}
	}
}

// drillCleanup deletes the mapped namespaces, or with no mapping zeroes the target that the drill stored, whatever its role is by now.
func (s situation) drillCleanup(op *Operation) rules.Decision {
	target := op.drillTarget(s.SecondaryCluster)
	switch deleted := op.mapsOnto(s.own.Spec.Namespaces); {
	case target != s.PrimaryCluster && target != s.SecondaryCluster:
		return rules.Decision{}
	case len(deleted) > 0:
		return s.refuse(reasonOverwrites, "it would delete %s on %s, which %s protects", rules.List(deleted), target, s)
	case len(op.Spec.DrillConfig.NamespaceMapping) > 0:
		return rules.Decision{}
	case target == s.PrimaryCluster:
		return s.refuse(v1.ReasonStopsPrimary, "it would stop %s, which is the primary of %s by now", target, s)
	case s.judged().LockedBy == v1.ReasonRoleReversed:
		return s.judged().unlessLocked()
	default:
		return rules.Decision{}
	}
}

// leftBehind admits the operation of a group that goes on past failures, where the lock would have refused it. Testudo would retry
// a refused child for ever, so the child is admitted too, as soon as it will fail on the instance's state. If Testudo cannot see the drift,
// it fails on the writes that the lock refuses.
// A drill's restore makes no write that could be refused, so it is not let through.
func (s situation) leftBehind(op *Operation, d rules.Decision) rules.Decision {
	if d.Answer != rules.Reject || !s.Locked() || op.isDrill() {
		return d
	}
	if op.Spec.GroupName == "" && s.own.polled() && s.Verdict(s.samples).Status == metav1.ConditionTrue {
		return d
	}
	if op.Spec.OperationType.IsSync() {
		return warn(reasonLeftBehind, "%s is left behind, and Testudo keeps the later levels waiting for it, as %s", s.Name, d.Why)
	}
	return warn(reasonLeftBehind, "%s is left behind, as %s", s.Name, d.Why)
}

// ownTrigger judges a trigger that Testudo writes: for its schedule, or for an operation. An override is for people, and does not free the schedule.
func (s situation) ownTrigger(syncIsAskedFor func() bool) rules.Decision {
	if s.Moving() {
		return rules.Decision{}
	}
	s = s.judged()
	if s.Mode == v1.ModeWarn && s.Locked() && !syncIsAskedFor() {
		s.Mode = v1.ModeEnforce
	}
	return s.unlessLocked()
}
