package enforce

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

const probeLease = "driftguard-probe"

var probeLabels = map[string]string{"driftguard.io/probe": "true"}

// ProbeAnswer is the refusal with which the webhook answers a probe.
func ProbeAnswer(revision string) string { return "driftguard serves revision " + revision }

// probe proves that the member's API server has loaded this revision and can call the webhook.
func (e *Enforcer) probe(ctx context.Context, m *member.Member, revision string) metav1.Condition {
	lease := coordinationv1.Lease(probeLease, e.Namespace).WithLabels(probeLabels)
	options := metav1.ApplyOptions{FieldManager: v1.FieldManager, DryRun: []string{metav1.DryRunAll}}
	result := NotEnforcing(v1.ReasonProbeFailed, "the member's API server did not send the probe to the webhook")

	// A new configuration takes some milliseconds to load, and one lost call is not an outage.
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 8}
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (bool, error) {
		_, err := m.Client.CoordinationV1().Leases(e.Namespace).Apply(ctx, lease, options)
		switch {
		case err == nil || ctx.Err() != nil:
		case strings.Contains(err.Error(), ProbeAnswer(revision)):
			result = enforcing("a probe through the member's API server reached the webhook")
		case apierrors.IsNotFound(err):
			// Credentials made by hand may come without the namespace, and with the right to create it.
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
			_, _ = m.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: v1.FieldManager})
			result = NotEnforcing(v1.ReasonProbeFailed, "the namespace %s does not exist in the member", e.Namespace)
		default:
			result = classifyProbe(err)
		}
		return isTrue(result), nil
	})
	return result
}

func classifyProbe(err error) metav1.Condition {
	switch text := err.Error(); {
	case strings.Contains(text, ProbeAnswer("")):
		return NotEnforcing(v1.ReasonProbeFailed, "the member's API server still uses an older configuration")
	case !strings.Contains(text, "failed calling webhook"):
		return callFailed(err)
	case strings.Contains(text, "x509:") || strings.Contains(text, "tls:"):
		return NotEnforcing(v1.ReasonBadCertificate, "the member does not accept the webhook's certificate: %.1000s", text)
	default:
		return NotEnforcing(v1.ReasonNoRoute, "the member cannot reach the webhook: %.1000s", text)
	}
}
