package workload

import (
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// maxCost is what an API server allows one rule of a CRD. It is checked by estimate, and again in each run.
	maxCost = 1_000_000
	// assumedSize is the length that the estimate takes each list, map and string of an object to have.
	assumedSize = 256
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
})

// test is a WorkloadKind's question about an object. One with no expression always holds.
type test struct {
	name    string
	program cel.Program
}

func compileTest(name, expression string) (test, error) {
	env, err := environment()
	if err != nil || strings.TrimSpace(expression) == "" {
		return test{}, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return test{}, fmt.Errorf("spec.%s does not compile, at %d:%d: %.300s", name, first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if result := ast.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return test{}, fmt.Errorf("spec.%s gives a %s, but must give true or false", name, result)
	}
	cost, err := env.EstimateCost(ast, assumedSizes{})
	if err != nil {
		return test{}, err
	}
	if cost.Max > maxCost {
		return test{}, fmt.Errorf("spec.%s may cost %d, and the cost limit is %d. Nest fewer loops", name, cost.Max, maxCost)
	}
	program, err := env.Program(ast, cel.CostLimit(maxCost))
	return test{name, program}, err
}

// holds is false with an error, as for a status that is not there yet.
func (t test) holds(object runtime.Object) (bool, error) {
	if t.program == nil {
		return true, nil
	}
	value, _, err := t.program.Eval(map[string]any{"self": object.(*unstructured.Unstructured).Object})
	if err != nil {
		return false, fmt.Errorf("its %s expression fails: %.200w", t.name, err)
	}
	result, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("its %s expression gives a %s, and not true or false", t.name, value.Type().TypeName())
	}
	return result, nil
}

type assumedSizes struct{}

func (assumedSizes) EstimateSize(checker.AstNode) *checker.SizeEstimate {
	return &checker.SizeEstimate{Max: assumedSize}
}

func (assumedSizes) EstimateCallCost(string, string, *checker.AstNode, []checker.AstNode) *checker.CallEstimate {
	return nil
}
