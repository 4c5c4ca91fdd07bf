package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	v1 "driftguard.io/driftguard/api/v1"
)

const maxStopValue = 1024

// Compile returns the kind that a WorkloadKind describes. Its Err says what is wrong with the description.
func Compile(name v1.KindName, spec v1.WorkloadKindSpec) *Kind {
	stop, stopErr := compileStop(spec)
	stopped, stoppedErr := compileTest("stopped", spec.Stopped)
	ready, readyErr := compileTest("ready", spec.Ready)
	if err := cmp.Or(checkNames(name, spec), stopErr, stoppedErr, readyErr); err != nil {
		return &Kind{Alias: name, Err: fmt.Errorf("WorkloadKind %s cannot be used: %w", name, err)}
	}
	return &Kind{
		Alias: name, Name: spec.Kind, Resource: schema.GroupVersionResource{Group: spec.Group, Version: spec.Version},
		Stop: stop, Trigger: spec.Trigger, MakesJobs: true, Spec: &spec, revision: encode(spec),
		View: func(object runtime.Object, w *Workload) {
			var err error
			if w.Replicas == 0 {
				w.Stopped, err = stopped.holds(object)
				w.Lingers = !w.Stopped && err == nil
			} else {
				w.Serving, err = ready.holds(object)
				w.Ready = oneIf(w.Serving) * w.Replicas
			}
			if err != nil {
				w.Failure = err.Error()
			}
		},
	}
}

func checkNames(name v1.KindName, spec v1.WorkloadKindSpec) error {
	if BuiltIn.Aliased(name) != nil {
		return errors.New("a built-in kind has that name, and needs no WorkloadKind")
	}
	if kind := Defaults.Of(ID{spec.Group, v1.WorkloadRef{Kind: spec.Kind}}); kind != nil {
		return fmt.Errorf("%s is the built-in kind %s", spec.Kind, kind.Alias)
	}
	return nil
}

func compileStop(spec v1.WorkloadKindSpec) (Stop, error) {
	stop := Stop{Field: spec.Field}
	var value any
	if spec.StopValue != nil {
		if err := json.Unmarshal(spec.StopValue.Raw, &value); err != nil {
			return Stop{}, fmt.Errorf("spec.stopValue: %w", err)
		}
	}
	switch v := value.(type) {
	case nil:
	case bool, string, int64:
		stop.Value = encode(v)
	case float64:
		if math.Abs(v) >= math.MaxInt64 {
			return Stop{}, errors.New("spec.stopValue is too large a number")
		}
		stop.Value = encode(v)
	default:
		return Stop{}, errors.New("spec.stopValue must be a string, a number or a boolean")
	}
	if stop.Value == "0" {
		stop.Value = ""
	}
	if len(stop.Value) > maxStopValue {
		return Stop{}, fmt.Errorf("spec.stopValue has %d bytes, and the limit is %d", len(stop.Value), maxStopValue)
	}
	_, isText := value.(string)
	return stop, checkField(spec.Field, isText)
}

func checkField(field []string, isText bool) error {
	switch {
	case len(field) == 0:
		return errors.New("spec.field is empty")
	case strings.Contains(field[0], "."):
		return errors.New("spec.field has one key to an item, as in [spec, replicas]")
	case slices.Contains([]string{"status", "kind", "apiVersion"}, field[0]):
		return fmt.Errorf("spec.field is in %s, which no user's write can stop an object by", field[0])
	case slices.Equal(field, []string{"spec"}):
		return errors.New("spec.field is the whole spec. Name one field in it, as in [spec, replicas]")
	case field[0] != "metadata":
		return nil
	case field[len(field)-1] == v1.LabelIgnore:
		return fmt.Errorf("spec.field is %s, which takes an object out of the scope and stops nothing", v1.LabelIgnore)
	case len(field) != 3 || field[1] != "annotations" && field[1] != "labels":
		return errors.New("in metadata, spec.field can only be one annotation or label, as in [metadata, annotations, KEY]")
	case !isText:
		return errors.New(`an annotation or a label holds a string, so spec.stopValue must be one. Put "true", "on" or a number in quotes`)
	}
	return nil
}

// SameStop reports whether two descriptions stop the same objects in the same way.
func SameStop(a, b v1.WorkloadKindSpec) bool {
	first, _ := compileStop(a)
	second, _ := compileStop(b)
	return a.Group == b.Group && a.Kind == b.Kind && a.Trigger == b.Trigger && slices.Equal(a.Field, b.Field) && first.Value == second.Value
}
