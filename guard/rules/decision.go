package rules

import (
	"fmt"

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

func reject(reason v1.Reason, why string, remedies ...Remedy) Decision {
	return Decision{Answer: Reject, Reason: reason, Why: why, Remedies: remedies}
}

func warn(reason v1.Reason, why string) Decision {
	return Decision{Answer: Warn, Reason: reason, Why: why}
}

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
