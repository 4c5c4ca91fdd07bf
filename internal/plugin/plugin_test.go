package plugin

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	v1 "driftguard.io/driftguard/api/v1"
	memberconfig "driftguard.io/driftguard/config/member"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

func TestAPlanSaysWhatAForcedMoveCosts(t *testing.T) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	instance := rules.Instance{Name: "shop"}.Seed(v1.DisasterConfigSpec{SourceCluster: "east", TargetCluster: "west"})
	(&session{console: newConsole(streams)}).showPlan(instance, v1.DisasterOperationSpec{OperationType: v1.OperationFailover, Force: true})
	NewWithT(t).Expect(out.String()).To(And(
		ContainSubstring("2. scale east to zero, or fence it"), ContainSubstring("whatever only east holds does not move"), ContainSubstring("east may still be running")))
}

func TestTheWorstInstanceComesFirst(t *testing.T) {
	severity := func(record v1.Record, verdict v1.Reason) int {
		conditions := []metav1.Condition{{Type: v1.ConditionRoleDrift, Reason: string(verdict)}}
		return statusOf(&v1.DisasterInstance{Status: v1.DisasterInstanceStatus{Record: record, Conditions: conditions}}).severity()
	}
	protected := v1.Standing{FSMState: v1.StateProtected}
	NewWithT(t).Expect([]int{
		severity(v1.Record{Standing: protected}, v1.ReasonExpectedRoleMatched),
		severity(v1.Record{Standing: protected, FencedCluster: "west"}, v1.ReasonExpectedRoleMatched),
		severity(v1.Record{Standing: protected}, v1.ReasonCheckFailed),
		severity(v1.Record{Standing: protected, LockedBy: v1.ReasonBothStandby}, v1.ReasonCheckFailed),
	}).To(HaveExactElements(healthy, noteworthy, doubtful, failing))
}

func TestAContextsNameStaysOneWord(t *testing.T) {
	NewWithT(t).Expect([]string{workload.ShellWord("arn:aws:eks/west"), workload.ShellWord("it's $(west)")}).To(HaveExactElements("arn:aws:eks/west", `'it'\''s $(west)'`))
}

func TestManifestsMoveToAnotherNamespace(t *testing.T) {
	g := NewWithT(t)
	objects, err := manifests("123", memberconfig.Account, memberconfig.Roles)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objects[0].GetName()).To(Equal("123"))
	g.Expect(objects).To(HaveEach(HaveField("GetNamespace()", BeElementOf("", "123"))))
	g.Expect(manifests("Not a name")).Error().To(MatchError(ContainSubstring("--namespace")))
}

func TestBadUsageIsRefusedBeforeAnyCall(t *testing.T) {
	for cause, args := range map[string][]string{
		"expected one NAME":        {"failover"},
		"must be data or resource": {"sync", "shop", "--type", "all"},
		"either one NAME or --all": {"promote"},
	} {
		streams, _, _, errOut := genericiooptions.NewTestIOStreams()
		NewWithT(t).Expect(Run(t.Context(), args, streams)).To(Equal(1))
		NewWithT(t).Expect(errOut.String()).To(ContainSubstring(cause))
	}
}

func TestAMissingMemberTakesThePlaceOfProtected(t *testing.T) {
	now := time.Now()
	lost := func(reason v1.Reason) []v1.UnreadableCluster {
		return []v1.UnreadableCluster{{Name: "east", Reason: reason, Since: metav1.NewTime(now.Add(-150 * time.Second))}}
	}
	for want, status := range map[string]v1.DisasterInstanceStatus{
		"Protected":               {Record: v1.Record{Standing: v1.Standing{FSMState: v1.StateProtected}}},
		"east unreachable for 2m": {Record: v1.Record{Standing: v1.Standing{FSMState: v1.StateProtected}}, UnreadableClusters: lost(v1.ReasonUnreachable)},
		"Active, east unreadable (Unauthorized) for 2m": {Record: v1.Record{Standing: v1.Standing{FSMState: v1.StateActive}}, UnreadableClusters: lost(v1.ReasonUnauthorized)},
	} {
		NewWithT(t).Expect(statusOf(&v1.DisasterInstance{Status: status}).state(now)).To(Equal(want))
	}
}
