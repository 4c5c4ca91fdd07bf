package webhook

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
)

// This runs a policy as an API server does, with its CEL options and limits. test/enforcement has the real ones.

const (
	maxCallCost      = 1_000_000
	maxMessageLength = 5 << 10
)

var programs = map[string]cel.Program{}

var celEnv = sync.OnceValue(func() *cel.Env {
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.HomogeneousAggregateLiterals(), cel.CrossTypeNumericComparisons(true), ext.Strings(ext.StringsVersion(2)))
	if err != nil {
		panic(err)
	}
	return env
})

func evaluate(expression string, input map[string]any) ref.Val {
	if programs[expression] == nil {
		// The expression stays unchecked, so that variables.NAME is looked up whole, and only when it is needed.
		ast, issues := celEnv().Parse(expression)
		if issues.Err() != nil {
			return types.WrapErr(issues.Err())
		}
		program, err := celEnv().Program(ast, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCallCost))
		if err != nil {
			return types.WrapErr(err)
		}
		programs[expression] = program
	}
	value, _, err := programs[expression].Eval(input)
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

// failure returns the message with which a policy fails a request, or nothing if it passes.
func failure(spec admissionregistrationv1.ValidatingAdmissionPolicySpec, input map[string]any) (string, error) {
	for _, v := range spec.Variables {
		input["variables."+v.Name] = sync.OnceValue(func() ref.Val { return evaluate(v.Expression, input) })
	}
	for _, step := range []struct {
		expression string
		passes     types.Bool
	}{{spec.MatchConditions[0].Expression, false}, {spec.Validations[0].Expression, true}} {
		if value := evaluate(step.expression, input); value.Type() != types.BoolType {
			return "", fmt.Errorf("%.100s gives %v", step.expression, value)
		} else if value == step.passes {
			return "", nil
		}
	}
	value := evaluate(spec.Validations[0].MessageExpression, input)
	message, ok := value.(types.String)
	if !ok || len(message) > maxMessageLength {
		return "", fmt.Errorf("the message is %v", value)
	}
	return string(message), nil
}
