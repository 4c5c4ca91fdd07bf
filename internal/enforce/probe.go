package enforce

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

const (
	probeLease = "driftguard-probe"
	labelProbe = "driftguard.io/probe"
)

var (
	// probeFor has the label's value for each form, since a member has both while it changes over.
	probeFor      = map[v1.Enforcement]string{v1.EnforcementWebhook: "true", v1.EnforcementPolicy: "policy"}
	probeRule     = rule(coordinationv1.SchemeGroupVersion, []string{"leases"}, admissionregistrationv1.Create)
	isPolicyProbe = fmt.Sprintf(`request.kind.kind == "Lease" && object != null && object.metadata.?labels[?%q].orValue("") == %q`, labelProbe, probeFor[v1.EnforcementPolicy])
	answered      = regexp.MustCompile(ProbeAnswer("([0-9a-f]+)"))
)

// ProbeAnswer is what the webhook and the policies answer a probe with.
func ProbeAnswer(revision string) string { return "driftguard serves revision " + revision }

// probe returns the revisions that the member's API server is enforcing, and what is wrong unless those are recent.
func (e *Enforcer) probe(ctx context.Context, m *member.Member) (revisions []string, otherwise metav1.Condition) {
	body, _ := json.Marshal(coordinationapply.Lease(probeLease, e.Namespace).WithLabels(map[string]string{labelProbe: probeFor[m.Enforcement]}))
	// The typed client would drop the warning, with which the second policy answers.
	response := m.Client.CoordinationV1().RESTClient().Patch(types.ApplyPatchType).Namespace(e.Namespace).Resource("leases").Name(probeLease).
		Param("fieldManager", v1.FieldManager).Param("dryRun", metav1.DryRunAll).Body(body).Do(ctx)
	err := response.Error()
	answers := fmt.Sprint(err, response.Warnings())
	for _, match := range answered.FindAllStringSubmatch(answers, -1) {
		revisions = append(revisions, match[1])
	}

	switch {
	case len(revisions) > 0:
		return revisions, NotEnforcing(v1.ReasonProbeFailed, "the member's API server still uses an older %s", NameOf(m.Enforcement))
	case err == nil:
		return nil, NotEnforcing(v1.ReasonProbeFailed, "the member's API server did not apply the %s to the probe", NameOf(m.Enforcement))
	case apierrors.IsNotFound(err):
		// Credentials made by hand may come without the namespace, and with the right to create it.
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
		_, _ = m.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: v1.FieldManager})
		return nil, NotEnforcing(v1.ReasonProbeFailed, "the namespace %s does not exist in the member", e.Namespace)
	case !strings.Contains(answers, "failed calling webhook"):
		return nil, callFailed(err)
	case strings.Contains(answers, "x509:") || strings.Contains(answers, "tls:"):
		return nil, NotEnforcing(v1.ReasonBadCertificate, "the member does not accept the webhook's certificate: %.1000s", err)
	default:
		return nil, NotEnforcing(v1.ReasonNoRoute, "the member cannot reach the webhook: %.1000s", err)
	}
}
