package rules

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Answer is how a request is received. Later values are firmer.
type Answer int

// The answers.
const (
	Admit Answer = iota
	Warn
	Reject
)

func (a Answer) String() string { return [...]string{"admit", "warn", "reject"}[a] }

// Decision is an answer and the grounds for it. The zero value admits.
type Decision struct {
	Answer Answer
	Reason v1.Reason
	// Why is a sentence without its full stop.
	Why string
	// Remedies are the ways forward from a rejection.
	Remedies []Remedy
}

// Remedy is one way forward. It is data, not text, so that tests can follow it.
// At most one of its fields is set; the zero value says to look at the instance.
type Remedy struct {
	Operation *v1.DisasterOperationSpec
	// RaiseOn is a cluster on which to scale the workloads up by hand.
	RaiseOn  v1.ClusterName
	Override bool
}

func reject(reason v1.Reason, why string, remedies ...Remedy) Decision {
	return Decision{Answer: Reject, Reason: reason, Why: why, Remedies: remedies}
}

func warn(reason v1.Reason, why string) Decision {
	return Decision{Answer: Warn, Reason: reason, Why: why}
}

func run(spec v1.DisasterOperationSpec) Remedy { return Remedy{Operation: &spec} }

var (
	cancelIt = run(v1.DisasterOperationSpec{OperationType: v1.OperationCancel})
	override = Remedy{Override: true}
	inspect  = Remedy{}
)

func (i Instance) whyLocked(samples drift.Samples) string {
	if verdict := i.Verdict(samples); verdict.Status == metav1.ConditionFalse {
		return fmt.Sprintf("%s has RoleDrift=True (%s) until its operator sees that %s", i, i.LockedBy, verdict.Cause)
	} else if verdict.Reason != i.LockedBy {
		return fmt.Sprintf("%s had RoleDrift=True (%s), and stays locked while %s", i, i.LockedBy, verdict.Cause)
	}
	why := fmt.Sprintf("%s has RoleDrift=True (%s): %s", i, i.LockedBy, drift.Describe(i.LockedBy))
	if i.PrimaryReplaced && i.SyncHeld() {
		why += fmt.Sprintf(", and %s may have lost its data (%s)", i.PrimaryCluster, v1.ReasonPrimaryReplaced)
	}
	return why
}

func (i Instance) whyBusy() string {
	if i.ActiveOperation == nil {
		return fmt.Sprintf("%s is %s", i, i.FSMState)
	}
	return fmt.Sprintf("%s is running the %s %s", i, i.ActiveOperation.Type, i.ActiveOperation.Name)
}

// WhyExposed is the warning for an instance whose primary is the hub itself.
func (i Instance) WhyExposed() string {
	return fmt.Sprintf("the primary %s is the hub itself, so no failover can run once it is lost. What is left then is: kubectl driftguard promote %s --context CONTEXT",
		i.PrimaryCluster, i.Name)
}

// Ways returns what leads out of the instance's present state, the likeliest first.
func (i Instance) Ways(samples drift.Samples) []Remedy {
	primary := samples.Of(i.PrimaryCluster)
	var ways []Remedy
	switch {
	case i.Invalid():
		return nil
	case i.ActiveOperation != nil && (i.Moving() || !i.ActiveOperation.Type.IsSync()):
		return []Remedy{cancelIt}
	case i.PromotedCluster != "" && !i.Locked() && i.Verdict(samples).Reason != v1.ReasonExpectedRoleMatched:
		// The promoted side has the newest writes.
		ways = i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster)
	case i.LockedBy == v1.ReasonRoleReversed, i.Locked() && i.PrimaryReplaced && i.SyncHeld():
		ways = append(i.repairs(samples, i.SecondaryCluster, i.PrimaryCluster), override)
	case i.LockedBy == v1.ReasonBothStandby && i.Reason == v1.ReasonRoleDriftDetected && i.Mode != v1.ModeStrict &&
		primary.Role() == drift.Standby && samples.Of(i.SecondaryCluster).Role() == drift.Standby:
		ways = append([]Remedy{{RaiseOn: i.PrimaryCluster}}, i.repairs(samples, i.SecondaryCluster)...)
	case i.Locked():
		ways = append(i.repairs(samples, i.Clusters()...), override)
	case !i.Steady() || i.Verdict(samples).Reason == v1.ReasonBothActiveObserved:
		ways = i.repairs(samples, i.Clusters()...)
	}
	return ways
}

// NextSteps is Ways, or for a steady instance that still wants a decision, the choices.
func (i Instance) NextSteps(samples drift.Samples) []Remedy {
	if ways := i.Ways(samples); len(ways) > 0 {
		return ways
	}
	if i.FSMState == v1.StateProtected && !i.SyncHeld() && samples.Of(i.PrimaryCluster).Role() == drift.Active {
		return nil
	}
	return i.offers(samples)
}

// repairs leaves out a repair that could not work, and forces one only if the other side is lost.
func (i Instance) repairs(samples drift.Samples, targets ...v1.ClusterName) []Remedy {
	var remedies []Remedy
	for _, to := range targets {
		if samples.Of(to).Role() != drift.Unknown {
			remedies = append(remedies, run(v1.DisasterOperationSpec{
				OperationType: v1.OperationRepair, ToCluster: to, Force: samples.Of(i.Other(to)).Lost(),
			}))
		}
	}
	return remedies
}

// offers returns the operations that the state offers, each in a form that would be admitted now.
func (i Instance) offers(samples drift.Samples) []Remedy {
	return i.admitted(samples, slices.DeleteFunc(i.Available(), func(t v1.OperationType) bool { return t.IsSync() || t == v1.OperationPause }))
}

// moves is those of the offers that go to the secondary.
func (i Instance) moves(samples drift.Samples) []Remedy {
	return i.admitted(samples, slices.DeleteFunc(i.Available(), func(t v1.OperationType) bool { return !t.IsMove() }))
}

func (i Instance) admitted(samples drift.Samples, types []v1.OperationType) []Remedy {
	var remedies []Remedy
	for _, t := range types {
		spec := v1.DisasterOperationSpec{OperationType: t}
		if t.IsMove() {
			spec.Force = samples.Of(i.PrimaryCluster).Lost()
			spec.SkipFinalSync = t == v1.OperationFailover && (i.SyncHeld() || i.OneWay()) && !spec.Force
		}
		if i.checkOperation(spec, samples).Answer != Reject {
			remedies = append(remedies, run(spec))
		}
	}
	return remedies
}
