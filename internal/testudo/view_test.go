package testudo

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"driftguard.io/driftguard/guard/rules"
)

func TestWhatTheRulesMakeOfAnInstance(t *testing.T) {
	const drifted = `, conditions: [{type: RoleDrift, status: "True", reason: BothStandby}]`
	for _, row := range []struct{ status, flying, want string }{
		{"fsmState: Protected", "", "Protected lock="},
		{"fsmState: Protected" + drifted, "", "Protected lock=BothStandby"},
		{"fsmState: Paused" + drifted, "", "Paused lock="},
		{"fsmState: Failed, reason: RoleDriftDetected", "", "Failed lock=RoleReversed"},
		{"fsmState: Initializing", "", "Pending lock="},
		{"fsmState: FailingBack", "", "FailingBack lock="},
		{"fsmState: Protected", "operationType: failover", "FailingOver lock="},
		{"fsmState: Protected", "operationType: drill", "FailingOver lock="},
		{"fsmState: Protected", "operationType: drill, drillConfig: {namespaceMapping: {shop: copy}}", "Protected lock="},
	} {
		g, object := NewWithT(t), &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal(fmt.Appendf(nil, `{spec: {namespaces: [shop]}, status: {primaryCluster: east, secondaryCluster: west, %s}}`, row.status), &object.Object)).To(Succeed())
		var op Operation
		g.Expect(yaml.Unmarshal(fmt.Appendf(nil, `{spec: {%s}}`, row.flying), &op)).To(Succeed())
		di, err := View(object)
		g.Expect(err).NotTo(HaveOccurred())

		i := Rules(di, []*Operation{&op})
		g.Expect(fmt.Sprintf("%s lock=%s", i.FSMState, i.LockedBy)).To(Equal(row.want), "%+v", row)
		if d := rules.Write(i, rules.Transition{Cluster: "west", New: 1}, nil); i.Moving() || i.Locked() {
			g.Expect(d.Answer).To(Equal(rules.Reject))
			g.Expect((&Source{}).Advise(i, d.Remedies)).To(ContainSubstring("kubectl driftguard override"))
		}
	}
}
