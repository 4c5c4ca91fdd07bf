package enforce

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/fleet"
)

// selection is what one entry of a configuration intercepts. Its namespaces may hold metav1.NamespaceAll.
type selection struct {
	namespaces sets.Set[string]
	// scopes are those that cover any of the namespaces.
	scopes []drift.Scope
}

// plan is what a member must intercept.
type plan struct {
	open, closed selection
	// expires is when an override ends, and the plan with it.
	expires time.Time
}

func newPlan(cluster v1.ClusterName, entries []*fleet.Entry, now time.Time) plan {
	p := plan{open: selection{namespaces: sets.New[string]()}, closed: selection{namespaces: sets.New[string]()}}
	for _, e := range entries {
		if rules.FailsClosed(e.At(now), cluster) {
			p.closed.namespaces.Insert(e.Scope.Keys()...)
		}
		if now.Before(e.OverrideEnd) && (p.expires.IsZero() || e.OverrideEnd.Before(p.expires)) {
			p.expires = e.OverrideEnd
		}
	}
	// A Scale has no labels, so a namespace with one locked instance fails closed as a whole.
	isClosed := func(namespace string) bool { return p.closed.namespaces.HasAny(namespace, metav1.NamespaceAll) }
	for _, e := range entries {
		namespaces := e.Scope.Keys()
		open := slices.DeleteFunc(slices.Clone(namespaces), isClosed)
		if len(open) > 0 {
			p.open.namespaces.Insert(open...)
			p.open.scopes = append(p.open.scopes, e.Scope)
		}
		if len(open) < len(namespaces) || slices.Contains(namespaces, metav1.NamespaceAll) {
			p.closed.namespaces.Insert(slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool { return !isClosed(namespace) })...)
			p.closed.scopes = append(p.closed.scopes, e.Scope)
		}
	}
	return p
}

// labelKeys returns the keys that the scopes use, up to a length in all, and the namespaces of the
// scopes whose keys are left out. The shortest go first, so that a wasteful selector costs only its owner.
func (s selection) labelKeys(length int) (keys, leftOut []string) {
	type user struct {
		scope drift.Scope
		keys  string
	}
	users := make([]user, len(s.scopes))
	for n, scope := range s.scopes {
		users[n] = user{scope, celList(scope.LabelKeys()...)}
	}
	// The order must not depend on that of the instances, or the configuration would keep changing.
	slices.SortFunc(users, func(a, b user) int {
		return cmp.Or(cmp.Compare(len(a.keys), len(b.keys)), strings.Compare(a.keys, b.keys))
	})

	listed, namespaces := sets.New[string](), sets.New[string]()
	for _, u := range users {
		more := sets.List(sets.New(u.scope.LabelKeys()...).Difference(listed))
		if len(more) == 0 {
			continue
		}
		if size := len(celList(more...)); size <= length {
			length -= size
			listed.Insert(more...)
		} else {
			namespaces.Insert(u.scope.Keys()...)
		}
	}
	return sets.List(listed), sets.List(namespaces)
}
