package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/syncjob"
)

// cacheTimeout bounds a scrape's wait for a cache that is still filling.
const cacheTimeout = 2 * time.Second

var (
	state          = perInstance("state", "Always 1; the labels hold the state and the roles.", "state", "reason", "primary", "secondary")
	roleDrift      = perInstance("role_drift", "Always 1; the labels hold the verdict on this replica's watches.", "status", "reason")
	locked         = perInstance("locked", "1 while a drift locks the instance.")
	serving        = perInstance("serving", "1 if every workload of the inventory has a ready pod on the primary; absent while that is unknown.", "reason")
	aligned        = perInstance("aligned", "1 if all that is covered is at its stop value on the secondary; absent while that is unknown.", "reason")
	enforcing      = perInstance("enforcing", "1 if both members enforce the rules. Reported by the leader.", "reason")
	override       = perInstance("override", "1 while an override stands, on the instance or local to a member.", "kind")
	fencePending   = perInstance("fence_pending", "1 while a cluster that a forced move left running is yet to be zeroed.")
	created        = perInstance("created_timestamp_seconds", "When the instance was created.")
	syncHeld       = perInstance("sync_held", "1 while sync waits for a resume or a reprotect.")
	lastSync       = perInstance("last_sync_timestamp_seconds", "When all CronJobs that copy from the primary had last succeeded; 0 if never.")
	readinessCheck = perInstance("readiness_check", "Always 1; the labels hold a failover readiness check and its last result. Reported by the leader.", "check", "result")
	syncWindow     = perInstance("sync_window_seconds", "How old the last good sync may be.")
)

func perInstance(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("driftguard_instance_"+name, help, append([]string{"dr_namespace", "dr_instance"}, labels...), nil)
}

func of(i rules.Instance, labels ...string) []string {
	return append([]string{i.Namespace, i.Name}, labels...)
}

func (c *Collector) instances(s scrape) {
	ctx, cancel := context.WithTimeout(context.Background(), cacheTimeout)
	defer cancel()
	for _, e := range c.Fleet.All() {
		i := e.Instance
		s.gauge(state, 1, of(i, string(i.FSMState), string(i.Reason), string(i.PrimaryCluster), string(i.SecondaryCluster))...)
		s.gauge(created, float64(e.Object.GetCreationTimestamp().Unix()), of(i)...)
		s.flag(locked, i.Locked(), of(i)...)
		s.flag(fencePending, i.FencedCluster != "", of(i)...)
		s.flag(override, time.Now().Before(e.OverrideEnd), of(i, "instance")...)
		s.flag(override, c.locallyOverridden(e), of(i, "local")...)
		if !c.Pool.Connecting(i.Clusters()...) {
			verdict := c.verdict(e)
			s.gauge(roleDrift, 1, of(i, string(verdict.Status), string(verdict.Reason))...)
		}
		s.condition(serving, e, v1.ConditionServing)
		s.condition(aligned, e, v1.ConditionAligned)
		if condition, known := c.Enforcer.Condition(e); known && c.leads() {
			s.flag(enforcing, condition.Status == metav1.ConditionTrue, of(i, condition.Reason)...)
		}
		if last, known := c.Checker.Last(e); known {
			for _, outcome := range last.Checks {
				s.gauge(readinessCheck, 1, of(i, string(outcome.Check), string(outcome.Result))...)
			}
		}
		c.sync(ctx, s, i)
	}
}

// condition reports one that is known. It reads the status, since only the leader has the inventory.
func (s scrape) condition(desc *prometheus.Desc, e *fleet.Entry, conditionType string) {
	di, ok := e.Object.(*v1.DisasterInstance)
	if !ok {
		return
	}
	if c := meta.FindStatusCondition(di.Status.Conditions, conditionType); c != nil && c.Status != metav1.ConditionUnknown {
		s.flag(desc, c.Status == metav1.ConditionTrue, of(e.Instance, c.Reason)...)
	}
}

// verdict is judged here and not read from a status, which a foreign object does not have.
func (c *Collector) verdict(e *fleet.Entry) drift.Verdict {
	if e.SpecError != nil {
		return drift.Verdict{Status: metav1.ConditionUnknown, Reason: v1.ReasonCheckFailed}
	}
	return e.Instance.Verdict(c.Pool.Cached(e.Scope, e.Instance.Clusters()...))
}

func (c *Collector) locallyOverridden(e *fleet.Entry) bool {
	return slices.ContainsFunc(e.Instance.Clusters(), func(name v1.ClusterName) bool {
		m := c.Pool.Get(name)
		return m != nil && slices.ContainsFunc(e.Scope.Namespaces, m.Overridden)
	})
}

func (c *Collector) sync(ctx context.Context, s scrape, i rules.Instance) {
	s.flag(syncHeld, i.SyncHeld(), of(i)...)
	if i.Sync.Window == nil && len(i.Sync.CronJobs) == 0 {
		return
	}
	last, err := syncjob.LastGood(ctx, c.Hub, i)
	if err != nil {
		// The window is left out too, or the instance would look as if it had never synced.
		log.FromContext(ctx).Error(err, "leaving the last good sync out of a scrape")
		return
	}
	s.gauge(lastSync, float64(max(0, last.Unix())), of(i)...)
	if i.Sync.Window != nil {
		s.gauge(syncWindow, i.Sync.Window.Seconds(), of(i)...)
	}
}
