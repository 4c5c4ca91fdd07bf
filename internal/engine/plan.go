package engine

import (
	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// request is an operation that has yet to be planned. to is the primary once it has succeeded.
type request struct {
	v1.DisasterOperationSpec

	instance rules.Instance
	from, to v1.ClusterName
}

func (r request) moves() bool { return r.OperationType.IsMove() }

// PlannedStep is a step that an operation will run.
type PlannedStep struct {
	Name v1.StepName
	// Does says in a few words what it will do.
	Does string
}

// Plan returns an operation's steps, in order.
func Plan(instance rules.Instance, spec v1.DisasterOperationSpec) []PlannedStep {
	to := instance.Target(spec)
	r := request{DisasterOperationSpec: spec, instance: instance, from: instance.Other(to), to: to}
	var plan []PlannedStep
	for _, s := range steps {
		if s.planned != nil && s.planned(r) {
			plan = append(plan, PlannedStep{s.name, s.does(r)})
		}
	}
	return plan
}
