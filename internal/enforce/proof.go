package enforce

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/member"
)

const policyLag = "a lock follows a drift by about a second"

var proven = map[v1.Enforcement]string{
	v1.EnforcementWebhook: "a probe through the member's API server reached the webhook",
	v1.EnforcementPolicy:  "the policies in the member's API server answered a probe. They have no live read, so " + policyLag,
}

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

// stamp is what somebody may be waiting for a member to enforce of an instance.
type stamp struct {
	scope   drift.Scope
	mode    v1.Mode
	primary v1.ClusterName
	// overrideEnd is zero unless an override stands.
	overrideEnd time.Time
	// move is the operation that owns the counts, if one does.
	move types.UID
}

type stamps map[types.NamespacedName]stamp

func stampOf(entry *fleet.Entry, now time.Time) stamp {
	s := stamp{scope: entry.Scope, mode: entry.Instance.Mode, primary: entry.Instance.PrimaryCluster}
	if now.Before(entry.OverrideEnd) {
		s.overrideEnd = entry.OverrideEnd
	}
	if i := entry.Instance; i.Moving() && i.ActiveOperation != nil {
		s.move = i.ActiveOperation.UID
	}
	return s
}

func (s stamp) sameSpec(other stamp) bool {
	return s.scope.Selector != nil && other.scope.Selector != nil && s.mode == other.mode && s.scope.Equal(other.scope)
}

func (s stamp) sameButForMove(other stamp) bool {
	return s.sameSpec(other) && s.primary == other.primary && s.overrideEnd.Equal(other.overrideEnd)
}

// proof is the result of a member's last probe, and what it speaks for.
type proof struct {
	result   metav1.Condition
	form     v1.Enforcement
	stamps   stamps
	excluded exclusions
}

// over returns the result for some namespaces, or with none for the whole member.
func (p proof) over(namespaces ...string) metav1.Condition {
	for _, name := range slices.Sorted(maps.Keys(p.excluded)) {
		if len(namespaces) == 0 || slices.Contains(namespaces, name) {
			return NotEnforcing(v1.ReasonNamespaceExcluded,
				"something keeps adding %q to the webhook's namespaceSelector, which excludes the namespace %s. Change that namespace's labels, or set the member's enforcement to Policy",
				fmt.Sprintf("%.300s", p.excluded[name]), name)
		}
	}
	return p.result
}

// record keeps a probe's result, and wakes the instances whose condition it may change.
func (e *Enforcer) record(name v1.ClusterName, next proof) {
	next.result.Message = e.Pool.Redact(next.result.Message)
	e.mu.Lock()
	last := e.proofs[name]
	if next.result.Reason == last.result.Reason && !isTrue(next.result) && next.result.Reason != string(v1.ReasonNotConnected) && next.form == last.form {
		// The text of a retry differs in ports and times, which is not worth a status write.
		next.result = last.result
	}
	e.proofs[name] = next
	e.mu.Unlock()

	if next.result != last.result || !maps.Equal(next.excluded, last.excluded) {
		e.Changes.Publish(member.Change{Cluster: name, Kind: member.HealthChanged})
		return
	}
	for key, now := range next.stamps {
		if was, entry := last.stamps[key], e.Fleet.Get(key); entry != nil && !was.sameButForMove(now) {
			e.Changes.Publish(entry.Touch())
		}
	}
}

func (e *Enforcer) proofOf(name v1.ClusterName) (proof, bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	p, known := e.proofs[name]
	return p, known
}

// Probed returns a member's Enforcing condition, if it has been probed. Only the leader probes.
func (e *Enforcer) Probed(name v1.ClusterName) (metav1.Condition, bool) {
	p, known := e.proofOf(name)
	return p.over(), known
}

const overriddenUntil = "; overridden until "

