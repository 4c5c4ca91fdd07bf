package drift

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// Scope says which workloads belong to an instance.
type Scope struct {
	// Namespaces is empty for all of them.
	Namespaces []string
	// Selector already leaves out the workloads that carry the ignore label.
	Selector labels.Selector
	// Kinds is nil for the default ones.
	Kinds workload.Set
}

// NewScope compiles an instance's namespaces and optional selector.
func NewScope(namespaces []string, selector *metav1.LabelSelector) (Scope, error) {
	var full metav1.LabelSelector
	if selector != nil {
		selector.DeepCopyInto(&full)
	}
	full.MatchExpressions = append(full.MatchExpressions, metav1.LabelSelectorRequirement{
		Key: v1.LabelIgnore, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"},
	})
	compiled, err := metav1.LabelSelectorAsSelector(&full)
	if err != nil {
		return Nothing(), fmt.Errorf("spec.labelSelector is invalid: %w", err)
	}
	return Scope{Namespaces: slices.Compact(slices.Sorted(slices.Values(namespaces))), Selector: compiled}, nil
}

// Nothing is the scope of a spec that is at fault.
func Nothing() Scope { return Scope{Selector: labels.Nothing()} }

// Keys returns the namespaces, or for a scope of all of them the one name that stands for that.
func (s Scope) Keys() []string {
	if len(s.Namespaces) == 0 && !labels.MatchesNothing(s.Selector) {
		return []string{metav1.NamespaceAll}
	}
	return s.Namespaces
}

// Contains reports whether a workload is in scope.
func (s Scope) Contains(namespace string, l labels.Labels) bool {
	return (len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)) && s.Selector.Matches(l)
}

// LabelKeys returns the labels that decide whether a workload is in scope.
func (s Scope) LabelKeys() []string {
	var keys []string
	for _, r := range s.requirements() {
		keys = append(keys, r.Key())
	}
	return keys
}

// Overlaps reports whether some workload, existing or not, could be in both scopes.
// The kinds make no difference, since one kind can own another.
func (s Scope) Overlaps(other Scope) bool {
	if !slices.ContainsFunc(s.Namespaces, func(ns string) bool { return slices.Contains(other.Namespaces, ns) }) {
		return false
	}
	for key, requirements := range byKey(slices.Concat(s.requirements(), other.requirements())) {
		if !slices.ContainsFunc(cases(key, requirements), func(set labels.Set) bool { return matches(requirements, set) }) {
			return false
		}
	}
	return true
}

// Equal reports whether two scopes are written alike.
func (s Scope) Equal(other Scope) bool {
	return slices.Equal(s.Namespaces, other.Namespaces) && s.Selector.String() == other.Selector.String() && s.Kinds.Equal(other.Kinds)
}

// Covers reports whether every workload, existing or not, that is in the other scope is in this one.
func (s Scope) Covers(other Scope) bool {
	if labels.MatchesNothing(other.Selector) {
		return true
	}
	if labels.MatchesNothing(s.Selector) || !sets.New(s.Namespaces...).HasAll(other.Namespaces...) || !s.Kinds.Covers(other.Kinds) {
		return false
	}
	theirs := byKey(other.requirements())
	for key, ours := range byKey(s.requirements()) {
		for _, set := range cases(key, slices.Concat(ours, theirs[key])) {
			if matches(theirs[key], set) && !matches(ours, set) {
				return false
			}
		}
	}
	return true
}

func (s Scope) requirements() labels.Requirements {
	requirements, _ := s.Selector.Requirements()
	return requirements
}

func byKey(requirements labels.Requirements) map[string]labels.Requirements {
	grouped := map[string]labels.Requirements{}
	for _, r := range requirements {
		grouped[r.Key()] = append(grouped[r.Key()], r)
	}
	return grouped
}

// cases returns every case that the requirements can tell apart: the label
// absent, each value that they name, and one that they cannot name.
func cases(key string, requirements labels.Requirements) []labels.Set {
	all := []labels.Set{{}, {key: "(any other value)"}}
	for _, r := range requirements {
		for _, value := range r.ValuesUnsorted() {
			all = append(all, labels.Set{key: value})
		}
	}
	return all
}

func matches(requirements labels.Requirements, set labels.Set) bool {
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return !r.Matches(set) })
}

// The limits of a selector. Its keys go into an expression that all the instances of a member share.
const (
	MaxSelectorKeys   = 32
	MaxSelectorValues = 256
)

// CheckSelectorSize returns an error for a selector past the limits.
func CheckSelectorSize(selector *metav1.LabelSelector) error {
	if selector == nil {
		return nil
	}
	keys, values := len(selector.MatchLabels)+len(selector.MatchExpressions), len(selector.MatchLabels)
	for _, expression := range selector.MatchExpressions {
		values += len(expression.Values)
	}
	if keys > MaxSelectorKeys || values > MaxSelectorValues {
		return fmt.Errorf("spec.labelSelector has %d keys and %d values, but the limit is %d keys and %d values. Give the workloads one label in common, and select that",
			keys, values, MaxSelectorKeys, MaxSelectorValues)
	}
	return nil
}
