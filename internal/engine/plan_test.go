package engine

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

func names(instance rules.Instance, spec v1.DisasterOperationSpec) (names []v1.StepName) {
	for _, step := range Plan(instance, spec) {
		names = append(names, step.Name)
	}
	return names
}

func syncing(when v1.FinalSync) rules.Instance {
	return rules.Instance{Sync: v1.Sync{FinalSync: when, CronJobs: []v1.SyncCronJob{{Name: "copy", FromCluster: "east"}}}}.Seed(config)
}

func TestAMoveStopsAndSyncsBeforeItRaises(t *testing.T) {
	late, early := syncing(v1.FinalSyncAfterStop), syncing(v1.FinalSyncBeforeStop)
	for _, row := range []struct {
		instance rules.Instance
		spec     v1.DisasterOperationSpec
		want     string
	}{
		{late, v1.DisasterOperationSpec{OperationType: "failover"}, "[Preflight SuspendSync ScaleDown WaitStopped FinalSync ScaleUp SwapRoles WaitReady]"},
		{early, v1.DisasterOperationSpec{OperationType: "failover"}, "[Preflight SuspendSync FinalSync ScaleDown WaitStopped ScaleUp SwapRoles WaitReady]"},
		{late, v1.DisasterOperationSpec{OperationType: "failover", Force: true}, "[Preflight SuspendSync ScaleDown ScaleUp SwapRoles WaitReady]"},
		{rules.Instance{}.Seed(config), v1.DisasterOperationSpec{OperationType: "undo"}, "[Preflight ScaleDown WaitStopped ScaleUp SwapRoles WaitReady]"},
	} {
		NewWithT(t).Expect(fmt.Sprint(names(row.instance, row.spec))).To(Equal(row.want))
	}
}

func TestTheDeprecatedPlanHasItsStepsInTheSameOrder(t *testing.T) {
	known := []v1.StepName{"Cancel", "Preflight", "Sync", "SuspendSync", "FinalSync", "ScaleDown", "WaitStopped", "ScaleUp", "SwapRoles", "WaitReady"}
	for _, instance := range []rules.Instance{{}, syncing(v1.FinalSyncAfterStop), syncing(v1.FinalSyncBeforeStop)} {
		for _, operation := range []v1.OperationType{"failover", "undo", "repair", "reprotect", "cancel", "pause", "synconce"} {
			for flags := range 16 {
				spec := v1.DisasterOperationSpec{
					OperationType: operation, Force: flags&1 > 0, SkipFinalSync: flags&2 > 0, SkipScaleDownSource: flags&4 > 0, SkipPodReadyCheck: flags&8 > 0,
				}
				want := slices.DeleteFunc(names(instance, spec), func(name v1.StepName) bool { return !slices.Contains(known, name) })
				NewWithT(t).Expect(rules.Plan(instance, spec)).To(Equal(want)) //nolint:staticcheck // It is what is tested.
			}
		}
	}
}
