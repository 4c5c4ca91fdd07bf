package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// Decode splits a stream of YAML into objects.
func Decode(manifests []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// ApplyAll applies objects in order, and waits for a kind whose CRD is new.
func (c *Cluster) ApplyAll(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		err := poll(ctx, func(ctx context.Context) (bool, error) {
			err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("sandbox"), client.ForceOwnership)
			if meta.IsNoMatchError(err) {
				return false, nil
			}
			return true, err
		})
		if err != nil {
			return fmt.Errorf("applying %s %s to %s: %w", object.GetKind(), object.GetName(), c.Name, err)
		}
	}
	return nil
}

// ApplyFiles applies YAML files.
func (c *Cluster) ApplyFiles(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		manifests, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		objects, err := Decode(manifests)
		if err == nil {
			err = c.ApplyAll(ctx, objects...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Kustomize renders a folder of the repository with the real kubectl.
func (s *Sandbox) Kustomize(ctx context.Context, folder string) ([]*unstructured.Unstructured, error) {
	out, err := s.Command(ctx, "kubectl", "kustomize", filepath.Join(s.Root, folder)).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("kubectl kustomize %s: %w: %s", folder, err, out)
	}
	return Decode(out)
}

// Install applies a folder of config/ to the hub, with a certificate made here in place of cert-manager's.
func (s *Sandbox) Install(ctx context.Context, folder string) error {
	objects, err := s.Kustomize(ctx, folder)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GroupVersionKind().Group != "cert-manager.io" {
			if err := s.Hub.ApplyAll(ctx, object); err != nil {
				return err
			}
		}
	}
	if err := writeCertificate(s.CertDir, "driftguard-webhook."+v1.DefaultNamespace+".svc"); err != nil {
		return err
	}
	ca, err := os.ReadFile(filepath.Join(s.CertDir, "ca.crt"))
	if err != nil {
		return err
	}
	return s.RouteService(ctx, ca)
}

// RouteService stands in for the cluster network, by pointing the webhook's
// Service at HubWebhook. A ca that is not nil becomes the hub's CA bundle.
func (s *Sandbox) RouteService(ctx context.Context, ca []byte) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var service corev1.Service
		var hooks admissionregistrationv1.ValidatingWebhookConfiguration
		if err := errors.Join(
			s.Hub.Get(ctx, client.ObjectKey{Namespace: v1.DefaultNamespace, Name: "driftguard-webhook"}, &service),
			s.Hub.Get(ctx, client.ObjectKey{Name: "driftguard-hub"}, &hooks),
		); err != nil {
			return err
		}
		service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"}
		for n := range hooks.Webhooks {
			hooks.Webhooks[n].ClientConfig.Service.Port = ptr.To(port(s.HubWebhook))
			if ca != nil {
				hooks.Webhooks[n].ClientConfig.CABundle = ca
			}
		}
		return errors.Join(s.Hub.Update(ctx, &service), s.Hub.Update(ctx, &hooks))
	})
}

// Grant gives the manager its ServiceAccount and the shipped roles in a member, and returns a token.
func (s *Sandbox) Grant(ctx context.Context, c *Cluster) (string, error) {
	folder := filepath.Join(s.Root, "config", "member")
	if err := c.ApplyFiles(ctx, filepath.Join(folder, "account.yaml"), filepath.Join(folder, "roles.yaml"), filepath.Join(folder, "readiness.yaml")); err != nil {
		return "", err
	}
	if err := c.grantKinds(ctx); err != nil {
		return "", err
	}
	return c.Token(ctx, "driftguard-member")
}

// grantKinds stands in for join --kinds, with every built-in kind and any kind of the group example.com.
func (c *Cluster) grantKinds(ctx context.Context) error {
	name := metav1.ObjectMeta{Name: "sandbox-kinds"}
	role := &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"example.com"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "patch"}},
		{APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, Verbs: []string{"get"}},
	}}
	for _, kind := range workload.BuiltIn.Extra() {
		role.Rules = append(role.Rules, kind.Rights(kind.Resource.Resource)...)
	}
	return errors.Join(client.IgnoreAlreadyExists(c.Create(ctx, role)), client.IgnoreAlreadyExists(c.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: v1.DefaultNamespace, Name: "driftguard-member"}},
	})))
}

// Join registers a member that the manager reaches at the given URL.
func (s *Sandbox) Join(ctx context.Context, c *Cluster, server string) error {
	token, err := s.Grant(ctx, c)
	if err != nil {
		return err
	}
	return s.Register(ctx, c.Name, c.Kubeconfig(server, token))
}

// Register stores a kubeconfig on the hub, in place of any earlier one, with a MemberCluster for it.
func (s *Sandbox) Register(ctx context.Context, name string, kubeconfig []byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: name}, Data: map[string][]byte{"kubeconfig": kubeconfig}}
	err := s.Hub.Update(ctx, secret)
	if client.IgnoreNotFound(err) == nil && err != nil {
		err = s.Hub.Create(ctx, secret)
	}
	if err != nil {
		return err
	}
	// The plugin's join may have pointed the member at a Secret of its own.
	mc := &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err = controllerutil.CreateOrPatch(ctx, s.Hub, mc, func() error {
		mc.Spec.KubeconfigSecretRef = &v1.SecretKeyRef{Name: name, Key: "kubeconfig"}
		mc.Spec.Enforcement = s.Enforcement
		return nil
	})
	return err
}

// Pair creates the DisasterConfig <source>-<target>.
func (s *Sandbox) Pair(ctx context.Context, source, target string) error {
	return s.Hub.Create(ctx, &v1.DisasterConfig{
		ObjectMeta: metav1.ObjectMeta{Name: source + "-" + target},
		Spec:       v1.DisasterConfigSpec{SourceCluster: v1.ClusterName(source), TargetCluster: v1.ClusterName(target)},
	})
}

// AwaitEnforcing waits until the members are Enforcing.
func (s *Sandbox) AwaitEnforcing(ctx context.Context, names ...string) error {
	for _, name := range names {
		var mc v1.MemberCluster
		err := poll(ctx, func(ctx context.Context) (bool, error) {
			err := s.Hub.Get(ctx, client.ObjectKey{Name: name}, &mc)
			return meta.IsStatusConditionTrue(mc.Status.Conditions, v1.ConditionEnforcing), err
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be Enforcing: %w; its conditions: %v", name, err, mc.Status.Conditions)
		}
	}
	return nil
}
