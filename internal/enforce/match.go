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

// These are in CEL.
const (
	user      = `request.userInfo.?username.orValue("")`
	namespace = `request.?namespace.orValue("")`
	onScale   = `request.?subResource.orValue("") == "scale"`
	anyLabel  = `object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})`
)

const (
	system = "system:serviceaccount:kube-system:"
	// sharedIdentity is that of all controllers without --use-service-account-credentials.
	sharedIdentity = "system:kube-controller-manager"
)

// DefaultAutoscalers are the identities of the HPA controller.
var DefaultAutoscalers = []string{system + "horizontal-pod-autoscaler", sharedIdentity}

// Exempt are the users of whom some writes are never judged.
type Exempt struct {
	// Identity is the manager's in the member.
	Identity    string
	Autoscalers []string
}

func isUser(name string) string { return user + " == " + strconv.Quote(name) }

// writes are those to one or more kinds, as an entry selects them.
type writes struct {
	rules []admissionregistrationv1.RuleWithOperations
	// only narrows rules that match more than the kind.
	only []condition
	// count is the count of object or oldObject in CEL.
	count func(variable string) string
}

func (w writes) before() string { return "(oldObject == null ? 0 : " + w.count("oldObject") + ")" }
func (w writes) after() string  { return "(object == null ? 0 : " + w.count("object") + ")" }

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
		w.only = []condition{{Name: "of-the-kind", Expression: fmt.Sprintf("%s || request.kind.kind == %q", onScale, kind.Name)}}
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

// conditions keep every write that needs no judging inside the API server,
// where it works with the webhook down. Each optional field is guarded, since an
// expression that fails on an absent one admits in silence.
func (x Exempt) conditions(w writes, relabels string) []condition {
	return append([]condition{{
		Name:       "changes-count-or-scope",
		Expression: fmt.Sprintf(`object == null || %s != %s || (oldObject != null && (%s))`, w.before(), w.after(), relabels),
	}, {
		Name:       "not-autoscaling",
		Expression: fmt.Sprintf(`!(%s in %s && %s != 0 && %s != 0)`, user, celList(x.Autoscalers...), w.before(), w.after()),
	}}, x.byIdentity()...)
}

// crossings are the conditions for a steady primary. They are few, as the first write after each update waits for them to compile.
func (x Exempt) crossings(w writes, relabels string) []condition {
	return append([]condition{{
		Name:       "crosses-zero-or-scope",
		Expression: fmt.Sprintf(`object == null || (%s == 0) != (%s == 0) || (oldObject != null && (%s))`, w.before(), w.after(), relabels),
	}}, x.byIdentity()...)
}

func (x Exempt) byIdentity() []condition {
	return []condition{{
		Name:       "not-driftguard",
		Expression: fmt.Sprintf(`!(%s && request.?options.?fieldManager.orValue("") == %q)`, isUser(x.Identity), v1.FieldManager),
	}, {
		Name:       "not-cleanup",
		Expression: fmt.Sprintf(`!(object == null && %s in %s)`, user, celList(system+"generic-garbage-collector", system+"namespace-controller", sharedIdentity)),
	}}
}

// maxList bounds each list in an expression. An API server rejects the whole configuration for one past 100,000 characters.
const maxList = 40_000

// relabels is true of an update that may move a workload into or out of a scope. Where a
// scope's keys do not fit, any change of labels counts, in as few namespaces as can be named.
func relabels(s intercept.Selection) string {
	keys, coarse := s.LabelKeys(maxList)
	expression := celList(keys...) + `.exists(k, object.metadata.?labels[?k] != oldObject.metadata.?labels[?k])`
	switch namespaces := celList(coarse...); {
	case len(coarse) == 0:
		return expression
	case len(namespaces) > maxList || slices.Contains(coarse, metav1.NamespaceAll):
		return anyLabel
	default:
		return fmt.Sprintf(`%s || (%s in %s && %s)`, expression, namespace, namespaces, anyLabel)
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
