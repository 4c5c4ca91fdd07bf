package testudo

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	v1 "driftguard.io/driftguard/api/v1"
)

func TestWhatTheRulesMakeOfAnInstance(t *testing.T) {
	const (
		drifted = `, conditions: [{type: RoleDrift, status: "True", reason: BothStandby}]`
		child   = `metadata: {labels: {testudo.softcdata.com/owner-operation: site}}, spec: {operationType: failover}`
	)
	for _, row := range []struct {
		status, flying string
		around         surroundings
		want           string
	}{
		{status: "fsmState: Protected", want: "Protected lock="},
		{status: "fsmState: Protected" + drifted, want: "Protected lock=BothStandby"},
		{status: "fsmState: Paused" + drifted, want: "Paused lock="},
		{status: "fsmState: Failed, reason: RoleDriftDetected", want: "Failed lock=RoleReversed"},
		{status: "fsmState: Initializing", want: "Pending lock="},
		{status: "fsmState: ConfigError, lastStableFsmState: Active" + drifted, want: "Active lock="},
		{status: "fsmState: ConfigError, lastStableFsmState: Initializing", want: "Pending lock="},
		{status: "fsmState: Failed, reason: BackupFailed", want: "Protected lock="},
		{status: "fsmState: Failed, reason: BackupFailed", around: surroundings{config: v1.DisasterConfigSpec{TargetCluster: "east"}}, want: "Active lock="},
		{status: "fsmState: Failed, reason: StepFailed", want: "Pending lock="},
		{status: "fsmState: Failed, reason: StepFailed", around: surroundings{lock: "RoleReversed"}, want: "Failed lock=RoleReversed"},
		{status: "fsmState: FailingBack", want: "FailingBack lock="},
		{status: "fsmState: Protected", flying: "spec: {operationType: failover}", want: "FailingOver lock="},
		{status: "fsmState: Protected", flying: "spec: {operationType: drill}", want: "FailingOver lock="},
		{status: "fsmState: Protected", flying: "spec: {operationType: drill, drillConfig: {namespaceMapping: {shop: copy}}}", want: "Protected lock="},
		{status: "fsmState: FailingOver", flying: child, want: "FailingOver lock="},
		{status: "fsmState: FailingOver", flying: child, around: surroundings{lock: "RoleReversed"}, want: "Failed lock=RoleReversed"},
		{status: "fsmState: FailingOver", flying: child, around: surroundings{lock: "RoleReversed", overrideEnd: time.Now()}, want: "FailingOver lock=RoleReversed"},
	} {
		g, own, op := NewWithT(t), &instance{}, &Operation{}
		g.Expect(yaml.Unmarshal(fmt.Appendf(nil, `{spec: {namespaces: [shop]}, status: {primaryCluster: east, secondaryCluster: west, %s}}`, row.status), own)).To(Succeed())
		g.Expect(yaml.Unmarshal(fmt.Appendf(nil, `{%s}`, row.flying), op)).To(Succeed())
		row.around.flying = []*Operation{op}
		i := own.rules(row.around)
		g.Expect(fmt.Sprintf("%s lock=%s", i.FSMState, i.LockedBy)).To(Equal(row.want), "%+v", row)
	}
}

func TestTextFromAStatusStaysOutOfACommand(t *testing.T) {
	s := situation{own: &instance{}}
	s.Name, s.own.Status.DataSyncName, s.own.Status.ResourceSyncName = "shop", "x; rm -rf .", "mine"
	NewWithT(t).Expect(s.pauseSync()[0].Command).To(ContainSubstring("patch datasync/dr-ds-shop resourcesync/mine "))
}
