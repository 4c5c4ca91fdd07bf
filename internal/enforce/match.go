package enforce

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/workload"
)

// onScale is true of a request for /scale, in CEL.
const onScale = `request.?subResource.orValue("") == "scale"`

// writes are those to one or more kinds, as an entry selects them.
type writes struct {
	rules []admissionregistrationv1.RuleWithOperations
	// only narrows rules that match more than the kind.
	only []admissionregistrationv1.MatchCondition
	// count is the count of object or oldObject in CEL.
	count func(variable string) string
}

// defaultWrites needs one expression only: the API server fills in an absent count, so these read like their Scales.
func defaultWrites() writes {
	var resources, scales []string
	for _, kind := range workload.Defaults {
		resources, scales = append(resources, kind.Resource.Resource), append(scales, kind.Resource.Resource+"/scale")
	}
	return writes{rules: workloadRules(workload.Deployment.Resource.GroupVersion(), resources, scales), count: workload.ScaleCEL}
}

// writesOf matches a WorkloadKind by its kind and not by its resource, so that it is guarded from the moment that a member serves it.
func writesOf(kind *workload.Kind) writes {
	resource, w := cmp.Or(kind.Resource.Resource, "*"), writes{count: kind.Stop.CountCEL}
	var scales []string
	if kind.Stop.Counts() {
		scales = []string{resource + "/scale"}
		w.count = func(variable string) string {
			return fmt.Sprintf("(%s ? %s : %s)", onScale, workload.ScaleCEL(variable), kind.Stop.CountCEL(variable))
		}
	}
	if kind.Spec != nil {
		w.only = []admissionregistrationv1.MatchCondition{{Name: "of-the-kind", Expression: fmt.Sprintf("%s || request.kind.kind == %q", onScale, kind.Name)}}
	}
	w.rules = workloadRules(kind.Resource.GroupVersion(), []string{resource}, scales)
	return w
}

func workloadRules(group schema.GroupVersion, resources, scales []string) []admissionregistrationv1.RuleWithOperations {
	rules := []admissionregistrationv1.RuleWithOperations{rule(group, resources, admissionregistrationv1.Create, admissionregistrationv1.Update, admissionregistrationv1.Delete)}
	if len(scales) > 0 {
		rules = append(rules, rule(group, scales, admissionregistrationv1.Update))
	}
	return rules
}

func rule(group schema.GroupVersion, resources []string, operations ...admissionregistrationv1.OperationType) admissionregistrationv1.RuleWithOperations {
	return admissionregistrationv1.RuleWithOperations{Operations: operations, Rule: admissionregistrationv1.Rule{
		APIGroups: []string{group.Group}, APIVersions: []string{group.Version}, Resources: resources, Scope: ptr.To(admissionregistrationv1.NamespacedScope),
	}}
}

// matchConditions keep every write that needs no judging inside the API server,
// where it works with the webhook down. Each optional field is guarded, since an
// expression that fails on an absent one admits in silence.
func matchConditions(identity string, count func(variable string) string, relabels string) []admissionregistrationv1.MatchCondition {
	before, after := "(oldObject == null ? 0 : "+count("oldObject")+")", "(object == null ? 0 : "+count("object")+")"
	const (
		system = "system:serviceaccount:kube-system:"
		// All controllers have this identity without --use-service-account-credentials.
		shared = "system:kube-controller-manager"
	)
	return []admissionregistrationv1.MatchCondition{{
		Name:       "changes-count-or-scope",
		Expression: fmt.Sprintf(`object == null || %s != %s || (oldObject != null && (%s))`, before, after, relabels),
	}, {
		Name:       "not-driftguard",
		Expression: fmt.Sprintf(`!(%s == %s && request.?options.?fieldManager.orValue("") == %q)`, user, strconv.Quote(identity), v1.FieldManager),
	}, {
		Name:       "not-autoscaling",
		Expression: fmt.Sprintf(`!(%s in %s && %s > 0 && %s > 0)`, user, celList(system+"horizontal-pod-autoscaler", shared), before, after),
	}, {
		Name:       "not-cleanup",
		Expression: fmt.Sprintf(`!(object == null && %s in %s)`, user, celList(system+"generic-garbage-collector", system+"namespace-controller", shared)),
	}}
}

// maxList bounds each list in an expression. An API server rejects the whole configuration for one past 100,000 characters.
const maxList = 40_000

// relabels is true of an update that may move a workload into or out of a scope. Where a
// scope's keys do not fit, any change of labels counts, in as few namespaces as can be named.
func relabels(s intercept.Selection) string {
	const anyLabel = `object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})`
	keys, coarse := s.LabelKeys(maxList)
	expression := celList(keys...) + `.exists(k, object.metadata.?labels[?k] != oldObject.metadata.?labels[?k])`
	switch namespaces := celList(coarse...); {
	case len(coarse) == 0:
		return expression
	case len(namespaces) > maxList || slices.Contains(coarse, metav1.NamespaceAll):
		return anyLabel
	default:
		return fmt.Sprintf(`%s || (request.?namespace.orValue("") in %s && %s)`, expression, namespaces, anyLabel)
	}
}

// celList quotes in Go's way, whose escapes CEL shares.
func celList(values ...string) string {
	quoted := make([]string, len(values))
	for n, value := range values {
		quoted[n] = strconv.Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
