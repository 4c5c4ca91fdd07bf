package rules

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Advance is one turn of the state machine: take on a newer record, follow the running
// operation, judge the samples, and hand the instance to the first operation that may have it.
//
// Operations never write the instance. Each records what it needs in its own
// status and waits until it shows here, so a repeated turn changes nothing.
func Advance(i Instance, operations []v1.DisasterOperation, samples drift.Samples) Instance {
	i = i.recall(samples)
	return i.turn(operations, samples).numbered(i)
}

func (i Instance) turn(operations []v1.DisasterOperation, samples drift.Samples) Instance {
	if claim := i.ActiveOperation; claim != nil {
		at := slices.IndexFunc(operations, func(op v1.DisasterOperation) bool { return op.UID == claim.UID })
		if at < 0 {
			i = i.lose(samples)
		} else {
			i = i.follow(&operations[at], samples)
		}
		if i.ActiveOperation == nil {
			i = i.settleFence(samples)
		}
		// Claiming waits for the next turn, so that the state in between is seen.
		return i.Observe(samples)
	}

	i = i.adopt(samples).settleFence(samples).Observe(samples)
	for n := range operations {
		op := &operations[n]
		if op.Status.State == v1.Pending && op.Spec.OperationType != v1.OperationCancel && i.checkOperation(op.Spec, samples).Answer != Reject {
			return i.claim(op)
		}
	}
	return i
}

func (i Instance) claim(op *v1.DisasterOperation) Instance {
	t := op.Spec.OperationType
	i.ActiveOperation = &v1.ActiveOperation{Name: op.Name, UID: op.UID, Type: t, ToCluster: i.Target(op.Spec), Before: i.Standing, FencedBefore: i.FencedCluster}
	if t == v1.OperationFailover {
		i.Standing = v1.Standing{FSMState: v1.StateFailingOver}
	} else if t.IsMove() || t == v1.OperationReprotect {
		i.Standing = v1.Standing{FSMState: v1.StateFailingBack}
	}
	return i
}

// Awaits reports whether an operation is waiting for the instance, and could start at any moment.
func (i Instance) Awaits(op *v1.DisasterOperation) bool {
	claimed := i.ActiveOperation != nil && i.ActiveOperation.UID == op.UID
	unstarted := op.Status.State == "" || op.Status.State == v1.Pending
	return unstarted && !claimed && op.Spec.InstanceName == i.Name && op.Spec.OperationType != v1.OperationCancel && !op.Restored()
}

// Unclaimed returns the instance as its running operation found it.
func (i Instance) Unclaimed() Instance {
	if i.Moving() {
		i.Standing = i.ActiveOperation.Before
	}
	i.ActiveOperation = nil
	return i
}

func (i Instance) follow(operation *v1.DisasterOperation, samples drift.Samples) Instance {
	op, claim, at := &operation.Status, i.ActiveOperation, operation.CreationTimestamp.Time
	to, raised := claim.ToCluster, op.Began(v1.StepScaleUp)
	if op.Move != nil && op.Move.Fence && i.FencedCluster != op.Move.From {
		i.FencedCluster = op.Move.From
		i = i.moved(at)
	}
	// Whichever side ends up as the secondary has been running, or may have been.
	if i.FencedCluster != "" || raised && (to != i.PrimaryCluster || !op.Plans(v1.StepScaleDown)) {
		i.SecondaryHasRun = true
	}
	if op.Began(v1.StepSwapRoles) && to != i.PrimaryCluster {
		i = i.swapped(at)
	}
	if op.Began(v1.StepSwapRoles) && i.FencedCluster == to {
		i.FencedCluster = ""
	}

	// Observe takes out again what it sees running.
	if op.Move != nil && (op.Outcome == v1.OutcomeApplied || op.Outcome == v1.OutcomeBroken) {
		i = i.owing(op.Move.Raise)
	}

	switch {
	case op.Outcome == v1.OutcomeApplied:
		i = i.apply(operation, samples)
	case op.Outcome == v1.OutcomeBroken:
		i = i.broken(op.Message)
	case op.Outcome == v1.OutcomeUnchanged || op.Finished():
		i = i.Unclaimed()
	default:
		return i
	}
	// A move that gave up before it could raise anything takes its fence back, and restores the one that it replaced.
	if i.FencedCluster == i.PrimaryCluster && (!raised || op.Outcome != v1.OutcomeBroken) {
		i.FencedCluster = claim.FencedBefore
	}
	return i
}

func (i Instance) apply(op *v1.DisasterOperation, samples drift.Samples) Instance {
	// The primary may have been replaced since the operation was admitted.
	stillReplaced := i.PrimaryReplaced && i.SyncHeld() && !op.Spec.Force
	switch t := i.ActiveOperation.Type; {
	case t == v1.OperationPause:
		i.Paused = true
	case t == v1.OperationResume:
		i.Paused, i.SecondaryHasRun, i.PrimaryReplaced = false, false, stillReplaced
	case t == v1.OperationReprotect:
		i.BaseCluster, i.SecondaryHasRun, i.PrimaryReplaced = i.PrimaryCluster, false, stillReplaced
	case t.IsMove():
		i.LockedBy, i.PromotedCluster = "", ""
		i = i.moved(op.CreationTimestamp.Time)
	}
	if i.Moving() || i.Steady() {
		i.Standing = i.atRest()
	}
	if i.ActiveOperation.Type.IsMove() && i.FSMState != v1.StateActive && i.lacksSecondary(samples) {
		i.Standing = v1.Standing{FSMState: v1.StatePending}
	}
	i.ActiveOperation = nil
	return i
}

// lacksSecondary reports whether a move ends with nothing to fail over to, or with nothing that the instance has ever seen.
func (i Instance) lacksSecondary(samples drift.Samples) bool {
	return i.LacksStandby(samples) || samples.Of(i.SecondaryCluster).Err != nil && i.ActiveOperation.Before.FSMState == v1.StatePending
}

func (i Instance) broken(cause string) Instance {
	message := fmt.Sprintf("the %s %s stopped halfway: %s", i.ActiveOperation.Type, i.ActiveOperation.Name, cause)
	i.Standing = v1.Standing{FSMState: v1.StateFailed, Reason: v1.ReasonOperationFailed, Message: message}
	i.ActiveOperation = nil
	return i
}

// lose handles an operation that has vanished, and with it the record of how far it got.
func (i Instance) lose(samples drift.Samples) Instance {
	if !i.ActiveOperation.Type.IsMove() {
		return i.Unclaimed()
	}
	i.SecondaryHasRun = true
	return i.owing(i.Inventory(samples)).broken("it was deleted")
}
