package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/scheme"
)

// Cluster is a real kube-apiserver on an etcd of its own, and an admin's clients for it.
type Cluster struct {
	client.WithWatch

	Name      string
	Config    *rest.Config
	Clientset kubernetes.Interface
	APIServer *Process

	dir, assets string
	etcd        *Process
	components  []*Process
	stopNodes   func()
}

func newCluster(dir, name, assets string) (*Cluster, error) {
	state := filepath.Join(dir, name)
	if err := writeCertificate(state); err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(filepath.Join(state, "ca.crt"))
	if err != nil {
		return nil, err
	}
	address, token := FreeAddress(), rand.Text()
	if err := os.WriteFile(filepath.Join(state, "tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600); err != nil {
		return nil, err
	}

	c := &Cluster{Name: name, dir: dir, assets: assets, stopNodes: func() {}}
	etcd, peer := "http://"+FreeAddress(), "http://"+FreeAddress()
	c.etcd = newProcess(dir, name+"-etcd", filepath.Join(assets, "etcd"),
		"--data-dir="+filepath.Join(state, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	key := filepath.Join(state, "tls.key")
	c.APIServer = newProcess(dir, name, filepath.Join(assets, "kube-apiserver"),
		"--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", port(address)),
		"--tls-cert-file="+filepath.Join(state, "tls.crt"), "--tls-private-key-file="+key,
		"--token-auth-file="+filepath.Join(state, "tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://"+address, "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none",
		// No controller makes the default ServiceAccounts, or takes the taint off a new node.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")

	c.Config = &rest.Config{
		Host: "https://" + address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		QPS: -1, WarningHandlerWithContext: warningSink{},
	}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return nil, err
	}
	c.WithWatch, err = newClient(c.Config)
	return c, err
}

func newClient(config *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(config, client.Options{Scheme: scheme.New()})
}

// As returns a client that acts as another user, with an admin's rights.
func (c *Cluster) As(user string) (client.WithWatch, error) {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	return newClient(config)
}

// StartAPIServer starts the API server, or starts it again, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	httpClient, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	if err := c.APIServer.Start(); err != nil {
		return err
	}
	return c.APIServer.awaitOK(ctx, httpClient, c.Config.Host+"/readyz")
}

// StartComponent starts kube-controller-manager or kube-scheduler from the cluster's assets.
func (c *Cluster) StartComponent(binary string, args ...string) (*Process, error) {
	return c.StartBeside(filepath.Join(c.assets, binary), append([]string{"--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}, args...)...)
}

// StartBeside starts a controller as the cluster's admin, with no election. It stops with the cluster.
func (c *Cluster) StartBeside(path string, args ...string) (*Process, error) {
	kubeconfig := filepath.Join(c.dir, c.Name, "kubeconfig")
	if err := os.WriteFile(kubeconfig, c.Kubeconfig(c.Config.Host, c.Config.BearerToken), 0o600); err != nil {
		return nil, err
	}
	p := newProcess(c.dir, c.Name+"-"+filepath.Base(path), path, append([]string{"--kubeconfig=" + kubeconfig, "--leader-elect=false"}, args...)...)
	c.components = append(c.components, p)
	return p, p.Start()
}

// StartControllers runs the real kube-controller-manager until stop is called.
// Meanwhile workloads have pods, and the stand-in for the nodes runs those.
func (c *Cluster) StartControllers() (stop func(), err error) {
	node, err := c.addNode(context.Background())
	if err != nil {
		return nil, err
	}
	c.startNodes(podResync, c.runPods)
	p, err := c.StartComponent("kube-controller-manager", "--use-service-account-credentials",
		"--service-account-private-key-file="+filepath.Join(c.dir, c.Name, "tls.key"), "--controller-start-interval=0",
		"--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,horizontalpodautoscaling,garbagecollector,namespace,pvc-protection,serviceaccount-token")
	return func() {
		p.Kill()
		_ = c.Delete(context.Background(), node)
		c.startNodes(workloadResync, c.runWorkloads)
	}, err
}

// awaitControllers runs a Deployment until it is ready, and has the garbage collector remove it again.
func (c *Cluster) awaitControllers(ctx context.Context) error {
	const manifest = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: sandbox-probe, namespace: default},
  spec: {selector: {matchLabels: {app: sandbox-probe}}, template: {metadata: {labels: {app: sandbox-probe}}, spec: {containers: [{name: probe, image: probe}]}}}}`
	probe := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "sandbox-probe"}}
	err := Steps(
		func() error { return c.ApplyYAML(ctx, manifest) },
		func() error {
			return poll(ctx, func(ctx context.Context) (bool, error) {
				err := c.Get(ctx, client.ObjectKeyFromObject(probe), probe)
				return probe.Status.ReadyReplicas == 1, err
			})
		},
		func() error {
			return c.Delete(ctx, probe, client.PropagationPolicy(metav1.DeletePropagationForeground))
		},
		func() error {
			return poll(ctx, func(ctx context.Context) (bool, error) {
				err := c.Get(ctx, client.ObjectKeyFromObject(probe), probe)
				return err != nil, client.IgnoreNotFound(err)
			})
		},
	)
	if err != nil {
		return fmt.Errorf("waiting for the controllers of %s: %w", c.Name, err)
	}
	return nil
}

// Token returns a token of a ServiceAccount in driftguard's namespace.
func (c *Cluster) Token(ctx context.Context, account string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](30 * 24 * 3600)}}
	request, err := c.Clientset.CoreV1().ServiceAccounts(v1.DefaultNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return request.Status.Token, nil
}

// Kubeconfig returns a kubeconfig that reaches the cluster at a URL with a token.
func (c *Cluster) Kubeconfig(server, token string) []byte {
	config := clientcmdapi.NewConfig()
	c.addContext(config, server, token)
	data, _ := clientcmd.Write(*config)
	return data
}

func (c *Cluster) addContext(config *clientcmdapi.Config, server, token string) {
	config.Clusters[c.Name] = &clientcmdapi.Cluster{Server: server, CertificateAuthorityData: c.Config.CAData}
	config.AuthInfos[c.Name] = &clientcmdapi.AuthInfo{Token: token}
	config.Contexts[c.Name] = &clientcmdapi.Context{Cluster: c.Name, AuthInfo: c.Name}
	if config.CurrentContext == "" {
		config.CurrentContext = c.Name
	}
}

// CertDir is the folder with the API server's tls.crt, tls.key and ca.crt.
func (c *Cluster) CertDir() string { return filepath.Join(c.dir, c.Name) }

func (c *Cluster) stop() {
	c.stopNodes()
	for _, p := range append(c.components, c.APIServer, c.etcd) {
		p.Kill()
	}
}

// writeCertificate writes a new CA and a certificate for loopback, under the names that cert-manager uses.
func writeCertificate(dir string, dnsNames ...string) error {
	chain, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, dnsNames)
	if err != nil {
		return err
	}
	_, ca := pem.Decode(chain)
	return errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), ca, 0o600),
	)
}