// HasOverride reports whether an instance's conditions show that its members' policies have the override that ends at a time, or with zero none.
func HasOverride(conditions []metav1.Condition, end time.Time) bool {
	c := meta.FindStatusCondition(conditions, v1.ConditionEnforcing)
	if c == nil || !isTrue(*c) {
		return false
	}
	_, until, _ := strings.Cut(c.Message, overriddenUntil)
	shown, _ := time.Parse(time.RFC3339, until)
	return shown.Equal(end)
}

// Condition returns an instance's Enforcing condition. It returns false until
// both members have been probed, so that a restart does not rewrite every status.
func (e *Enforcer) Condition(entry *fleet.Entry) (metav1.Condition, bool) {
	if err := entry.Scope.Kinds.Check(); err != nil {
		return NotEnforcing(v1.ReasonInvalidSpec, "%v", err), true
	}
	namespaces, wanted := entry.Scope.Namespaces, stampOf(entry, time.Now())
	var clauses []string
	for _, name := range entry.Instance.Clusters() {
		m := e.Pool.Get(name)
		if m == nil {
			return NotEnforcing(v1.ReasonNotConnected, "the member %s is not registered", name), true
		}
		p, known := e.proofOf(name)
		result, has := p.over(namespaces...), p.stamps[entry.Key()]
		switch overridden := slices.IndexFunc(namespaces, m.Overridden); {
		case !known:
			return metav1.Condition{}, false
		case !isTrue(result):
			return NotEnforcing(v1.Reason(result.Reason), "%s: %s", name, result.Message), true
		case overridden >= 0:
			return NotEnforcing(v1.ReasonLocalOverride, "the namespace %s on %s has the label %s=true", namespaces[overridden], name, v1.LabelOverride), true
		case !has.sameSpec(wanted) || p.form == v1.EnforcementPolicy && !has.overrideEnd.Equal(wanted.overrideEnd):
			return NotEnforcing(v1.ReasonConnecting, "the %s of %s is being updated", NameOf(p.form), name), true
		case p.form == v1.EnforcementPolicy:
			clauses = append(clauses, fmt.Sprintf("%s enforces by policy", name))
		}
	}
	if len(clauses) == 0 {
		return enforcing("both members call the webhook"), true
	}
	message := strings.Join(clauses, " and ") + ", where " + policyLag
	if !wanted.overrideEnd.IsZero() {
		message += overriddenUntil + wanted.overrideEnd.UTC().Format(time.RFC3339)
	}
	return enforcing(message), true
}

// lags reports whether a member is on its way to enforcing something of an instance. One that is known not to enforce is not.
func (e *Enforcer) lags(name v1.ClusterName, instance types.NamespacedName, has func(stamp) bool) bool {
	p, known := e.proofOf(name)
	// One that has only just come back is yet to be probed.
	unprobed := !known || p.result.Reason == string(v1.ReasonNotConnected)
	return unprobed || isTrue(p.result) && !has(p.stamps[instance])
}

// AssumingPrimary returns the members of an instance whose policies have not been seen to treat them as its secondary.
func (e *Enforcer) AssumingPrimary(entry *fleet.Entry) []v1.ClusterName {
	return slices.DeleteFunc(entry.Instance.Clusters(), func(name v1.ClusterName) bool {
		return !e.hasPolicies(name) || !e.lags(name, entry.Key(), func(s stamp) bool { return s.primary != "" && s.primary != name })
	})
}

// AwaitMove returns once the clusters enforce that an instance's move is running or has ended, or when ctx ends.
// It waits for no member that is lost, or that is known not to enforce.
func (e *Enforcer) AwaitMove(ctx context.Context, instance types.NamespacedName, move types.UID, running bool, clusters []v1.ClusterName) error {
	behind := func(name v1.ClusterName) bool {
		m := e.Pool.Get(name)
		return m != nil && !m.Health().Lost() && e.lags(name, instance, func(s stamp) bool { return (s.move == move) == running })
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(clusters, behind), nil
	})
}
