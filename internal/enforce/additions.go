package enforce

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// AKS and GKE Autopilot add terms to every namespaceSelector, and add them again after each update.

// insistWindow is how soon a term that excludes a protected namespace must be back, to be taken for a platform's.
const insistWindow = 10 * time.Minute

// exclusions has, for each protected namespace that the webhook does not see, the term that is to blame.
type exclusions map[string]string

// sameButForAdditions reports whether the stored entries are the wanted ones, perhaps with narrower namespace selectors.
func sameButForAdditions(stored, wanted []webhook) bool {
	return slices.EqualFunc(stored, wanted, func(s, w webhook) bool {
		narrower := s.NamespaceSelector != nil && keepsTerms(*s.NamespaceSelector, *w.NamespaceSelector)
		s.NamespaceSelector = w.NamespaceSelector
		return narrower && equality.Semantic.DeepEqual(s, w)
	})
}

func keepsTerms(stored, wanted metav1.LabelSelector) bool {
	for _, want := range wanted.MatchExpressions {
		if !slices.ContainsFunc(stored.MatchExpressions, func(has metav1.LabelSelectorRequirement) bool {
			// Values that are added to a NotIn only narrow it.
			values := slices.Equal(has.Values, want.Values) || want.Operator == metav1.LabelSelectorOpNotIn && sets.New(has.Values...).HasAll(want.Values...)
			return has.Key == want.Key && has.Operator == want.Operator && values
		}) {
			return false
		}
	}
	return labels.SelectorFromSet(wanted.MatchLabels).Matches(labels.Set(stored.MatchLabels))
}

// excludedBy holds the stored selectors against the member's namespaces, and against those that are yet to be created.
func excludedBy(stored, wanted []webhook, namespaces func() map[string]labels.Labels) exclusions {
	excluded := exclusions{}
	for n := range min(len(stored), len(wanted)) {
		if equality.Semantic.DeepEqual(stored[n].NamespaceSelector, wanted[n].NamespaceSelector) {
			continue
		}
		// The API server has validated both.
		ours, _ := metav1.LabelSelectorAsSelector(wanted[n].NamespaceSelector)
		theirs, _ := metav1.LabelSelectorAsSelector(stored[n].NamespaceSelector)
		terms, _ := theirs.Requirements()
		known := namespaces()
		for _, name := range listedIn(*wanted[n].NamespaceSelector) {
			if known[name] == nil {
				known[name] = labels.Set{corev1.LabelMetadataName: name}
			}
		}
		for name, set := range known {
			if at := slices.IndexFunc(terms, func(term labels.Requirement) bool { return !term.Matches(set) }); at >= 0 && ours.Matches(set) {
				excluded[name] = terms[at].String()
			}
		}
	}
	return excluded
}

func listedIn(selector metav1.LabelSelector) []string {
	if terms := selector.MatchExpressions; len(terms) > 0 && terms[0].Operator == metav1.LabelSelectorOpIn {
		return terms[0].Values
	}
	return nil
}
