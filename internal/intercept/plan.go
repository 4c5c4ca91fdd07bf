// Package intercept works out what a member must enforce. It is pure: the instances go in, and out
// comes a Plan of the writes to send to the webhook, or the Rulings of a member that decides alone.
// internal/enforce writes either to the member.
package intercept

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// Member is all that a plan and the rulings depend on.
type Member struct {
	Name      v1.ClusterName
	Instances []Instance
	// Unguarded are namespaces that are never intercepted.
	Unguarded []string
	// Operator is the user name of another operator that scales for operations, if there is one.
	Operator string
	// Labelled returns the workloads of a kind in a namespace. Only rulings need it.
	Labelled func(*workload.Kind, string) iter.Seq2[v1.WorkloadRef, labels.Labels]
}

// Instance is one instance that uses the member.
type Instance struct {
	// Rules has the mode in force, which is Warn until OverrideEnd.
	Rules rules.Instance
	Scope drift.Scope
	// OverrideEnd is zero unless an override stands.
	OverrideEnd time.Time

	// Sample returns the hub's last view of both members, and Advise words the ways out of a refusal. Only rulings need them.
	Sample func() drift.Samples
	Advise func(drift.Samples, rules.Decision) string
}

// Expires is when the first override ends, and with it all that is worked out here. It is zero if none does.
func (m Member) Expires() (first time.Time) {
	for _, i := range m.Instances {
		if !i.OverrideEnd.IsZero() && (first.IsZero() || i.OverrideEnd.Before(first)) {
			first = i.OverrideEnd
		}
	}
	return first
}

// Level is how a namespace is intercepted. Later values are firmer.
type Level int

// The levels.
const (
	// Routine is Open, but a change between non-zero counts needs no judging.
	Routine Level = iota
	// Open writes are admitted while they cannot be judged.
	Open
	// Asleep is Open, but raising from zero is Closed.
	Asleep
	// Closed writes are refused while they cannot be judged.
	Closed
)

// LevelOf returns the level that an instance needs on a cluster.
func LevelOf(i rules.Instance, cluster v1.ClusterName) Level {
	switch {
	case rules.FailsClosed(i, cluster):
		return Closed
	case rules.KeepsAsleep(i, cluster):
		return Asleep
	case rules.Routine(i, rules.Transition{Cluster: cluster, Old: 1, New: 2}):
		return Routine
	default:
		return Open
	}
}

// Plan is what a member must send to the webhook.
type Plan struct {
	Levels Levels
	// Extras are the same for each kind beyond the default ones, in the order of their aliases.
	Extras []Extra
	// Operator is a user whose writes are never Closed.
	Operator string
}

// Levels has the namespaces at each level.
type Levels [Closed + 1]Selection

// Extra is the plan for one kind. It has only the instances that list the kind, so that the others' locks do not hold it up.
type Extra struct {
	Kind   *workload.Kind
	Levels Levels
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
	p := Plan{Operator: m.Operator, Levels: m.split(m.Instances)}
	kinds, listing := map[v1.KindName]*workload.Kind{}, map[v1.KindName][]Instance{}
	for _, i := range m.Instances {
		for _, kind := range i.Scope.Kinds.Extra() {
			if kind.Err == nil {
				kinds[kind.Alias], listing[kind.Alias] = kind, append(listing[kind.Alias], i)
			}
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(kinds)) {
		p.Extras = append(p.Extras, Extra{kinds[alias], m.split(listing[alias])})
	}
	return p
}

// split gives each namespace the firmest level that any of its instances needs, because a Scale has no labels to tell them apart by.
func (m Member) split(instances []Instance) (levels Levels) {
	needed := map[string]Level{}
	for _, i := range instances {
		for _, namespace := range i.Scope.Keys() {
			needed[namespace] = max(needed[namespace], LevelOf(i.Rules, m.Name))
		}
	}
	for level := range levels {
		levels[level].Namespaces = sets.New[string]()
	}
	for namespace, level := range needed {
		levels[max(level, needed[metav1.NamespaceAll])].Namespaces.Insert(namespace)
	}

	firmer := slices.Clone(m.Unguarded)
	for level := Closed; level >= Routine; level-- {
		s := &levels[level]
		for _, i := range instances {
			if keys := i.Scope.Keys(); s.Namespaces.HasAny(keys...) || slices.Contains(keys, metav1.NamespaceAll) {
				s.Scopes = append(s.Scopes, i.Scope)
			}
		}
		s.Except, firmer = firmer, slices.Concat(sets.List(s.Namespaces), firmer)
	}
	return levels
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
