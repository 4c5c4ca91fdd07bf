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

// step gives a name to a value in CEL.
type step struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
}

// let is body with the steps' names bound. A policy's own variables would read better, but an API server can crash
// when it compiles some while it evaluates others (kubernetes/kubernetes 135757), and these policies change often.
func let(steps []step, body string) string {
	for _, s := range slices.Backward(steps) {
		body = "[dyn(" + s.Expression + ")].map(" + s.Name + ",\n" + body + ")[0]"
	}
	return body
}

//go:embed policy.yaml
var programText []byte

var program = sync.OnceValue(func() (steps struct{ Judge, Word []step }) {
	if err := yaml.UnmarshalStrict(programText, &steps); err != nil {
		panic(err)
	}
	return steps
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
	resources := []admissionregistrationv1.NamedRuleWithOperations{{ResourceNames: []string{probeLease}, RuleWithOperations: probeRule}}
	matches, described := []string{isPolicyProbe}, []string{"[]"}
	for _, kind := range kindsOf(rulings) {
		for _, rule := range writesOf(kind).rules {
			resources = append(resources, admissionregistrationv1.NamedRuleWithOperations{RuleWithOperations: rule})
		}
		matches = append(matches, p.needsJudging(kind))
		described = append(described, fmt.Sprintf("(%s ? [%s] : [])", p.isFor(kind), describe(kind)))
	}

	// The name of a Kubernetes object has no percent sign.
	message := strconv.Quote("%s on "+string(p.Name)+"%s") + ".format([what, why])"
	if answer == rules.Reject {
		// A policy cannot know whether the hub is up. As a comment, the hint leaves the command before it whole.
		hint := "  # if the hub is down: kubectl --context " + workload.ShellWord(string(p.Name)) + " label namespace %s " + v1.LabelOverride + "=true"
		message += " + " + strconv.Quote(hint) + ".format([ns])"
	}
	request := []step{{"ns", namespace}, {"kinds", strings.Join(described, " +\n")}}
	passes := let(program().Judge, "size(ruled) == 0")
	words := let(program().Judge, `size(ruled) == 0 ? "" : `+let(program().Word, message))
	shards, err := encodeRulings(rulings, p.Covering(rulings), answer, maxExpression-len(let(request, words)))
	if err != nil {
		return spec, "", err
	}

	validations := []admissionregistrationv1.Validation{{Expression: "!(" + isPolicyProbe + ")", Reason: ptr.To(metav1.StatusReasonForbidden)}}
	for _, s := range shards {
		// The data comes first, since the compiler's work on each constant grows with all the calls before it.
		elsewhere, steps := isPolicyProbe+" || !("+s.holds+")", slices.Concat(s.data, request)
		validations = append(validations, admissionregistrationv1.Validation{
			Expression:        elsewhere + " ||\n" + let(steps, passes),
			MessageExpression: elsewhere + ` ? "" :` + "\n" + let(slices.Insert(steps, 0, s.messages), words),
			Message:           "driftguard objects to this write. See why with: kubectl driftguard status",
			Reason:            ptr.To(metav1.StatusReasonForbidden),
		})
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
		Validations:     validations,
	}
	revision = revisionOf(spec)
	validations[0].Message = ProbeAnswer(revision)
	return spec, revision, checkSize(validations)
}

func checkSize(validations []admissionregistrationv1.Validation) error {
	var total int
	for _, v := range validations {
		total += len(v.Expression) + len(v.MessageExpression)
	}
	if total > maxPolicy {
		return fmt.Errorf("%w: its instances and their exceptions take %d bytes, and the limit is %d", errTooLarge, total, maxPolicy)
	}
	return nil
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

// isFor is true of a request for a kind's objects, or for their count.
func (p Policies) isFor(kind *workload.Kind) string {
	group := fmt.Sprintf(`request.resource.?group.orValue("") == %q`, kind.Resource.Group)
	if kind.Spec == nil {
		return fmt.Sprintf("%s && request.resource.resource == %q", group, kind.Resource.Resource)
	}
	// In a match condition, only the kind has the version that the object was converted to.
	return fmt.Sprintf("%s && (%s ? request.resource.resource == %q : request.kind.kind == %q && request.kind.version == %q)",
		group, onScale, p.Scalable(kind), kind.Name, kind.Resource.Version)
}

// needsJudging is true of the writes to a kind that the webhook would be asked about.
func (p Policies) needsJudging(kind *workload.Kind) string {
	terms := []string{p.isFor(kind)}
	for _, condition := range p.conditions(writesOf(kind), anyLabel) {
		terms = append(terms, condition.Expression)
	}
	if len(p.Unguarded) > 0 {
		terms = append(terms, fmt.Sprintf(`!(%s in %s)`, namespace, celList(p.Unguarded...)))
	}
	if p.Operator != "" {
		// It scales a moment after it has begun an operation, before any policy could know.
		terms = append(terms, "!("+isUser(p.Operator)+")")
	}
	return "(" + strings.Join(terms, ") && (") + ")"
}

// describe is what policy.yaml needs to know of a kind, and of the write in its terms.
func describe(kind *workload.Kind) string {
	w, deletesClaims := writesOf(kind), "false"
	if workload.Defaults.Has(kind) {
		w = defaultWrites()
	}
	counts := "[oldObject, object].map(o, o == null ? 0 : " + w.count("o") + ")"
	if kind.Typed == nil {
		// A custom resource can hold anything where its count should be. Like workload.Stop, this takes that for 1.
		counts += ".map(n, type(n) == int && dyn(n) >= 0 ? dyn(n) : 1)"
	}
	if kind.DeletesClaimsCEL != "" {
		deletesClaims = "object != null && " + kind.DeletesClaimsCEL
	}
	return fmt.Sprintf(`{"alias": dyn(%q), "name": dyn(%q), "counted": dyn(%t), "counts": dyn(%s), "deletesClaims": dyn(%s)}`,
		kind.Alias, kind.Name, kind.Stop.Counts(), counts, deletesClaims)
}
