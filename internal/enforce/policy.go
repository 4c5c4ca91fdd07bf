package enforce

import (
	_ "embed" // For go:embed.
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/workload"
)

type variable = admissionregistrationv1.Variable

//go:embed policy.yaml
var programText []byte

var program = sync.OnceValue(func() (variables []variable) {
	if err := yaml.UnmarshalStrict(programText, &variables); err != nil {
		panic(err)
	}
	return variables
})

// Policies writes a member's rulings as ValidatingAdmissionPolicies.
type Policies struct {
	intercept.Member
	Exempt

	// Scalable returns the resource whose /scale sets the count of a kind, if there is one.
	Scalable func(*workload.Kind) string
}

// Spec returns the policy that fails the writes which get one answer, and its revision. All that can refuse is
// in one object, so that no write slips between two updates. Every field that the API server would default is set.
func (p Policies) Spec(all []intercept.Rulings, answer rules.Answer) (spec admissionregistrationv1.ValidatingAdmissionPolicySpec, revision string, _ error) {
	rulings := slices.DeleteFunc(slices.Clone(all), func(r intercept.Rulings) bool { return !r.Gives(answer) })
	data, err := encodeRulings(rulings, p.Covering(rulings), answer)
	if err != nil {
		return spec, "", err
	}

	resources := []admissionregistrationv1.NamedRuleWithOperations{{ResourceNames: []string{probeLease}, RuleWithOperations: probeRule}}
	matches, described := []string{isPolicyProbe}, []string{"[]"}
	for _, kind := range kindsOf(rulings) {
		for _, rule := range writesOf(kind).rules {
			resources = append(resources, admissionregistrationv1.NamedRuleWithOperations{RuleWithOperations: rule})
		}
		matches = append(matches, p.needsJudging(kind))
		described = append(described, fmt.Sprintf("(%s ? [%s] : [])", p.needsJudging(kind), describe(kind)))
	}

	message := "variables.what + " + strconv.Quote(" on "+string(p.Name)) + " + variables.why"
	if answer == rules.Reject {
		// A policy cannot know whether the hub is up. As a comment, the hint leaves the command before it whole.
		message += fmt.Sprintf(" + %q + variables.ns + %q",
			"  # if the hub is down: kubectl --context "+workload.ShellWord(string(p.Name))+" label namespace ", " "+v1.LabelOverride+"=true")
	}
	spec = admissionregistrationv1.ValidatingAdmissionPolicySpec{
		// Under Fail an expression's error is a 422, which some clients answer by deleting the workload.
		FailurePolicy: ptr.To(admissionregistrationv1.Ignore),
		MatchConstraints: &admissionregistrationv1.MatchResources{
			// An API server parses a policy's selector anew for every request of any kind, so it lists no namespaces.
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{notOverridden}},
			ObjectSelector:    &metav1.LabelSelector{},
			MatchPolicy:       ptr.To(admissionregistrationv1.Equivalent),
			ResourceRules:     resources,
		},
		MatchConditions: []admissionregistrationv1.MatchCondition{{Name: "needs-judging", Expression: strings.Join(matches, " ||\n")}},
		Variables:       slices.Concat([]variable{{Name: "kinds", Expression: strings.Join(described, " +\n")}}, data, program()),
		Validations: []admissionregistrationv1.Validation{{
			Expression: "!(" + isPolicyProbe + ") && size(variables.ruled) == 0",
			Reason:     ptr.To(metav1.StatusReasonForbidden),
			Message:    "driftguard objects to this write. See why with: kubectl driftguard status",
		}},
	}
	revision = revisionOf(spec, message)
	spec.Validations[0].MessageExpression = fmt.Sprintf("%s ? %q : %s", isPolicyProbe, ProbeAnswer(revision), message)
	return spec, revision, nil
}

func kindsOf(rulings []intercept.Rulings) (kinds []*workload.Kind) {
	byAlias := map[v1.KindName]*workload.Kind{}
	for _, r := range rulings {
		for kind := range r.Usual {
			byAlias[kind.Alias] = kind
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(byAlias)) {
		kinds = append(kinds, byAlias[alias])
	}
	return kinds
}

// needsJudging is true of the writes to a kind that the webhook would be asked about.
func (p Policies) needsJudging(kind *workload.Kind) string {
	object := fmt.Sprintf("request.resource.resource == %q", kind.Resource.Resource)
	if kind.Spec != nil {
		// In a match condition, only the kind has the version that the object was converted to.
		object = fmt.Sprintf("request.kind.kind == %q && request.kind.version == %q", kind.Name, kind.Resource.Version)
	}
	terms := []string{
		fmt.Sprintf(`request.resource.?group.orValue("") == %q`, kind.Resource.Group),
		fmt.Sprintf("%s ? request.resource.resource == %q : %s", onScale, p.Scalable(kind), object),
	}
	for _, condition := range p.conditions(writesOf(kind), anyLabel) {
		terms = append(terms, condition.Expression)
	}
	if len(p.Unguarded) > 0 {
		terms = append(terms, fmt.Sprintf(`!(request.?namespace.orValue("") in %s)`, celList(p.Unguarded...)))
	}
	if p.Operator != "" {
		// It scales a moment after it has begun an operation, before any policy could know.
		terms = append(terms, "!("+isUser(p.Operator)+")")
	}
	return "(" + strings.Join(terms, ") && (") + ")"
}

// describe is what policy.yaml needs to know of a kind, and of the write in its terms.
func describe(kind *workload.Kind) string {
	// A custom resource can hold anything where its count should be. Like workload.Stop, this takes that for 1.
	count := func(expression string) string {
		return fmt.Sprintf("[dyn(%s)].map(n, type(n) == int && n >= 0 ? n : dyn(1))[0]", expression)
	}
	w, deletesClaims := writesOf(kind), "false"
	if kind.DeletesClaimsCEL != "" {
		deletesClaims = "object != null && " + kind.DeletesClaimsCEL
	}
	return fmt.Sprintf(`{"alias": dyn(%q), "name": dyn(%q), "counts": dyn(%t), "before": dyn(%s), "after": dyn(%s), "deletesClaims": dyn(%s)}`,
		kind.Alias, kind.Name, kind.Stop.Counts(), count(w.before()), count(w.after()), deletesClaims)
}
