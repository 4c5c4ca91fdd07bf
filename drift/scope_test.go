package drift

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichScopeCoversWhich(t *testing.T) {
	scope := func(selector string, namespaces ...string) Scope {
		parsed, err := metav1.ParseToLabelSelector(selector)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		s, err := NewScope(namespaces, parsed)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return s
	}
	for _, row := range []struct {
		wide, narrow string
	}{
		{"", "a=1"}, {"a", "a=1"}, {"a in (1,2)", "a=1"}, {"a=1", "a=1,b=2"}, {"a notin (1)", "a notin (1,2)"}, {"a notin (1)", "!a"},
	} {
		NewWithT(t).Expect(scope(row.wide, "x").Covers(scope(row.narrow, "x"))).To(BeTrue(), "%+v", row)
		NewWithT(t).Expect(scope(row.narrow, "x").Covers(scope(row.wide, "x"))).To(BeFalse(), "%+v", row)
	}
	NewWithT(t).Expect(scope("", "x", "y").Covers(scope("", "x"))).To(BeTrue())
	NewWithT(t).Expect(scope("", "x").Covers(scope("", "x", "y"))).To(BeFalse())
}
