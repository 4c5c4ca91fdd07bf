package enforce

import (
	"cmp"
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

// The rulings are written as constants, so a request costs a few lookups, however many instances the member has.

const (
	// maxExpression is below the 100,000 characters that an API server allows one expression.
	maxExpression = 98_000
	// maxPolicy leaves room below the 1.5 MiB that etcd allows an object.
	maxPolicy = 1 << 20
	// maxText leaves room for the description of the write and the hint, in the 5 KiB that a message may have.
	maxText = 4000
	// MaxPolicyTerms bounds the instances of one namespace and their selectors' keys, taken together.
	// Far past it, judging a write would cost more than an API server allows, and the write would pass.
	MaxPolicyTerms = 400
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
		c.places[literal], c.literals = place, append(c.literals, literal)
	}
	return place
}

func (c *constants) String() string { return "[" + strings.Join(c.literals, ",\n") + "]" }

// shard is the data for a range of namespaces, which fits one expression.
type shard struct {
	// holds is true of a request in the range, in CEL.
	holds    string
	data     []step
	messages step
}

// holding is what the rulings say of one namespace. Instances go by their places in the rulings.
type holding struct {
	instances []int
	special   map[specially]intercept.Table
	facts     map[string]string
}

type specially struct {
	instance int
	v1.WorkloadRef
}

func byNamespace(rulings []intercept.Rulings, covering map[v1.WorkloadRef][]int) map[string]*holding {
	all := map[string]*holding{}
	in := func(namespace string) *holding {
		if all[namespace] == nil {
			all[namespace] = &holding{special: map[specially]intercept.Table{}, facts: map[string]string{}}
		}
		return all[namespace]
	}
	for id, r := range rulings {
		for _, namespace := range r.Scope.Keys() {
			in(namespace).instances = append(in(namespace).instances, id)
		}
		for ref, table := range r.Special {
			in(ref.Namespace).special[specially{id, ref}] = table
		}
		for _, owner := range r.Owners {
			in(owner.Namespace).facts[fmt.Sprintf("started %d %s %s", id, owner.Group, owner.WorkloadRef)] = ""
		}
		for _, ref := range r.DeletesClaims {
			in(ref.Namespace).facts["claims "+ref.String()] = ""
		}
	}
	for ref, ids := range covering {
		list := ","
		for _, id := range ids {
			list += strconv.Itoa(id) + ","
		}
		in(ref.Namespace).facts["selected "+ref.String()] = list
	}
	return all
}

// encodeRulings halves the namespaces until the data of each part has at most room characters.
func encodeRulings(rulings []intercept.Rulings, covering map[v1.WorkloadRef][]int, answer rules.Answer, room int) ([]shard, error) {
	if err := checkTerms(rulings); err != nil || len(rulings) == 0 {
		return nil, err
	}
	all := byNamespace(rulings, covering)
	var split func(names []string, from, to string) ([]shard, error)
	split = func(names []string, from, to string) ([]shard, error) {
		e := encoder{answer: answer, rulings: rulings, facts: map[string]string{}}
		for _, name := range append([]string{metav1.NamespaceAll}, names...) {
			e.add(name, all[name])
		}
		s := e.shard(fmt.Sprintf("%[1]s >= %[2]q && %[1]s < %[3]q", namespace, from, to))
		size := len(let(append(s.data, s.messages), ""))
		switch half := len(names) / 2; {
		case size <= room:
			return []shard{s}, nil
		case half == 0:
			return nil, fmt.Errorf("%w: the namespace %q takes %d bytes, and the limit is %d", errTooLarge, strings.Join(names, ""), size, room)
		default:
			lower, lowerErr := split(names[:half], from, names[half])
			upper, upperErr := split(names[half:], names[half], to)
			return append(lower, upper...), cmp.Or(lowerErr, upperErr)
		}
	}
	// These bounds lie outside all names.
	return split(slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name == metav1.NamespaceAll }), "", "~")
}

// encoder turns the rulings with one answer into the values that policy.yaml reads.
type encoder struct {
	answer                                rules.Answer
	rulings                               []intercept.Rulings
	selectors, profiles, tables, messages constants
	// facts are by a keyword and what they are about.
	facts map[string]string
}

func (e *encoder) add(namespace string, h *holding) {
	if h == nil {
		return
	}
	for _, id := range h.instances {
		e.facts["instances "+namespace] += e.record(id)
	}
	order := func(a, b specially) int {
		return cmp.Or(a.instance-b.instance, drift.Compare(a.WorkloadRef, b.WorkloadRef))
	}
	for _, key := range slices.SortedFunc(maps.Keys(h.special), order) {
		e.facts[fmt.Sprintf("special %d %s", key.instance, key.WorkloadRef)] = strconv.Itoa(e.addTable(e.rulings[key.instance].Instance, h.special[key]))
	}
	maps.Copy(e.facts, h.facts)
}

func (e *encoder) record(id int) string {
	r := e.rulings[id]
	var profile []string
	for _, kind := range slices.SortedFunc(maps.Keys(r.Usual), func(a, b *workload.Kind) int { return cmp.Compare(a.Alias, b.Alias) }) {
		profile = append(profile, fmt.Sprintf("%q: %d", kind.Alias, e.addTable(r.Instance, r.Usual[kind])))
	}
	return fmt.Sprintf("%d,%s,%s,%d,%d;", id, r.Instance.Name, operationOf(r.Instance),
		e.selectors.add(selectorLiteral(r.Scope.Selector)), e.profiles.add("{"+strings.Join(profile, ", ")+"}"))
}

func (e *encoder) shard(holds string) shard {
	var facts []string
	for _, key := range slices.Sorted(maps.Keys(e.facts)) {
		facts = append(facts, strconv.Quote(key)+": "+strconv.Quote(e.facts[key]))
	}
	return shard{holds: holds, messages: step{"messages", e.messages.String()}, data: []step{
		{"facts", "{" + strings.Join(facts, ",\n") + "}"}, {"selectors", e.selectors.String()}, {"profiles", e.profiles.String()}, {"tables", e.tables.String()},
	}}
}

func (e *encoder) addTable(i rules.Instance, table intercept.Table) int {
	// An empty map would have no type.
	entries := []string{`"": 0`}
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
		// With no values, any will do.
		var values string
		if list := r.Values().List(); len(list) > 0 {
			values = "," + strings.Join(list, ",") + ","
		}
		terms = append(terms, fmt.Sprintf(`{"key": %q, "values": %q, "wanted": "%t"}`, r.Key(), values, wanted))
	}
	return "[" + strings.Join(terms, ", ") + "]"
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
