package testudo

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// besideOthers judges what an operation does to other instances. Testudo acts on whole namespaces, whatever the selector.
func (s *Source) besideOthers(now situation, op *Operation, together []string) rules.Decision {
	if op.isDrill() {
		if d := s.drillOverOthers(now, op); d.Answer != rules.Admit {
			return d
		}
	}
	if !op.moves(now.own) || op.Spec.OperationType == v1.OperationReprotect {
		return rules.Decision{}
	}
	others := sets.New[string]()
	for _, namespace := range now.own.Spec.Namespaces {
		for _, other := range s.Fleet.In(now.PrimaryCluster, namespace) {
			others.Insert(other.Instance.Name)
		}
	}
	if others.Delete(together...).Len() == 0 {
		return rules.Decision{}
	}
	return warn(v1.ReasonScopeConflict, "Testudo scales whole namespaces, so this also stops and starts the workloads of %s, whose roles it leaves as they are", rules.List(sets.List(others)))
}

// drillOverOthers keeps a drill and its cleanup out of a namespace in which another instance may be serving, and from taking one of theirs for a copy.
func (s *Source) drillOverOthers(now situation, op *Operation) rules.Decision {
	target, mapping := op.drillTarget(now.SecondaryCluster), op.Spec.DrillConfig.NamespaceMapping
	for _, namespace := range op.drillNamespaces(now.own.Spec.Namespaces) {
		isCopy := len(mapping) > 0 && !slices.Contains(now.own.Spec.Namespaces, namespace)
		for _, other := range s.Fleet.In(target, namespace) {
			switch {
			case other.Instance.Name == now.Name:
			case isCopy && len(other.Scope.Namespaces) > 0:
				return now.refuse(reasonOverwrites, "it would take %s on %s for a copy, which is overwritten and then deleted, but %s protects it", namespace, target, other.Instance)
			case !isCopy && (other.Instance.PrimaryCluster == target || other.Instance.LockedBy == v1.ReasonRoleReversed):
				return now.refuse(reasonOverwrites, "it would stop or overwrite all of %s on %s, where %s may be serving", namespace, target, other.Instance)
			}
		}
	}
	return rules.Decision{}
}
