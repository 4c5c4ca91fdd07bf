package drift

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// Thing is a workload, a Job or a pod.
type Thing struct {
	workload.ID

	Owner, Drives workload.ID
	Labels        labels.Set
	// Runs is set if it runs, or can start pods as it stands.
	Runs bool
}

func (t Thing) isWorkload() bool { return t.Kind != "Pod" && t.Kind != "Job" }

// ThingOf returns a workload as a Thing.
func ThingOf(kind *workload.Kind, w *workload.Workload) Thing {
	return Thing{kind.ID(w.Namespace, w.Name), workload.Owner(w), w.Drives, w.Labels, w.Replicas > 0 || w.Lingers}
}

// Survey is all that was found in some namespaces of a cluster, whatever any instance covers.
type Survey struct {
	// Things are by namespace.
	Things map[string][]Thing
	// Unseen are the kinds that could not be listed, mostly for lack of a right.
	Unseen []v1.Kind
}

// Holds reports whether a scope covers a thing itself.
func (s Scope) Holds(t Thing) bool {
	return s.Kinds.Of(t.ID) != nil && s.Contains(t.Namespace, t.Labels)
}

// Root is the topmost object behind something that runs.
type Root struct {
	// Thing has no labels if it is known only as an owner. Its Runs speaks for all that is under it.
	Thing

	// Covered is set if the scope stops all that runs under it.
	Covered bool
	// Owns is a workload that the scope covers and that this object, which it does not, can start again.
	Owns v1.WorkloadRef
}

// Roots returns what is behind all that runs among the things, but for what another instance's scope covers.
func Roots(things []Thing, scope Scope, others []Scope) []Root {
	family, byID := workload.Family{}, make(map[workload.ID]Thing, len(things))
	for _, t := range things {
		byID[t.ID] = t
		if _, driven := family[t.ID]; !driven && t.Owner != (workload.ID{}) {
			family[t.ID] = t.Owner
		}
		if t.Drives != (workload.ID{}) && scope.Holds(t) {
			family[t.Drives] = t.ID
		}
	}
	heldBy := func(s Scope) func(workload.ID) bool {
		return func(id workload.ID) bool {
			t, found := byID[id]
			return found && s.Holds(t)
		}
	}

	roots := map[workload.ID]Root{}
	for _, t := range things {
		line := family.Line(t.ID)
		top, held := line[len(line)-1], slices.IndexFunc(line, heldBy(scope))
		// An owner can raise a workload that is at zero.
		if !t.Runs && (held != 0 || heldBy(scope)(top)) {
			continue
		}
		if held < 0 && slices.ContainsFunc(others, func(s Scope) bool { return slices.ContainsFunc(line, heldBy(s)) }) {
			continue
		}
		// An owner of a kind that was listed, and was not found, is gone.
		if _, found := byID[top]; !found && scope.Kinds.WithDefaults().Of(top) != nil {
			top = line[len(line)-2]
		}
		// A workload stands for itself if its covered owner has not stopped it, or if no move would see it.
		if heldBy(scope)(top) && t.isWorkload() && (!byID[top].Runs || scope.Kinds.WithDefaults().Of(t.ID) == nil) {
			roots[t.ID] = Root{Thing: t, Covered: scope.Kinds.WithDefaults().Of(t.ID) != nil}
			continue
		}
		root := roots[top]
		root.ID, root.Labels, root.Runs, root.Covered = top, byID[top].Labels, root.Runs || t.Runs, heldBy(scope)(top)
		if held >= 0 && !root.Covered {
			root.Owns = line[held].WorkloadRef
		}
		roots[top] = root
	}
	return slices.SortedFunc(maps.Values(roots), func(a, b Root) int { return Compare(a.WorkloadRef, b.WorkloadRef) })
}

// In returns the things of a scope's namespaces.
func (s Survey) In(scope Scope) (things []Thing) {
	namespaces := scope.Namespaces
	if len(namespaces) == 0 {
		namespaces = slices.Sorted(maps.Keys(s.Things))
	}
	for _, namespace := range namespaces {
		things = append(things, s.Things[namespace]...)
	}
	return things
}
