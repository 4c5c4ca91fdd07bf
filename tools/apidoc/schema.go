package main

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// schema is the part of OpenAPI that the reference shows.
type schema struct {
	Type, Format, Description, Pattern string

	Properties                  map[string]schema
	Items, AdditionalProperties *schema
	Required, Enum              []string
	Default                     json.RawMessage

	Minimum, Maximum, MinLength, MaxLength, MinItems, MaxItems *int64

	Rules []struct{ Rule, Message string } `json:"x-kubernetes-validations"`
}

// wellKnown names a type of Kubernetes' own, whose fields need no repeating.
func (s schema) wellKnown() string {
	for field, name := range map[string]string{"lastTransitionTime": "Condition", "matchExpressions": "LabelSelector"} {
		if _, ok := s.Properties[field]; ok {
			return name
		}
	}
	return ""
}

func (s schema) typeName() string {
	switch {
	case s.Items != nil:
		return "list of " + s.Items.typeName()
	case s.AdditionalProperties != nil:
		return "map of " + s.AdditionalProperties.typeName()
	default:
		return cmp.Or(s.wellKnown(), s.Format, s.Type, "any")
	}
}

func (s schema) constraints(required bool) (all []string) {
	if required {
		all = append(all, "required")
	}
	if s.Default != nil {
		all = append(all, "default "+code(string(s.Default)))
	}
	if s.Enum != nil {
		all = append(all, "one of "+code(s.Enum...))
	}
	all = append(all, bounds(s.Minimum, s.Maximum, "")...)
	all = append(all, bounds(s.MinLength, s.MaxLength, "length ")...)
	all = append(all, bounds(s.MinItems, s.MaxItems, "items ")...)
	if s.Pattern != "" {
		all = append(all, "matches "+code(s.Pattern))
	}
	for _, r := range s.Rules {
		all = append(all, cmp.Or(r.Message, code(r.Rule)))
	}
	if s.Items != nil {
		for _, c := range s.Items.constraints(false) {
			all = append(all, "each: "+c)
		}
	}
	return all
}

func bounds(low, high *int64, what string) []string {
	switch {
	case low != nil && high != nil:
		return []string{fmt.Sprintf("%s%d to %d", what, *low, *high)}
	case low != nil:
		return []string{fmt.Sprintf("%sat least %d", what, *low)}
	case high != nil:
		return []string{fmt.Sprintf("%sat most %d", what, *high)}
	default:
		return nil
	}
}
