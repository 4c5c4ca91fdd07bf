package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
)

// Set is the kinds that an instance covers, in the order of their aliases. Nil stands for Defaults.
type Set []*Kind

// Choose returns the kinds with some names, in any letter case. custom is asked for each that is not built in.
func Choose(names []v1.KindName, custom func(v1.KindName) *Kind) (set Set) {
	for _, name := range Aliases(names) {
		kind := BuiltIn.Aliased(name)
		if kind == nil {
			kind = custom(name)
		}
		set = append(set, kind)
	}
	if set.Equal(Defaults) {
		return nil
	}
	return set
}

// Aliases returns names as aliases are spelled, in order and each once.
func Aliases(names []v1.KindName) (aliases []v1.KindName) {
	for _, name := range names {
		aliases = append(aliases, v1.KindName(strings.ToLower(strings.TrimSpace(string(name)))))
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// Unknown stands for a name that nothing describes.
func Unknown(name v1.KindName) *Kind {
	return &Kind{Alias: name, Err: fmt.Errorf("the kind %q is neither a WorkloadKind nor one of %s", name, BuiltIn)}
}

// All returns the kinds, with nil spelled out.
func (s Set) All() Set {
	if s == nil {
		return Defaults
	}
	return s
}

// Extra returns those that are not default kinds.
func (s Set) Extra() []*Kind {
	return slices.DeleteFunc(slices.Clone(s), func(k *Kind) bool { return slices.Contains(Defaults, k) })
}

// WithDefaults returns what has to be read: the default kinds too, since the others may own workloads of those.
func (s Set) WithDefaults() Set {
	if s == nil {
		return Defaults
	}
	return slices.Concat(Defaults, s.Extra())
}

// Has reports whether a kind is one of the set.
func (s Set) Has(kind *Kind) bool { return s.Aliased(kind.Alias) != nil }

// Aliased returns the kind with an alias, or nil.
func (s Set) Aliased(alias v1.KindName) *Kind {
	return s.Find(func(k *Kind) bool { return k.Alias == alias })
}

// Named returns the kind of a workload, or nil.
func (s Set) Named(name v1.Kind) *Kind { return s.Find(func(k *Kind) bool { return k.Name == name }) }

// Of returns the kind of an object, or nil.
func (s Set) Of(id ID) *Kind {
	return s.Find(func(k *Kind) bool { return k.Name == id.Kind && k.Resource.Group == id.Group })
}

// Find returns the first kind that passes a test, or nil.
func (s Set) Find(test func(*Kind) bool) *Kind {
	if at := slices.IndexFunc(s.All(), test); at >= 0 {
		return s.All()[at]
	}
	return nil
}

// Equal reports whether two sets describe the same kinds alike.
func (s Set) Equal(other Set) bool {
	return slices.EqualFunc(s.All(), other.All(), func(a, b *Kind) bool { return a.Key() == b.Key() })
}

// Covers reports whether the set has every kind of the other.
func (s Set) Covers(other Set) bool {
	return other.Find(func(k *Kind) bool { return !s.Has(k) }) == nil
}

// With returns the set with one more kind.
func (s Set) With(kind *Kind) Set {
	if s.Has(kind) {
		return s
	}
	return slices.SortedFunc(slices.Values(append(slices.Clone(s.All()), kind)), func(a, b *Kind) int { return cmp.Compare(a.Alias, b.Alias) })
}

// Among returns the set, and those of the known kinds whose objects are not already the set's.
func (s Set) Among(known Set) Set {
	all := slices.DeleteFunc(slices.Clone(s.All()), func(k *Kind) bool { return k.Err != nil })
	for _, kind := range known {
		if !slices.ContainsFunc(all, func(k *Kind) bool { return k.GroupKind() == kind.GroupKind() }) {
			all = append(all, kind)
		}
	}
	return all
}

// Aliases returns the names for spec.kinds.
func (s Set) Aliases() (aliases []v1.KindName) {
	for _, kind := range s.All() {
		aliases = append(aliases, kind.Alias)
	}
	return aliases
}

func (s Set) String() string {
	var names []string
	for _, kind := range s.All() {
		names = append(names, string(kind.Alias))
	}
	return strings.Join(names, ", ")
}

// Check returns an error for a kind that is unusable, or for two whose objects could not be told apart.
func (s Set) Check() error {
	for _, kind := range s {
		if kind.Err != nil {
			return kind.Err
		}
		if first := s.Named(kind.Name); first != kind {
			return fmt.Errorf("%s and %s are both of the kind %s, and an instance can have only one of that name. Give one an instance of its own", first.Alias, kind.Alias, kind.Name)
		}
	}
	return nil
}
