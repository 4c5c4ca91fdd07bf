package enforce

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// NotEnforcing returns an Enforcing condition that is False.
func NotEnforcing(reason v1.Reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: v1.ConditionEnforcing, Status: metav1.ConditionFalse, Reason: string(reason), Message: fmt.Sprintf(format, args...)}
}

func enforcing(message string) metav1.Condition {
	return metav1.Condition{Type: v1.ConditionEnforcing, Status: metav1.ConditionTrue, Reason: string(v1.ReasonProbeSucceeded), Message: message}
}

// callFailed is NotEnforcing for a call to the member that failed.
func callFailed(err error) metav1.Condition {
	fault := member.Classify(err)
	return NotEnforcing(fault.Reason, "%s", fault.Message)
}

func isTrue(c metav1.Condition) bool { return c.Status == metav1.ConditionTrue }

// proof is the result of a member's last probe, and the namespaces that it speaks for.
type proof struct {
	result     metav1.Condition
	namespaces sets.Set[string]
	// extras has those of each further kind, by its key.
	extras map[string]sets.Set[string]
}

func (p proof) covers(scope drift.Scope) bool {
	return p.namespaces.HasAll(scope.Namespaces...) &&
		!slices.ContainsFunc(scope.Kinds.Extra(), func(kind *workload.Kind) bool { return !p.extras[kind.Key()].HasAll(scope.Namespaces...) })
}

// prove records a probe's result, and returns the one to show.
func (e *Enforcer) prove(name v1.ClusterName, p intercept.Plan, result metav1.Condition) metav1.Condition {
	next := proof{result: result, namespaces: p.Open.Namespaces.Union(p.Closed.Namespaces), extras: map[string]sets.Set[string]{}}
	for _, extra := range p.Extras {
		next.extras[extra.Kind.Key()] = extra.Open.Namespaces.Union(extra.Closed.Namespaces)
	}
	e.mu.Lock()
	last := e.proofs[name]
	if result.Reason == last.result.Reason && result.Reason != string(v1.ReasonNotConnected) {
		// The text of a retry differs in ports and times, which is not worth a status write.
		next.result = last.result
	}
	e.proofs[name] = next
	e.mu.Unlock()

	if next.result != last.result {
		e.Changes.Publish(member.Change{Cluster: name, Kind: member.HealthChanged})
		return next.result
	}
	added := next.namespaces.Difference(last.namespaces)
	for key, namespaces := range next.extras {
		added = added.Union(namespaces.Difference(last.extras[key]))
	}
	for namespace := range added {
		e.Changes.Publish(member.Change{Cluster: name, Kind: member.NamespaceChanged, Namespace: namespace})
	}
	return next.result
}

func (e *Enforcer) forget(name v1.ClusterName) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.proofs, name)
}

// Probed returns a member's Enforcing condition, if it has been probed. Only the leader probes.
func (e *Enforcer) Probed(name v1.ClusterName) (metav1.Condition, bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	p, known := e.proofs[name]
	return p.result, known
}

// Condition returns an instance's Enforcing condition. It returns false until
// both members have been probed, so that a restart does not rewrite every status.
func (e *Enforcer) Condition(entry *fleet.Entry) (metav1.Condition, bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if err := entry.Scope.Kinds.Check(); err != nil {
		return NotEnforcing(v1.ReasonInvalidSpec, "%v", err), true
	}
	namespaces := entry.Scope.Namespaces
	for _, name := range entry.Instance.Clusters() {
		m := e.Pool.Get(name)
		if m == nil {
			return NotEnforcing(v1.ReasonNotConnected, "the member %s is not registered", name), true
		}
		p, known := e.proofs[name]
		switch overridden := slices.IndexFunc(namespaces, m.Overridden); {
		case !known:
			return metav1.Condition{}, false
		case !isTrue(p.result):
			return NotEnforcing(v1.Reason(p.result.Reason), "%s: %s", name, p.result.Message), true
		case overridden >= 0:
			return NotEnforcing(v1.ReasonLocalOverride, "the namespace %s on %s has the label %s=true", namespaces[overridden], name, v1.LabelOverride), true
		case !p.covers(entry.Scope):
			return NotEnforcing(v1.ReasonConnecting, "the webhook configuration of %s is being updated", name), true
		}
	}
	return enforcing("both members call the webhook"), true
}
