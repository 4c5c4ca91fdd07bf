package enforce

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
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
	guard := func(name string, policy admissionregistrationv1.FailurePolicyType, what writes, s intercept.Selection, more ...admissionregistrationv1.MatchCondition) {
		namespaces := metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: s.Except}
		if !s.Namespaces.Has(metav1.NamespaceAll) {
			namespaces.Operator, namespaces.Values = metav1.LabelSelectorOpIn, sets.List(s.Namespaces.Clone().Delete(s.Except...))
		}
		if len(namespaces.Values) == 0 {
			return
		}
		hook := entry(name, WorkloadsRoute, policy)
		hook.Rules = what.rules
		hook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			namespaces,
			{Key: v1.LabelOverride, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
		}}
		hook.MatchConditions = slices.Concat(what.only, matchConditions(identity, what.count, relabels(s)), more)
		hooks = append(hooks, hook)
	}
	usual := defaultWrites()
	guard(openEntry, admissionregistrationv1.Ignore, usual, p.Open)
	if p.Operator != "" {
		operator := user + " == " + strconv.Quote(p.Operator)
		guard(closedEntry, admissionregistrationv1.Fail, usual, p.Closed, admissionregistrationv1.MatchCondition{Name: "not-the-operator", Expression: "!(" + operator + ")"})
		guard(operatorEntry, admissionregistrationv1.Ignore, usual, p.Closed, admissionregistrationv1.MatchCondition{Name: "the-operator", Expression: operator})
	} else {
		guard(closedEntry, admissionregistrationv1.Fail, usual, p.Closed)
	}
	for _, extra := range p.Extras {
		prefix, what := string(extra.Kind.Alias)+".", writesOf(extra.Kind)
		guard(prefix+openEntry, admissionregistrationv1.Ignore, what, extra.Open)
		guard(prefix+closedEntry, admissionregistrationv1.Fail, what, extra.Closed)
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
