package enforce

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

const (
	openEntry = "workloads.driftguard.io"
	// The API server prints this name when the webhook is down, and nothing else of ours.
	closedEntry   = "locked.if-hub-is-down-label-namespace.driftguard.io-override.true"
	operatorEntry = "operator.driftguard.io"
	probeEntry    = "probe.driftguard.io"
)

// The paths that members call.
const (
	WorkloadsRoute = "/members/{token}/workloads"
	ProbeRoute     = "/members/{token}/probe/{revision}"
)

// user is the writer's name, in CEL.
const user = `request.userInfo.?username.orValue("")`

type webhook = admissionregistrationv1.ValidatingWebhook

// webhooks returns a member's entries and their revision. Every field that the API
// server would default is set, so that the result can be compared with what is stored.
func (e *Enforcer) webhooks(m *member.Member, p intercept.Plan, ca []byte) ([]webhook, string) {
	entry := func(name, path string, policy admissionregistrationv1.FailurePolicyType) webhook {
		return webhook{
			Name:                    name,
			ClientConfig:            e.clientConfig(m, strings.Replace(path, "{token}", m.Token, 1), ca),
			FailurePolicy:           &policy,
			MatchPolicy:             ptr.To(admissionregistrationv1.Equivalent),
			SideEffects:             ptr.To(admissionregistrationv1.SideEffectClassNoneOnDryRun),
			TimeoutSeconds:          ptr.To[int32](1),
			AdmissionReviewVersions: []string{"v1"},
			ObjectSelector:          &metav1.LabelSelector{},
		}
	}
	var hooks []webhook
	identity := m.Health().Identity
	guard := func(name string, policy admissionregistrationv1.FailurePolicyType, s intercept.Selection, more ...admissionregistrationv1.MatchCondition) {
		namespaces := metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: s.Except}
		if !s.Namespaces.Has(metav1.NamespaceAll) {
			namespaces.Operator, namespaces.Values = metav1.LabelSelectorOpIn, sets.List(s.Namespaces.Clone().Delete(s.Except...))
		}
		if len(namespaces.Values) == 0 {
			return
		}
		hook := entry(name, WorkloadsRoute, policy)
		hook.Rules = workloadRules()
		hook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			namespaces,
			{Key: v1.LabelOverride, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
		}}
		hook.MatchConditions = append(matchConditions(identity, relabels(s)), more...)
		hooks = append(hooks, hook)
	}
	guard(openEntry, admissionregistrationv1.Ignore, p.Open)
	if p.Operator != "" {
		operator := user + " == " + strconv.Quote(p.Operator)
		guard(closedEntry, admissionregistrationv1.Fail, p.Closed, admissionregistrationv1.MatchCondition{Name: "not-the-operator", Expression: "!(" + operator + ")"})
		guard(operatorEntry, admissionregistrationv1.Ignore, p.Closed, admissionregistrationv1.MatchCondition{Name: "the-operator", Expression: operator})
	} else {
		guard(closedEntry, admissionregistrationv1.Fail, p.Closed)
	}

	// The probe fails closed, because under Ignore the cause of a failure vanishes.
	probe := entry(probeEntry, ProbeRoute, admissionregistrationv1.Fail)
	encoded, _ := json.Marshal(append(hooks, probe))
	sum := sha256.Sum256(encoded)
	revision := hex.EncodeToString(sum[:6])
	probe = entry(probeEntry, strings.Replace(ProbeRoute, "{revision}", revision, 1), admissionregistrationv1.Fail)
	probe.Rules = []admissionregistrationv1.RuleWithOperations{rule(coordinationv1.SchemeGroupVersion, []string{"leases"}, admissionregistrationv1.Create)}
	probe.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}}
	probe.ObjectSelector.MatchLabels = probeLabels
	return append(hooks, probe), revision
}

func (e *Enforcer) clientConfig(m *member.Member, path string, ca []byte) admissionregistrationv1.WebhookClientConfig {
	if m.Local {
		service := admissionregistrationv1.ServiceReference{Namespace: e.Namespace, Name: e.Service, Port: &e.ServicePort, Path: &path}
		return admissionregistrationv1.WebhookClientConfig{Service: &service, CABundle: ca}
	}
	return admissionregistrationv1.WebhookClientConfig{URL: ptr.To(strings.TrimSuffix(e.URL, "/") + path), CABundle: ca}
}

func workloadRules() (rules []admissionregistrationv1.RuleWithOperations) {
	for _, kinds := range workload.ByGroup() {
		var resources, subresources []string
		for _, kind := range kinds {
			resources = append(resources, kind.Resource.Resource)
			if kind.Subresource != "" {
				subresources = append(subresources, kind.Patched())
			}
		}
		group := kinds[0].Resource.GroupVersion()
		rules = append(rules, rule(group, resources, admissionregistrationv1.Create, admissionregistrationv1.Update, admissionregistrationv1.Delete))
		if len(subresources) > 0 {
			rules = append(rules, rule(group, subresources, admissionregistrationv1.Update))
		}
	}
	return rules
}

// count is the count of object or oldObject in CEL, whichever kind the request is for.
func count(variable string) string {
	usual := workload.Kinds[0].CountCEL
	expression := fmt.Sprintf(usual, variable)
	for _, kind := range workload.Kinds {
		if kind.CountCEL != usual {
			expression = fmt.Sprintf("request.resource.resource == %q ? (%s) : %s", kind.Resource.Resource, fmt.Sprintf(kind.CountCEL, variable), expression)
		}
	}
	return fmt.Sprintf("(%s == null ? 0 : %s)", variable, expression)
}

func rule(group schema.GroupVersion, resources []string, operations ...admissionregistrationv1.OperationType) admissionregistrationv1.RuleWithOperations {
	return admissionregistrationv1.RuleWithOperations{Operations: operations, Rule: admissionregistrationv1.Rule{
		APIGroups: []string{group.Group}, APIVersions: []string{group.Version}, Resources: resources, Scope: ptr.To(admissionregistrationv1.NamespacedScope),
	}}
}

// matchConditions keep every write that needs no judging inside the API server,
// where it works with the webhook down. Each optional field is guarded, since an
// expression that fails on an absent one admits in silence.
func matchConditions(identity, relabels string) []admissionregistrationv1.MatchCondition {
	before, after := count("oldObject"), count("object")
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
