package webhook

import (
	"errors"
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
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.HomogeneousAggregateLiterals(), cel.CrossTypeNumericComparisons(true), ext.Strings(ext.StringsVersion(2)),
		cel.Variable("request", cel.DynType), cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType))
	if err != nil {
		panic(err)
	}
	return env
})

func evaluate(expression string, input map[string]any) ref.Val {
	if programs[expression] == nil {
		ast, issues := celEnv().Compile(expression)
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
	if len(spec.Variables) > 0 {
		return "", errors.New("variables can crash an API server")
	}
	if matches := evaluate(spec.MatchConditions[0].Expression, input); matches == types.False {
		return "", nil
	} else if matches != types.True {
		return "", fmt.Errorf("the match condition gives %v", matches)
	}
	for _, v := range spec.Validations {
		passes := evaluate(v.Expression, input)
		if passes == types.True {
			continue
		}
		worded := evaluate(v.MessageExpression, input)
		if message, ok := worded.(types.String); passes == types.False && ok && len(message) <= maxMessageLength {
			return string(message), nil
		}
		return "", fmt.Errorf("a validation gives %v, with the message %v", passes, worded)
	}
	return "", nil
}
