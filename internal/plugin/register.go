package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/member"
)

// registration is what join stores on the hub. A local member has no route or kubeconfig.
type registration struct {
	name        string
	spec        v1.MemberClusterSpec
	annotations map[string]string
	route       route
	kubeconfig  []byte
}

func (s *session) register(ctx context.Context, r registration) (*v1.MemberCluster, error) {
	if ref := r.spec.KubeconfigSecretRef; ref != nil {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace(), Name: ref.Name}}
		if _, err := controllerutil.CreateOrUpdate(ctx, s.current, secret, func() error {
			if secret.UID != "" && secret.Labels[labelJoined] == "" {
				return fmt.Errorf("the hub has a Secret %s that join did not make; delete it, or choose another NAME", s.key(ref.Name))
			}
			metav1.SetMetaDataLabel(&secret.ObjectMeta, labelJoined, "true")
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotationFromContext, strings.Join(r.route.fromContext, ","))
			secret.Data = map[string][]byte{ref.Key: r.kubeconfig}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	mc := &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: r.name}}
	_, err := controllerutil.CreateOrPatch(ctx, s.current, mc, func() error {
		mc.Spec = r.spec
		for key, value := range r.annotations {
			metav1.SetMetaDataAnnotation(&mc.ObjectMeta, key, value)
		}
		return nil
	})
	return mc, err
}

// enrol registers a member, and waits until it is Enforcing. Only the manager knows whether it has a URL for the member to call.
func (s *session) enrol(ctx context.Context, r registration, timeout time.Duration) (*v1.MemberCluster, error) {
	mc, err := s.register(ctx, r)
	if err != nil {
		return nil, err
	}
	s.say("Registered MemberCluster %s. Waiting for a probe to come back through it.", mc.Name)
	err = s.awaitCondition(ctx, mc, r, v1.ConditionEnforcing, timeout)
	if errors.Is(err, errNoURL) && r.spec.Enforcement == "" {
		s.say("The manager has no URL for members to call, so %s is to enforce by policy.", mc.Name)
		r.spec.Enforcement = v1.EnforcementPolicy
		return s.enrol(ctx, r, timeout)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is registered, but %w", mc.Name, err)
	}
	return mc, nil
}

var errNoURL = fmt.Errorf("%s=False (%s): %s", v1.ConditionEnforcing, v1.ReasonNoRoute, enforce.NoURL)

// awaitCondition waits until the manager says that a condition holds for this very registration, and not for the one before.
func (s *session) awaitCondition(ctx context.Context, mc *v1.MemberCluster, r registration, conditionType string, timeout time.Duration) error {
	current := func() *metav1.Condition {
		c := meta.FindStatusCondition(mc.Status.Conditions, conditionType)
		if c == nil || c.ObservedGeneration != mc.Generation || mc.Status.KubeconfigHash != member.KubeconfigHash(r.kubeconfig) {
			return nil
		}
		return c
	}
	err := await(ctx, timeout, func(ctx context.Context) (bool, error) {
		err := s.current.Get(ctx, client.ObjectKeyFromObject(mc), mc)
		return current() != nil && (current().Status == metav1.ConditionTrue || current().Message == enforce.NoURL), err
	})
	switch {
	case err == nil && current().Message == enforce.NoURL:
		return errNoURL
	case err == nil:
		return nil
	case current() == nil:
		return fmt.Errorf("the manager has not reported on these credentials within %s: the connection may hang, or the manager may be down or older than this plugin", timeout)
	default:
		return errors.New(whyNotEnforcing(mc.Status.Conditions))
	}
}

// try has the manager connect under a passing name first, since only it can tell whether a route works from the hub.
func (s *session) try(ctx context.Context, r registration, timeout time.Duration) error {
	s.say("%s is connected, so the manager tries the new credentials before they replace the old.", r.name)
	trial := r
	trial.name, trial.annotations = "join-trial-"+strings.ToLower(rand.Text()[:8]), map[string]string{v1.AnnotationTrial: r.name}
	if r.spec.KubeconfigSecretRef != nil {
		trial.spec.KubeconfigSecretRef = &v1.SecretKeyRef{Name: trial.name, Key: r.spec.KubeconfigSecretRef.Key}
	}
	mc, err := s.register(ctx, trial)
	if err == nil {
		err = s.awaitCondition(ctx, mc, trial, v1.ConditionConnected, timeout)
	}
	if err != nil {
		err = fmt.Errorf("%s keeps its old credentials, as the new ones were not shown to work from the hub: %w", r.name, err)
	}

	// An interrupted join cleans up too.
	ctx = context.WithoutCancel(ctx)
	return errors.Join(err,
		client.IgnoreNotFound(s.current.Delete(quietly(ctx), &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: trial.name}})),
		client.IgnoreNotFound(s.current.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace(), Name: trial.name}})),
	)
}
