package enforce

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/workload"
)

// The rulings are written as constants, which an API server builds once, when it loads the policy.
// So a request costs a few lookups, however many instances the member has.

const (
	// maxExpression is below the 100,000 characters that an API server allows one expression.
	maxExpression = 95_000
	// maxData leaves room below the 1.5 MiB that etcd allows an object.
	maxData = 1 << 20
	// maxText leaves room for the description of the write and the hint, in the 5 KiB that a message may have.
	maxText = 4000
	// MaxPolicyTerms bounds the instances of one namespace and their selectors' keys, taken together.
	// Far past it, judging a write would cost more than an API server allows, and the write would pass.
	MaxPolicyTerms = 2000
)

var errTooLarge = errors.New("the member needs more than a policy can hold")

// constants numbers the distinct ones among some CEL literals. Instances in one state share nearly all of theirs.
type constants struct {
	literals []string
	places   map[string]int
}

func (c *constants) add(literal string) int {
	place, known := c.places[literal]
	if !known {
		if c.places == nil {
			c.places = map[string]int{}
		}
		place = len(c.literals)
		c.places[literal], c.literals = place, append(c.literals, "dyn("+literal+")")
	}
	return place
}

// encoder turns the rulings with one answer into the variables that policy.yaml reads.
type encoder struct {
	answer                                rules.Answer
	selectors, profiles, tables, messages constants
	// facts are by a keyword and what they are about.
	facts map[string]string
}

func encodeRulings(rulings []intercept.Rulings, covering map[v1.WorkloadRef][]int, answer rules.Answer) ([]variable, error) {
	if err := checkTerms(rulings); err != nil {
		return nil, err
	}
	e := encoder{answer: answer, facts: map[string]string{}}
	for id, r := range rulings {
		e.addInstance(id, r)
	}
	for ref, ids := range covering {
		list := ","
		for _, id := range ids {
			list += strconv.Itoa(id) + ","
		}
		e.facts["selected "+ref.String()] = list
	}

	var facts []string
	for _, key := range slices.Sorted(maps.Keys(e.facts)) {
		facts = append(facts, strconv.Quote(key)+": "+strconv.Quote(e.facts[key]))
	}
	variables := slices.Concat(
		sharded("facts", "[{%s}]", facts), sharded("selectors", "[%s]", e.selectors.literals), sharded("profiles", "[%s]", e.profiles.literals),
		sharded("tables", "[%s]", e.tables.literals), sharded("messages", "[%s]", e.messages.literals),
	)
	return variables, checkSize(variables)
}

func (e *encoder) addInstance(id int, r intercept.Rulings) {
	var profile []string
	for _, kind := range slices.SortedFunc(maps.Keys(r.Usual), func(a, b *workload.Kind) int { return strings.Compare(string(a.Alias), string(b.Alias)) }) {
		profile = append(profile, fmt.Sprintf("%q: %d", kind.Alias, e.addTable(r.Instance, r.Usual[kind])))
	}
	record := fmt.Sprintf("%d,%s,%s,%d,%d;", id, r.Instance.Name, operationOf(r.Instance),
		e.selectors.add(selectorLiteral(r.Scope.Selector)), e.profiles.add("{"+strings.Join(profile, ", ")+"}"))
	for _, namespace := range r.Scope.Keys() {
		e.facts["instances "+namespace] += record
	}

	for _, ref := range slices.SortedFunc(maps.Keys(r.Special), drift.Compare) {
		e.facts[fmt.Sprintf("special %d %s", id, ref)] = strconv.Itoa(e.addTable(r.Instance, r.Special[ref]))
	}
	for _, owner := range r.Owners {
		e.facts[fmt.Sprintf("started %d %s %s", id, owner.Group, owner.WorkloadRef)] = ""
	}
	for _, ref := range r.DeletesClaims {
		e.facts["claims "+ref.String()] = ""
	}
}

func (e *encoder) addTable(i rules.Instance, table intercept.Table) int {
	var entries []string
	for _, class := range slices.Sorted(maps.Keys(table)) {
		if ruling := table[class]; ruling.Answer == e.answer {
			entries = append(entries, fmt.Sprintf("%q: %d", class, e.messages.add(strconv.Quote(template(i, ruling.Text)))))
		}
	}
	return e.tables.add("{" + strings.Join(entries, ", ") + "}")
}

func operationOf(i rules.Instance) string {
	if !i.Moving() || i.ActiveOperation == nil {
		return ""
	}
	return i.ActiveOperation.Name
}

// template puts a text on one line, as a policy's message must be, and takes out the names that differ between instances.
func template(i rules.Instance, text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	if len(text) > maxText {
		// Half of a sequence of commands would be worse than none.
		why, _, _ := strings.Cut(text, ". ")
		text = strings.ToValidUTF8(why[:min(len(why), maxText/2)], "") + ". " + rules.Advise(i, []rules.Remedy{{}})
	}
	names := []string{"<", "<less>", i.Name, "<instance>"}
	if operation := operationOf(i); operation != "" {
		names = append([]string{operation, "<operation>"}, names...)
	}
	return strings.NewReplacer(names...).Replace(text)
}

func selectorLiteral(selector labels.Selector) string {
	requirements, _ := selector.Requirements()
	var terms []string
	for _, r := range requirements {
		wanted := !slices.Contains([]selection.Operator{selection.NotIn, selection.NotEquals, selection.DoesNotExist}, r.Operator())
		terms = append(terms, fmt.Sprintf(`{"key": dyn(%q), "values": dyn(%s), "wanted": dyn(%t)}`, r.Key(), celList(r.Values().List()...), wanted))
	}
	return "[" + strings.Join(terms, ", ") + "]"
}

// sharded spreads items over as many variables as their length needs, and adds one that joins them. format makes a list of some.
func sharded(name, format string, items []string) (variables []variable) {
	parts := []string{"[]"}
	for len(items) > 0 {
		count, length := 1, len(items[0])
		for ; count < len(items) && length+len(items[count]) < maxExpression-100; count++ {
			length += len(items[count]) + len(",\n")
		}
		part := variable{Name: fmt.Sprint(name, len(variables)), Expression: fmt.Sprintf(format, strings.Join(items[:count], ",\n"))}
		variables, parts, items = append(variables, part), append(parts, "variables."+part.Name), items[count:]
	}
	return append(variables, variable{Name: name, Expression: "dyn(" + strings.Join(parts, " + ") + ")"})
}

func checkTerms(rulings []intercept.Rulings) error {
	terms := map[string]int{}
	for _, r := range rulings {
		for _, namespace := range r.Scope.Keys() {
			// Each selector has the ignore label, which stands for its instance.
			terms[namespace] += len(r.Scope.LabelKeys())
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(terms)) {
		count := terms[namespace]
		if namespace != metav1.NamespaceAll {
			count += terms[metav1.NamespaceAll]
		}
		if count > MaxPolicyTerms {
			return fmt.Errorf("%w: the namespace %q has %d instances and selector keys in all, and the limit is %d", errTooLarge, namespace, count, MaxPolicyTerms)
		}
	}
	return nil
}

func checkSize(variables []variable) error {
	var total int
	for _, v := range variables {
		if total += len(v.Expression); len(v.Expression) > maxExpression {
			return fmt.Errorf("%w: %.80s... has %d characters, and the limit is %d", errTooLarge, v.Expression, len(v.Expression), maxExpression)
		}
	}
	if total > maxData {
		return fmt.Errorf("%w: its instances and their exceptions take %d bytes, and the limit is %d", errTooLarge, total, maxData)
	}
	return nil
}
