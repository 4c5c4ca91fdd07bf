package readiness

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// checkCoverage names all that runs or can start pods in the namespaces, and that no move would stop or start.
func checkCoverage(s *snapshot, f *findings) {
	for _, side := range []site{s.primary, s.standby} {
		if _, ok := need(f, side.workloads); !ok {
			continue
		}
		found, _ := need(f, side.strays)
		for _, root := range found.roots {
			switch {
			case root.Labels[v1.LabelIgnore] == "true":
				f.add(v1.ResultSkipped, root.String(), "", "runs on %s, and its label %s leaves it out", side.name, v1.LabelIgnore)
			case root.Owns != v1.WorkloadRef{}:
				f.warn(root.String(), howToCover(s, root), "on %s is not covered, and can start %s again after a move has stopped it", side.name, root.Owns)
			default:
				f.warn(root.String(), howToCover(s, root), "runs or can start pods on %s, and is not covered", side.name)
			}
		}
		if len(found.unseen) > 0 {
			f.add(v1.ResultSkipped, "", "run kubectl driftguard join again with --readiness, and with --kinds for a WorkloadKind",
				"these kinds cannot be listed on %s, so they are found only by their pods: %s", side.name, rules.List(found.unseen))
		}
	}
}

func howToCover(s *snapshot, root drift.Root) string {
	switch kind := s.kinds.Of(root.ID); {
	case kind != nil && s.scope.Kinds.Has(kind):
		return "give it labels that spec.labelSelector selects"
	case kind != nil && s.scope.Kinds.Named(kind.Name) != nil:
		return fmt.Sprintf("list %s in place of %s, whose objects are also called %s, or in an instance of its own", kind.Alias, s.scope.Kinds.Named(kind.Name).Alias, kind.Name)
	case kind != nil:
		return fmt.Sprintf("kinds: [%s]", s.scope.Kinds.With(kind))
	case slices.Contains([]v1.Kind{"Pod", "Job", "ReplicaSet"}, root.Kind):
		return fmt.Sprintf("let it end, put it under a covered kind, or label it %s=true", v1.LabelIgnore)
	default:
		return fmt.Sprintf("create a WorkloadKind with {group: %q, kind: %q}, and add its name to spec.kinds", root.Group, root.Kind)
	}
}

// strays are what an instance does not cover in one cluster.
type strays struct {
	roots  []drift.Root
	unseen []v1.Kind
}

// strays adds to the workloads that the site has listed a survey of all else.
func (g *Gatherer) strays(ctx context.Context, r reader, s *snapshot, side site, instance rules.Instance, routine bool) read[strays] {
	survey := func(namespaces ...string) read[drift.Survey] {
		// Discovery has been read already, which saves asking for kinds that are not there.
		kinds := slices.DeleteFunc(s.kinds.Extra(), func(k *workload.Kind) bool {
			return side.apis.err == nil && !side.apis.value.Has(k.Resource.GroupVersion().String())
		})
		return fetch(r, "pods", func() (drift.Survey, error) { return member.Survey(ctx, r, kinds, namespaces) })
	}
	var found read[drift.Survey]
	if routine {
		found = g.surveys.get(side.name, g.Share, func() read[drift.Survey] { return survey(metav1.NamespaceAll) })
		if found.err != nil {
			g.surveys.values.Delete(side.name)
		}
	} else {
		found = survey(s.scope.Keys()...)
	}

	return derive(found, func(survey drift.Survey) strays {
		listed := s.scope.Kinds.WithDefaults()
		things := slices.DeleteFunc(survey.In(s.scope), func(t drift.Thing) bool { return listed.Of(t.ID) != nil })
		for n := range side.listed {
			things = append(things, drift.ThingOf(listed.Named(side.listed[n].Kind), &side.listed[n]))
		}
		neighbours := g.Neighbours(types.NamespacedName{Namespace: instance.Namespace, Name: instance.Name}, s.scope, side.name)
		return strays{slices.DeleteFunc(drift.Roots(things, s.scope, neighbours), func(root drift.Root) bool { return root.Covered }), survey.Unseen}
	})
}
