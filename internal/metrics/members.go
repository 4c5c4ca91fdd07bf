package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	memberConnected = prometheus.NewDesc("driftguard_member_connected", "1 if this replica can trust its watches of the member.", []string{"member", "reason"}, nil)
	memberEnforcing = prometheus.NewDesc("driftguard_member_enforcing", "1 if the member's API server answered the last probe with the current rules. Reported by the leader.", []string{"member", "reason"}, nil)
)

func (c *Collector) members(s scrape) {
	for _, m := range c.Pool.All() {
		report := func(desc *prometheus.Desc, condition metav1.Condition) {
			s.flag(desc, condition.Status == metav1.ConditionTrue, string(m.Name), condition.Reason)
		}
		report(memberConnected, m.Health().Condition())
		if condition, known := c.Enforcer.Probed(m.Name); known {
			report(memberEnforcing, condition)
		}
	}
}
