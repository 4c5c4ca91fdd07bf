package metrics

import (
	"errors"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/readiness"
)

func TestHowAnAnswerIsCounted(t *testing.T) {
	NewWithT(t).Expect([]string{
		answer(admission.Allowed("")), answer(admission.Allowed("").WithWarnings("mind")),
		answer(admission.Denied("no")), answer(admission.Errored(http.StatusBadRequest, errors.New("malformed"))),
	}).To(HaveExactElements("admit", "warn", "reject", "error"))
}

func TestASeriesGoesWithItsInstance(t *testing.T) {
	g, registry := NewWithT(t), prometheus.NewRegistry()
	c := &Collector{Fleet: &fleet.Index{}, Pool: member.NewPool(t.Context(), v1.DefaultNamespace), Enforcer: &enforce.Enforcer{}, Checker: &readiness.Checker{}}
	c.Enforcer.Pool = c.Pool
	c.Pool.Set([]member.Endpoint{{Name: "east", Fault: member.Faultf(v1.ReasonUnreachable, "lost")}})
	registry.MustRegister(c)
	gauges := func() map[string]float64 {
		families, err := registry.Gather()
		g.Expect(err).NotTo(HaveOccurred())
		values := map[string]float64{}
		for _, family := range families {
			values[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
		}
		return values
	}

	entry := &fleet.Entry{
		Object:   &v1.DisasterInstance{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
		Instance: rules.Instance{Name: "shop", Record: v1.Record{PrimaryCluster: "east", SecondaryCluster: "west", LockedBy: v1.ReasonBothStandby}},
		Scope:    drift.Nothing(),
	}
	c.Fleet.Set(entry.Key(), entry)
	g.Expect(gauges()).To(And(HaveKeyWithValue("driftguard_instance_locked", 1.0), HaveKeyWithValue("driftguard_member_connected", 0.0)))
	c.Fleet.Set(entry.Key(), nil)
	g.Expect(gauges()).NotTo(HaveKey("driftguard_instance_locked"))
}
