package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// proxyToHub is an HTTP proxy that takes every connection to the hub's API server, whatever host was asked for.
func proxyToHub() string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", strings.TrimPrefix(env.Hub.Config.Host, "https://"))
		if err != nil {
			return
		}
		defer upstream.Close()
		downstream, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer downstream.Close()
		_, _ = io.WriteString(downstream, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(upstream, downstream)
			_ = upstream.Close()
		}()
		_, _ = io.Copy(downstream, upstream)
	}))
	DeferCleanup(server.Close)
	return server.URL
}

// The hub serves as a third cluster, reached as a remote one.
var _ = Describe("Joining", func() {
	join := func(args ...string) (string, error) {
		return env.Plugin(append([]string{"join", "third", "--member-context", "hub"}, args...)...)
	}
	storedCluster := func() *clientcmdapi.Cluster {
		var secret corev1.Secret
		Expect(env.Hub.Get(ctx, client.ObjectKey{Namespace: v1.DefaultNamespace, Name: "third-kubeconfig"}, &secret)).To(Succeed())
		return Must(clientcmd.Load(secret.Data["kubeconfig"])).Clusters["member"]
	}
	hangingServer := func() string {
		listener := Must(net.Listen("tcp", sandbox.FreeAddress()))
		DeferCleanup(listener.Close)
		return "https://" + listener.Addr().String()
	}
	BeforeEach(func() {
		// join then need not wait for a lasting token.
		withControllers(env.Hub)
		DeferCleanup(func() { Must(env.Plugin("leave", "third", "--member-context", "hub", "--yes")) })
	})

	It("keeps the context's proxy-url, unless told otherwise", func() {
		config, path := Must(clientcmd.LoadFromFile(env.Kubeconfig)), filepath.Join(GinkgoT().TempDir(), "config")
		proxied := config.Clusters["hub"].DeepCopy()
		proxied.Server, proxied.ProxyURL = "https://"+sandbox.FreeAddress(), proxyToHub()
		config.Clusters["proxied"], config.Contexts["proxied"] = proxied, &clientcmdapi.Context{Cluster: "proxied", AuthInfo: "hub"}
		Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())

		Expect(join("--kubeconfig", path, "--member-context", "proxied", "--timeout", "20s")).To(Say("third is Enforcing"))
		Expect(storedCluster().ProxyURL).To(Equal(proxied.ProxyURL))
		Must(join("--kubeconfig", path, "--member-context", "proxied", "--proxy-url=", "--server", env.Hub.Config.Host))
		Expect(storedCluster().ProxyURL).To(BeEmpty())
	})

	It("again keeps --server, and never disconnects the member for credentials that hang", func() {
		server := strings.Replace(env.Hub.Config.Host, "127.0.0.1", "localhost", 1)
		Must(join("--server", server))
		var disconnected atomic.Bool
		Watch(env.Hub, &v1.MemberClusterList{}, func(e watch.Event) {
			if meta.IsStatusConditionFalse(e.Object.(*v1.MemberCluster).Status.Conditions, v1.ConditionConnected) {
				disconnected.Store(true)
			}
		}, client.MatchingFields{"metadata.name": "third"})

		Expect(join()).To(Say("Keeping the server", "third is Enforcing"))
		Expect(join("--server", hangingServer(), "--timeout", "2s")).Error().To(Mention("third keeps its old credentials"))
		Expect(storedCluster().Server).To(Equal(server))
		Expect(disconnected.Load()).To(BeFalse())
		Expect(env.Kubectl("", "get", "memberclusters,secrets", "-n", v1.DefaultNamespace)).NotTo(Say("trial"))
	})
})
