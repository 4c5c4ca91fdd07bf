package enforce

import (
	"context"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
)

// The paths that members call.
const (
	WorkloadsRoute = "/members/{token}/workloads"
	// ClosedRoute is for the entries that fail closed. An API server prints the URL of a call that fails, and of no other.
	ClosedRoute = WorkloadsRoute + "/" + Hint
	ProbeRoute  = "/members/{token}/probe/{revision}"
)

// Hint is the way past an entry that fails closed, in the characters that a Service's path may have.
const Hint = "if-hub-is-down-label-namespace.driftguard.io-override.true"

type (
	configuration = admissionregistrationv1.ValidatingWebhookConfiguration
	webhook       = admissionregistrationv1.ValidatingWebhook
	condition     = admissionregistrationv1.MatchCondition
)

var notOverridden = metav1.LabelSelectorRequirement{Key: v1.LabelOverride, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}}

// entry is one row of a configuration: some of the writes in the namespaces of one level.
type entry struct {
	name   string
	level  intercept.Level
	closed bool
	// only is empty for all the writes that need judging.
	only string
}

// entries takes each write to at most one of them.
func entries(what writes, operator string) []entry {
	wakes, byOperator := what.before()+" == 0 && "+what.after()+" != 0", "false"
	all := []entry{
		{name: "primary-workloads", level: intercept.Routine},
		{name: "workloads", level: intercept.Open},
		{name: "locked", level: intercept.Closed, closed: true},
	}
	if operator != "" {
		byOperator = isUser(operator)
		all[2].only = "!(" + byOperator + ")"
		all = append(all, entry{name: "operator", level: intercept.Closed, only: byOperator})
	}
	wakes += " && !(" + byOperator + ")"
	return append(all,
		entry{name: "secondary-workloads", level: intercept.Asleep, only: "!(" + wakes + ")"},
		entry{name: "waking", level: intercept.Asleep, closed: true, only: wakes},
	)
}

// webhooks returns a member's entries and their revision. Every field that the API
// server would default is set, so that the result can be compared with what is stored.
func (e *Enforcer) webhooks(m *member.Member, p intercept.Plan, ca []byte) ([]webhook, string) {
	calling := func(name, path string, policy admissionregistrationv1.FailurePolicyType) webhook {
		return webhook{
			Name:                    name + ".driftguard.io",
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
	guard := func(prefix string, what writes, levels intercept.Levels) {
		for _, row := range entries(what, p.Operator) {
			namespaces := namespacesOf(levels[row.level])
			if len(namespaces.Values) == 0 {
				continue
			}
			hook := calling(prefix+row.name, WorkloadsRoute, admissionregistrationv1.Ignore)
			if row.closed {
				hook = calling(prefix+row.name, ClosedRoute, admissionregistrationv1.Fail)
			}
			hook.Rules = what.rules
			hook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{namespaces, notOverridden}}
			conditions := e.exempt(m).conditions
			if row.level == intercept.Routine {
				conditions = e.exempt(m).crossings
			}
			hook.MatchConditions = slices.Concat(what.only, conditions(what, relabels(levels[row.level])))
			if row.only != "" {
				hook.MatchConditions = append(hook.MatchConditions, condition{Name: "for-this-entry", Expression: row.only})
			}
			hooks = append(hooks, hook)
		}
	}
	guard("", defaultWrites(), p.Levels)
	for _, extra := range p.Extras {
		guard(string(extra.Kind.Alias)+".", writesOf(extra.Kind), extra.Levels)
	}

	// The probe fails closed, because under Ignore the cause of a failure vanishes.
	revision := revisionOf(append(hooks, calling("probe", ProbeRoute, admissionregistrationv1.Fail)))
	probe := calling("probe", strings.Replace(ProbeRoute, "{revision}", revision, 1), admissionregistrationv1.Fail)
	probe.Rules = []admissionregistrationv1.RuleWithOperations{probeRule}
	probe.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}}
	probe.ObjectSelector.MatchLabels = map[string]string{labelProbe: probeFor[v1.EnforcementWebhook]}
	return append(hooks, probe), revision
}

func namespacesOf(s intercept.Selection) metav1.LabelSelectorRequirement {
	if s.Namespaces.Has(metav1.NamespaceAll) {
		return metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: s.Except}
	}
	return metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: sets.List(s.Namespaces.Clone().Delete(s.Except...))}
}

func (e *Enforcer) clientConfig(m *member.Member, path string, ca []byte) admissionregistrationv1.WebhookClientConfig {
	if m.Local {
		service := admissionregistrationv1.ServiceReference{Namespace: e.Namespace, Name: e.Service, Port: &e.ServicePort, Path: &path}
		return admissionregistrationv1.WebhookClientConfig{Service: &service, CABundle: ca}
	}
	return admissionregistrationv1.WebhookClientConfig{URL: ptr.To(strings.TrimSuffix(e.URL, "/") + path), CABundle: ca}
}

// NoURL is the message of a remote member that is to call a manager which has no address for it.
const NoURL = "the manager has no --member-webhook-url, so the member cannot call it. Set that, or set the member's enforcement to Policy"

// installWebhooks writes the whole list in one update, so that no write slips between two entries.
func (e *Enforcer) installWebhooks(ctx context.Context, r *rollout, in intercept.Member) (revision string, _ error) {
	m := r.member
	if !m.Local && e.URL == "" {
		return "", member.Faultf(v1.ReasonNoRoute, NoURL)
	}
	ca, err := e.ca.load(e.CAFile, time.Now())
	if err != nil {
		return "", member.Faultf(v1.ReasonBadCertificate, "%v", err)
	}
	hooks, revision := e.webhooks(m, intercept.For(in), ca)
	wanted := &configuration{TypeMeta: typeOf("ValidatingWebhookConfiguration"), ObjectMeta: ownedBy(m, member.ConfigurationName), Webhooks: hooks}
	stored, err := keep(ctx, e, m, m.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations(), wanted, func(stored *configuration) bool {
		if sameButForAdditions(stored.Webhooks, hooks) && r.tolerates(excludedBy(stored.Webhooks, hooks, m.Namespaces)) {
			return false
		}
		stored.Webhooks = hooks
		return true
	})
	if err != nil {
		return "", err
	}
	r.excluded = excludedBy(stored.Webhooks, hooks, m.Namespaces)
	return revision, nil
}
