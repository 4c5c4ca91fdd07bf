package engine

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// This file holds the model to what is promised of triggers. That a move waits for their Jobs is part of checkRaise.

func (m *model) checkTriggerStoppedFirst(name v1.ClusterName) {
	c := m.clusters[name]
	// A fence leaves a trigger alone until the instance has noted it, to start it again.
	unnoted := m.instance.FencedCluster == name && !slices.Contains(drift.Refs(m.instance.Unstarted), refs[trigger])
	m.require(c.replicas[trigger] == 0 || c.refuses[trigger] || unnoted, "a workload on %s stops before its trigger", name)
}

func (m *model) checkTriggerStart(action Scale) {
	claim, c, other := m.instance.ActiveOperation, m.clusters[action.Cluster], m.clusters[m.instance.Other(action.Cluster)]
	m.require(claim != nil && claim.Type.IsMove(), "driftguard starts a trigger outside a move")
	op := m.operations[slices.IndexFunc(m.operations, func(op v1.DisasterOperation) bool { return op.UID == claim.UID })]
	if action.Cluster != claim.ToCluster {
		m.require(slices.Contains(drift.Refs(op.Status.Move.Restore), refs[trigger]), "a rollback starts a trigger that was not live")
		return
	}
	m.seen["trigger started"]++
	m.require(m.instance.PrimaryCluster == action.Cluster, "a trigger starts on the secondary")
	for _, step := range op.Status.Steps {
		m.require(step.State == v1.Completed || step.Name == v1.StepStartTriggers, "a trigger starts before %s has ended", step.Name)
	}
	m.require(c.running(), "a trigger starts with nothing running beside it")
	m.require(!action.MadeUntil.Before(other.lastRun), "a trigger may repeat the run of %s, as it is told only of %s", other.lastRun, action.MadeUntil)
}

// checkSuspensionHolds is called when Preflight freezes a plan.
func (m *model) checkSuspensionHolds(op *v1.DisasterOperation) {
	primary := m.clusters[m.instance.PrimaryCluster]
	owed := slices.Contains(drift.Refs(m.instance.Unstarted), refs[trigger]) || m.instance.FencedCluster != ""
	if op.Spec.OperationType == v1.OperationRepair || primary.replicas[trigger] > 0 || m.remembered[refs[trigger]] > 0 || owed || m.clusters[op.Status.Move.To].live() {
		return
	}
	m.seen["trigger left suspended"]++
	m.require(len(drift.Triggers(op.Status.Move.Raise)) == 0, "a move is to start a trigger that the user had suspended")
}

func (m *model) checkTriggersDecideNothing(samples drift.Samples) {
	i := m.instance
	primary, secondary := m.clusters[i.PrimaryCluster], m.clusters[i.SecondaryCluster]
	if primary.lost || secondary.lost || i.Moving() {
		return
	}
	if !primary.running() && primary.live() {
		m.seen["trigger beside a drift"]++
		m.require(i.Locked(), "a live trigger hides a drift")
	}
	aligned := i.Aligned(samples)
	m.require(secondary.live() == (aligned.Status == metav1.ConditionFalse), "Aligned is %s", aligned.Status)
	if secondary.live() && !secondary.running() && primary.running() {
		m.seen["not aligned"]++
		m.require(!i.Locked() && strings.Contains(aligned.Message, refs[trigger].Name), "a live trigger locks, or is not named: %s", aligned.Message)
	}
}

func (m *model) HandOver(_ context.Context, action HandOver) error {
	if err := m.act(); err != nil {
		return err
	}
	m.seen["suspended trigger handed over"]++
	last := m.clusters[m.instance.Other(action.Cluster)].lastRun
	m.require(!action.MadeUntil.Before(last), "a suspended trigger may repeat the run of %s, as it is told only of %s", last, action.MadeUntil)
	return nil
}
