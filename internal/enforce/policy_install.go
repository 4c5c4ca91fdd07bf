package enforce

import (
	"context"
	"errors"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
)

type (
	policy  = admissionregistrationv1.ValidatingAdmissionPolicy
	binding = admissionregistrationv1.ValidatingAdmissionPolicyBinding
)

// A binding has one action for all of its policy, so refusals and warnings have a policy each.
var policyPair = []struct {
	name   string
	answer rules.Answer
	action admissionregistrationv1.ValidationAction
}{
	{member.ConfigurationName, rules.Reject, admissionregistrationv1.Deny},
	{member.WarningsName, rules.Warn, admissionregistrationv1.Warn},
}

// installPolicies returns the revisions of both policies.
func (e *Enforcer) installPolicies(ctx context.Context, m *member.Member, in intercept.Member) (revisions []string, _ error) {
	api, rulings := m.Client.AdmissionregistrationV1(), intercept.Rule(in)
	policies := Policies{Member: in, Exempt: e.exempt(m), Scalable: m.Scalable}
	for _, p := range policyPair {
		spec, revision, err := policies.Spec(rulings, p.answer)
		if err != nil {
			return nil, err
		}
		// The hub hears of no write, so the member's audit log is the only record.
		bound := admissionregistrationv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: p.name, ValidationActions: []admissionregistrationv1.ValidationAction{p.action, admissionregistrationv1.Audit},
		}
		_, err = keep(ctx, e, m, api.ValidatingAdmissionPolicies(), &policy{TypeMeta: typeOf("ValidatingAdmissionPolicy"), ObjectMeta: ownedBy(m, p.name), Spec: spec},
			func(stored *policy) bool { return set(&stored.Spec, spec) })
		if err != nil {
			return nil, err
		}
		_, err = keep(ctx, e, m, api.ValidatingAdmissionPolicyBindings(), &binding{TypeMeta: typeOf("ValidatingAdmissionPolicyBinding"), ObjectMeta: ownedBy(m, p.name), Spec: bound},
			func(stored *binding) bool { return set(&stored.Spec, bound) })
		if err != nil {
			return nil, err
		}
		revisions = append(revisions, revision)
	}
	return revisions, nil
}

// set reports whether it has changed anything.
func set[T any](stored *T, wanted T) bool {
	changed := !equality.Semantic.DeepEqual(*stored, wanted)
	*stored = wanted
	return changed
}

// removePolicies takes the policy that refuses last, since that is the one by which the form is found.
func removePolicies(ctx context.Context, c kubernetes.Interface) error {
	api := c.AdmissionregistrationV1()
	for _, name := range []string{member.WarningsName, member.ConfigurationName} {
		if err := errors.Join(
			client.IgnoreNotFound(api.ValidatingAdmissionPolicyBindings().Delete(ctx, name, metav1.DeleteOptions{})),
			client.IgnoreNotFound(api.ValidatingAdmissionPolicies().Delete(ctx, name, metav1.DeleteOptions{})),
		); err != nil {
			return err
		}
	}
	return nil
}
