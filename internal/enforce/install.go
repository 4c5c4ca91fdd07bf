package enforce

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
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

// annotationMember names the member for which an object was written.
const annotationMember = "driftguard.io/member"

// store is the part of a typed client that keep uses.
type store[T client.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: kind}
}

func ownedBy(m *member.Member, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{annotationMember: string(m.Name)}}
}

func revisionOf[T any](content T) string {
	encoded, _ := json.Marshal(content)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:6])
}

// keep creates an object, or updates it if mend changes it. It is no apply, which would keep what somebody else has added to a list.
func keep[T client.Object](ctx context.Context, e *Enforcer, m *member.Member, s store[T], wanted T, mend func(stored T) bool) (stored T, err error) {
	name := wanted.GetName()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		stored, err = s.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// RBAC can confine an apply to one name, which it cannot do for a create.
			body, _ := json.Marshal(wanted)
			stored, err = s.Patch(ctx, name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: v1.FieldManager})
			return err
		}
		if err != nil {
			return err
		}
		owner := ownerOf(stored)
		if !mend(stored) && owner == m.Name {
			return nil
		}
		if err := e.checkTwin(ctx, m, stored); err != nil {
			return err
		}
		log.FromContext(ctx).Info("updating the "+wanted.GetObjectKind().GroupVersionKind().Kind, "cluster", m.Name, "object", name)
		annotations := metav1.ObjectMeta{Annotations: stored.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&annotations, annotationMember, string(m.Name))
		stored.SetAnnotations(annotations.Annotations)
		stored, err = s.Update(ctx, stored, metav1.UpdateOptions{FieldManager: v1.FieldManager})
		return err
	})
	return stored, err
}

var errTwin = errors.New("this is the same cluster as the member")

// checkTwin finds another member that holds the very same object. The two would otherwise overwrite each other without end.
func (e *Enforcer) checkTwin(ctx context.Context, m *member.Member, stored metav1.Object) error {
	owner := e.Pool.Get(ownerOf(stored))
	if owner == nil || owner.Name == m.Name || owner.Client == nil {
		return nil
	}
	ours, theirs := findEither(ctx, m.LastClient), findEither(ctx, owner.Client)
	if ours == nil || theirs == nil || ours.GetUID() != theirs.GetUID() {
		return nil
	}
	return fmt.Errorf("%w %s", errTwin, owner.Name)
}

func classifyInstall(m *member.Member, err error) metav1.Condition {
	switch {
	case errors.Is(err, errTwin):
		return NotEnforcing(v1.ReasonDuplicateMember, "%v", err)
	case errors.Is(err, errTooLarge):
		return NotEnforcing(v1.ReasonConfigurationRejected, "%v. It keeps any earlier policy", err)
	case apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
		return NotEnforcing(v1.ReasonConfigurationRejected, "the member rejects the %s, and keeps any earlier one: %.1000s", NameOf(m.Enforcement), err)
	case apierrors.IsForbidden(err) && m.Enforcement == v1.EnforcementPolicy && !m.Local:
		return NotEnforcing(v1.ReasonNoPermission, "%.1000s. If its role is older than this form of enforcement, run: kubectl driftguard join %[2]s --member-context %[2]s", err, m.Name)
	}
	return callFailed(err)
}

// NameOf is what messages call a form of enforcement.
func NameOf(form v1.Enforcement) string {
	if form == v1.EnforcementPolicy {
		return "policy"
	}
	return "webhook configuration"
}

func otherThan(form v1.Enforcement) v1.Enforcement {
	if form == v1.EnforcementPolicy {
		return v1.EnforcementWebhook
	}
	return v1.EnforcementPolicy
}

// find returns the object by which a form refuses writes, or nil if the cluster has none.
func find(ctx context.Context, c kubernetes.Interface, form v1.Enforcement) (stored metav1.Object, err error) {
	if api := c.AdmissionregistrationV1(); form == v1.EnforcementPolicy {
		stored, err = api.ValidatingAdmissionPolicies().Get(ctx, member.ConfigurationName, metav1.GetOptions{})
	} else {
		stored, err = api.ValidatingWebhookConfigurations().Get(ctx, member.ConfigurationName, metav1.GetOptions{})
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return stored, nil
}

// findEither passes over what cannot be read.
func findEither(ctx context.Context, c kubernetes.Interface) metav1.Object {
	stored, _ := find(ctx, c, v1.EnforcementWebhook)
	if stored == nil {
		stored, _ = find(ctx, c, v1.EnforcementPolicy)
	}
	return stored
}

func ownerOf(stored metav1.Object) v1.ClusterName {
	if stored == nil {
		return ""
	}
	return v1.ClusterName(stored.GetAnnotations()[annotationMember])
}

// Owner returns the member for which a cluster's webhook configuration or policy was written, if it has one.
func Owner(ctx context.Context, c kubernetes.Interface) v1.ClusterName {
	return ownerOf(findEither(ctx, c))
}

func (e *Enforcer) uninstall(ctx context.Context, m *member.Member) error {
	if m.LastClient == nil {
		return m.Health().Fault
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if errors.Is(e.checkTwin(ctx, m, findEither(ctx, m.LastClient)), errTwin) {
		return nil
	}
	return Remove(ctx, m.LastClient, m.Enforcement)
}

func remove(ctx context.Context, c kubernetes.Interface, form v1.Enforcement) error {
	if form == v1.EnforcementPolicy {
		return removePolicies(ctx, c)
	}
	return client.IgnoreNotFound(c.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, member.ConfigurationName, metav1.DeleteOptions{}))
}

// Remove deletes both forms from a member. A role that has no right to the form which is not in use cannot have written it.
func Remove(ctx context.Context, c kubernetes.Interface, inUse v1.Enforcement) error {
	unused := remove(ctx, c, otherThan(inUse))
	if apierrors.IsForbidden(unused) {
		unused = nil
	}
	return errors.Join(remove(ctx, c, inUse), unused)
}
