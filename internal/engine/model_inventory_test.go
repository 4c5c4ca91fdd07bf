package engine

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// This file holds the model to the invariant: after every move, each workload of the inventory runs on the primary or is named.

// inventory is what has run on a primary at rest. The model takes no workload out of both clusters.
func (m *model) inventory() (workloads []v1.Workload) {
	for at, ref := range refs {
		if replicas := m.remembered[ref]; replicas > 0 {
			workloads = append(workloads, v1.Workload{WorkloadRef: ref, Replicas: replicas, Trigger: at == trigger})
		}
	}
	return workloads
}

// checkAccount is called when a move takes effect.
func (m *model) checkAccount(status v1.DisasterOperationStatus) {
	primary, left := m.clusters[status.Move.To], m.clusters[status.Move.From]
	m.require(left.lost || !left.live() && left.pods == [3]int32{} || strings.Contains(status.Message, "still running on"), "a move does not say what it has left running: %s", status.Message)
	for at, ref := range refs {
		if primary.lost || primary.replicas[at] > 0 || m.remembered[ref] == 0 && !m.stopped[at] {
			continue
		}
		m.require(strings.Contains(status.Message, ref.String()), "%s does not run after a move, which does not name it: %s", ref, status.Message)
		if slices.Contains(status.Unstarted, ref) {
			m.seen["partial"]++
			m.require(status.Reason != "", "a move that leaves %s unstarted is Completed", ref)
		} else {
			m.seen["left stopped"]++
			m.require(!m.stopped[at], "driftguard stopped %s, and a later move does not start it", ref)
		}
	}
}

// checkServing is called after each turn of the instance, which covers the moves that broke off and the promotions.
func (m *model) checkServing(samples drift.Samples) {
	primary := m.clusters[m.instance.PrimaryCluster]
	if primary.lost || m.instance.Moving() {
		return
	}
	serving := m.instance.Serving(samples)
	for at, ref := range refs {
		if primary.replicas[at] > 0 {
			m.stopped[at] = false
		}
		if at != trigger && m.remembered[ref] > 0 && (primary.replicas[at] == 0 || primary.pods[at] == 0) {
			m.require(serving.Status == metav1.ConditionFalse && strings.Contains(serving.Message, ref.String()), "%s has no pod, and Serving says: %s", ref, serving.Message)
		}
	}
}
