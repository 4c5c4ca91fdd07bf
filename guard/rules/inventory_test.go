package rules

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/memory"
)

var worker = v1.WorkloadRef{Kind: v1.KindDeployment, Namespace: "shop", Name: "worker"}

// both is world, with worker's replicas in the same form. The members remember 3 and 2.
func both(ofWeb, ofWorker string) drift.Samples {
	samples := world(ofWeb)
	for n, side := range strings.Split(ofWorker, "/") {
		name := []v1.ClusterName{"east", "west"}[n]
		sample := samples[name]
		if replicas, err := strconv.ParseInt(side, 10, 32); err == nil {
			sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: worker, Replicas: int32(replicas)})
		}
		sample.Remembered = &memory.Counts{Workloads: []v1.Workload{{WorkloadRef: web, Replicas: 3}, {WorkloadRef: worker, Replicas: 2}}}
		samples[name] = sample
	}
	return samples
}

var owingWorker = protected.owing([]v1.Workload{{WorkloadRef: worker, Replicas: 2}})

func TestWhatAMoveLeavesRunning(t *testing.T) {
	failover, undo := v1.DisasterOperationSpec{OperationType: v1.OperationFailover}, v1.DisasterOperationSpec{OperationType: v1.OperationUndo}
	toEast, toWest := v1.DisasterOperationSpec{OperationType: v1.OperationRepair, ToCluster: "east"}, v1.DisasterOperationSpec{OperationType: v1.OperationRepair, ToCluster: "west"}
	for name, row := range map[string]struct {
		instance          Instance
		move              v1.DisasterOperationSpec
		web, worker, want string
	}{
		"the primary's counts":                  {protected, failover, "5/0", "1/0", "web=5 worker=1"},
		"not what somebody stopped":             {protected, failover, "5/0", "0/0", "web=5"},
		"what driftguard stopped":               {owingWorker, failover, "5/0", "0/0", "web=5 worker=2"},
		"all that a lost primary ran":           {protected, failover, "?/0", "?/-", "web=3 worker=2"},
		"nothing more on a primary that runs":   {protected, toEast, "5/1", "0/1", "web=5"},
		"but what driftguard stopped there":     {owingWorker, toEast, "5/1", "0/0", "web=5 worker=2"},
		"the inventory on a side at zero":       {standby, toEast, "0/0", "0/0", "web=3 worker=2"},
		"the inventory beside a reversed start": {reversed, toWest, "0/1", "0/0", "web=3 worker=2"},
		"back on the base, what west has lost":  {active, undo, "5/0", "-/0", "web=5 worker=2"},
		"but not what somebody stopped there":   {active, undo, "5/0", "0/0", "web=5"},
		"not what both sides have dropped":      {standby, toEast, "0/0", "-/-", "web=3"},
	} {
		var got []string
		for _, w := range row.instance.ToRun(row.move, both(row.web, row.worker)) {
			got = append(got, fmt.Sprintf("%s=%d", w.Name, w.Replicas))
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(row.want), name)
	}
}

func TestServingTable(t *testing.T) {
	replaced := with(protected, func(i *Instance) { i.PrimaryReplaced = true })
	for _, row := range []struct {
		instance          Instance
		web, worker, want string
	}{
		{protected, "3/0", "2/0", "True Serving"},
		{protected, "3/0", "-/-", "True Serving"},
		{replaced, "3/0", "-/-", "False PartlyStopped"},
		{protected, "3/0", "0/0", "False PartlyStopped"},
		{protected, "3/?", "-/?", "False PartlyStopped"},
		{owingWorker, "3/0", "-/0", "False NotStarted"},
		{owingWorker, "3/0", "1/0", "True Serving"},
		{protected, "0/3", "0/2", "False NothingRuns"},
		{protected, "?/0", "?/0", "Unknown CheckFailed"},
	} {
		c := row.instance.Serving(both(row.web, row.worker))
		NewWithT(t).Expect(fmt.Sprint(c.Status, " ", c.Reason)).To(Equal(row.want), "%s %s", row.web, row.worker)
	}
	NewWithT(t).Expect(protected.Serving(world("3/0")).Status).To(BeEquivalentTo("Unknown"), "with no remembered counts")
}

func TestExplainComparesWhatServesWorkloadByWorkload(t *testing.T) {
	g, samples := NewWithT(t), both("3/0", "0/2")
	g.Expect(protected.RemediesToShow(samples)[0].DryRun).To(BeTrue())

	samples = both("3/3", "2/2")
	east := samples["east"]
	east.Down = []v1.WorkloadRef{web}
	samples["east"] = east
	g.Expect(protected.firstTarget(protected.RemediesToShow(samples))).To(BeEquivalentTo("west"))
}

func TestExplainNeverFirstStopsTheOnlySideThatServesOrMovesOntoADeadOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, samples := NewWithT(t), anyWorld(t)
		for _, name := range []v1.ClusterName{"east", "west"} {
			sample := samples[name]
			if sample.Role() == drift.Active && rapid.Bool().Draw(t, "down") {
				sample.Down = []v1.WorkloadRef{web}
			}
			samples[name] = sample
		}
		i := anyInstance(t).Observe(samples)
		remedies := i.RemediesToShow(samples)
		if to := i.firstTarget(remedies); to != "" {
			g.Expect(samples[to].Serves() || !samples[i.Other(to)].Serves()).To(BeTrue())
		}
		for _, r := range remedies {
			if r.Operation != nil && r.Operation.OperationType.IsMove() {
				g.Expect(samples[i.Target(*r.Operation)].Role()).NotTo(Equal(drift.Unknown))
			}
		}
	})
}
