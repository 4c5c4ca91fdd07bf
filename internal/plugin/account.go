package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	tokenWait     = 3 * time.Second
	tokenLifetime = 365 * 24 * time.Hour
)

func (c *cluster) applyAll(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s to the member: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// grant makes the manager's account in the member, and returns a kubeconfig for it.
func (s *session) grant(ctx context.Context, c *cluster, objects []*unstructured.Unstructured, way route) ([]byte, error) {
	if err := c.applyAll(ctx, objects); err != nil {
		return nil, err
	}
	s.say("Made the ServiceAccount %s and its roles in the member.", s.key(accountName))

	token, err := s.token(ctx, c)
	config := rest.CopyConfig(c.config)
	config.CertFile, config.KeyFile = "", ""
	if err = errors.Join(err, rest.LoadTLSFiles(config)); err != nil {
		return nil, err
	}
	if config.Insecure {
		s.say("Warning: your context does not verify the member's certificate, so the manager will not either.")
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"member": {
			Server: way.server, ProxyURL: way.proxy, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"member": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"member": {Cluster: "member", AuthInfo: "member"}},
		CurrentContext: "member",
	})
}

// token prefers the Secret's, which does not expire. Some clusters run no controller that fills it in.
func (s *session) token(ctx context.Context, c *cluster) (string, error) {
	var secret corev1.Secret
	if await(ctx, tokenWait, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, s.key(accountName), &secret)
		return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0, err
	}) == nil {
		return string(secret.Data[corev1.ServiceAccountTokenKey]), nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	request, err := c.clientset.CoreV1().ServiceAccounts(s.namespace()).CreateToken(ctx, accountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	s.say("Warning: the member issued no lasting token. This one expires on %s: run join again before then.", request.Status.ExpirationTimestamp.UTC().Format(time.RFC3339))
	return request.Status.Token, nil
}
