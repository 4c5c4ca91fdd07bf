package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "driftguard.io/driftguard/api/v1"
)

// absent is the value of a field that is not there. In a merge patch it removes the field.
const absent = "null"

// Stop is a field, and the value at which an object is stopped.
type Stop struct {
	Field []string
	// Value is in JSON, and empty for a count.
	Value string
	// Replaces is a sibling of the field that must go when the field is written.
	Replaces string
	// CEL is set where the field alone does not tell. It is the count, with %[1]s for the object.
	CEL string
}

// Counts reports whether the field is a replica count.
func (s Stop) Counts() bool { return s.Value == "" }

// String is the stopped field, for a message.
func (s Stop) String() string {
	path := s.Field[0]
	for _, key := range s.Field[1:] {
		if strings.ContainsFunc(key, func(r rune) bool { return r < 'A' || r > 'z' }) {
			path += "[" + strconv.Quote(key) + "]"
		} else {
			path += "." + key
		}
	}
	return path + ": " + cmp.Or(s.Value, "0")
}

// read takes all that is not the stop value for running. An absent count is the operator's to choose, and is kept absent.
func (s Stop) read(object map[string]any) (replicas int32, value string) {
	field, _, _ := unstructured.NestedFieldNoCopy(object, s.Field...)
	value = encode(field)
	count, err := strconv.ParseUint(value, 10, 64)
	switch {
	case s.Counts() && err == nil:
		return int32(min(count, math.MaxInt32)), ""
	case value == s.Value:
		return 0, value
	default:
		return 1, value
	}
}

// encode is for values that came from JSON.
func encode[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// Patch returns the merge patch that puts an object into a state.
func (s Stop) Patch(w v1.Workload) []byte {
	value := w.Value
	switch {
	case w.Replicas == 0:
		value = cmp.Or(s.Value, "0")
	case value == "" && s.Counts():
		value = fmt.Sprint(w.Replicas)
	case value == "":
		value = absent
	}
	if s.Replaces != "" {
		value += "," + encode(s.Replaces) + ":" + absent
	}
	for _, key := range slices.Backward(s.Field) {
		value = "{" + encode(key) + ":" + value + "}"
	}
	return []byte(value)
}

// ScaleCEL is the count of a Scale, which leaves a zero out.
func ScaleCEL(variable string) string { return variable + ".?spec.?replicas.orValue(0)" }

// CountCEL is the count of an object in a match condition. It does not fail on an absent field.
func (s Stop) CountCEL(variable string) string {
	if s.CEL != "" {
		return fmt.Sprintf(s.CEL, variable)
	}
	field := variable
	for _, key := range s.Field {
		// Go's escapes are CEL's too.
		field += "[?" + strconv.Quote(key) + "]"
	}
	if s.Counts() {
		return field + ".orValue(1)"
	}
	return fmt.Sprintf("(%s.orValue(dyn(null)) == %s ? 0 : 1)", field, s.Value)
}
