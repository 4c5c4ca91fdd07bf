// Package intercept works out what a member must enforce. It is pure: the instances go in, and a
// Plan comes out. A back end in internal/enforce writes that plan to the member, as a webhook configuration.
package intercept

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// Member is all that a plan depends on.
type Member struct {
	Name      v1.ClusterName
	Instances []Instance
	// Unguarded are namespaces that are never intercepted.
	Unguarded []string
	// Operator is the user name of another operator that scales for operations, if there is one.
	Operator string
}

// Instance is one instance that uses the member.
type Instance struct {
	// Rules has the mode in force, which is Warn until OverrideEnd.
	Rules rules.Instance
	Scope drift.Scope
	// OverrideEnd is zero unless an override stands.
	OverrideEnd time.Time
}

// Plan is what a member must intercept.
type Plan struct {
	// Writes in Open are admitted while they cannot be judged, and those in Closed are refused.
	Open, Closed Selection
	// Extras are the same for each kind beyond the default ones, in the order of their aliases.
	Extras []Extra
	// Operator is a user whose writes in Closed are admitted then too.
	Operator string
	// Expires is when an override ends, and the plan with it. It is zero if none does.
	Expires time.Time
}

// Extra is the plan for one kind. It has only the instances that list the kind, so that the others' locks do not hold it up.
type Extra struct {
	Kind         *workload.Kind
	Open, Closed Selection
}

// Selection is a set of namespaces, and the scopes that cover any of them.
type Selection struct {
	// Namespaces may hold metav1.NamespaceAll. Except goes before it.
	Namespaces sets.Set[string]
	Except     []string
	Scopes     []drift.Scope
}

// For returns a member's plan.
func For(m Member) Plan {
	p := Plan{Operator: m.Operator}
	p.Open, p.Closed = m.split(m.Instances)
	kinds, listing := map[v1.KindName]*workload.Kind{}, map[v1.KindName][]Instance{}
	for _, i := range m.Instances {
		if !i.OverrideEnd.IsZero() && (p.Expires.IsZero() || i.OverrideEnd.Before(p.Expires)) {
			p.Expires = i.OverrideEnd
		}
		for _, kind := range i.Scope.Kinds.Extra() {
			if kind.Err == nil {
				kinds[kind.Alias], listing[kind.Alias] = kind, append(listing[kind.Alias], i)
			}
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(kinds)) {
		open, closed := m.split(listing[alias])
		p.Extras = append(p.Extras, Extra{kinds[alias], open, closed})
	}
	return p
}

func (m Member) split(instances []Instance) (open, closed Selection) {
	open.Namespaces, closed.Namespaces = sets.New[string](), sets.New[string]()
	for _, i := range instances {
		if rules.FailsClosed(i.Rules, m.Name) {
			closed.Namespaces.Insert(i.Scope.Keys()...)
		}
	}
	// A Scale has no labels, so a namespace with one locked instance fails closed as a whole.
	for _, i := range instances {
		var inOpen, inClosed bool
		for _, namespace := range i.Scope.Keys() {
			if closed.Namespaces.HasAny(namespace, metav1.NamespaceAll) {
				closed.Namespaces.Insert(namespace)
				inClosed = true
			} else {
				open.Namespaces.Insert(namespace)
				inOpen, inClosed = true, inClosed || namespace == metav1.NamespaceAll
			}
		}
		if inOpen {
			open.Scopes = append(open.Scopes, i.Scope)
		}
		if inClosed {
			closed.Scopes = append(closed.Scopes, i.Scope)
		}
	}
	open.Except, closed.Except = append(sets.List(closed.Namespaces), m.Unguarded...), m.Unguarded
	return open, closed
}

// LabelKeys returns the keys that the scopes use, up to a length in all, and the namespaces of the
// scopes whose keys are left out. The shortest go first, so that a wasteful selector costs only its owner.
func (s Selection) LabelKeys(length int) (keys, leftOut []string) {
	scopes := slices.Clone(s.Scopes)
	// The order must not depend on that of the instances, or the plan would keep changing.
	slices.SortFunc(scopes, func(a, b drift.Scope) int {
		return cmp.Or(cmp.Compare(size(a.LabelKeys()), size(b.LabelKeys())), slices.Compare(a.LabelKeys(), b.LabelKeys()))
	})
	listed, namespaces := sets.New[string](), sets.New[string]()
	for _, scope := range scopes {
		more := sets.List(sets.New(scope.LabelKeys()...).Difference(listed))
		if size(more) <= length {
			length -= size(more)
			listed.Insert(more...)
		} else {
			namespaces.Insert(scope.Keys()...)
		}
	}
	return sets.List(listed), sets.List(namespaces)
}

// size counts the quotes and the separator of each key too.
func size(keys []string) (total int) {
	for _, key := range keys {
		total += len(key) + len(`"", `)
	}
	return total
}
