package enforce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

// annotationMember names the member for which a configuration was written.
const annotationMember = "driftguard.io/member"

type configuration = admissionregistrationv1.ValidatingWebhookConfiguration

func get(ctx context.Context, c kubernetes.Interface) (*configuration, error) {
	return c.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, member.ConfigurationName, metav1.GetOptions{})
}

// install writes the whole list in one update, so that no write slips between two
// entries, and nothing that somebody else added to one survives.
func (e *Enforcer) install(ctx context.Context, m *member.Member, hooks []webhook) error {
	configurations := m.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := get(ctx, m.Client)
		if apierrors.IsNotFound(err) {
			// RBAC can confine an apply to one name, which it cannot do for a create.
			body, _ := json.Marshal(configuration{
				TypeMeta:   metav1.TypeMeta{APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: "ValidatingWebhookConfiguration"},
				ObjectMeta: metav1.ObjectMeta{Name: member.ConfigurationName, Annotations: map[string]string{annotationMember: string(m.Name)}},
				Webhooks:   hooks,
			})
			_, err = configurations.Patch(ctx, member.ConfigurationName, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: v1.FieldManager})
			return err
		}
		if err != nil || equality.Semantic.DeepEqual(stored.Webhooks, hooks) {
			return err
		}
		if twin := e.twin(ctx, m, stored); twin != "" {
			return fmt.Errorf("%w %s", errTwin, twin)
		}
		log.FromContext(ctx).Info("updating the webhook configuration", "cluster", m.Name)
		stored.Webhooks = hooks
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, annotationMember, string(m.Name))
		_, err = configurations.Update(ctx, stored, metav1.UpdateOptions{FieldManager: v1.FieldManager})
		return err
	})
}

var errTwin = errors.New("this is the same cluster as the member")

func classifyInstall(err error) metav1.Condition {
	if errors.Is(err, errTwin) {
		return NotEnforcing(v1.ReasonDuplicateMember, "%v", err)
	}
	if apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return NotEnforcing(v1.ReasonConfigurationRejected, "the member rejects the webhook configuration, and keeps any earlier one: %.1000s", err)
	}
	return callFailed(err)
}

// twin returns another member that holds the very same configuration. The two
// would otherwise overwrite each other without end.
func (e *Enforcer) twin(ctx context.Context, m *member.Member, stored *configuration) v1.ClusterName {
	owner := e.Pool.Get(v1.ClusterName(stored.Annotations[annotationMember]))
	if owner == nil || owner.Name == m.Name || owner.Client == nil {
		return ""
	}
	if theirs, err := get(ctx, owner.Client); err != nil || theirs.UID != stored.UID {
		return ""
	}
	return owner.Name
}

func (e *Enforcer) uninstall(ctx context.Context, m *member.Member) error {
	if m.LastClient == nil {
		return m.Health().Fault
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if stored, err := get(ctx, m.LastClient); err == nil {
		if twin := e.twin(ctx, m, stored); twin != "" {
			return nil
		}
	}
	return Remove(ctx, m.LastClient)
}

// Owner returns the member for which a cluster's configuration was written, if it has one.
func Owner(ctx context.Context, c kubernetes.Interface) v1.ClusterName {
	stored, err := get(ctx, c)
	if err != nil {
		return ""
	}
	return v1.ClusterName(stored.Annotations[annotationMember])
}

// Remove deletes the configuration from a member.
func Remove(ctx context.Context, c kubernetes.Interface) error {
	return client.IgnoreNotFound(c.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, member.ConfigurationName, metav1.DeleteOptions{}))
}
