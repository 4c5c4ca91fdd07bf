package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

func configurationOf(c *sandbox.Cluster) *admissionregistrationv1.ValidatingWebhookConfiguration {
	configuration := &admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "driftguard"}}
	Expect(client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(configuration), configuration))).To(Succeed())
	return configuration
}

func removeMember(name string) {
	mc := &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	Expect(client.IgnoreNotFound(env.Hub.Delete(ctx, mc))).To(Succeed())
	awaitGone(env.Hub, mc)
}

var _ = Describe("A member", func() {
	It("shows what is wrong with its credentials, and never the credentials", func() {
		const secret = "s3cr3t-t0ken"
		Expect(env.Hub.Create(ctx, &v1.MemberCluster{
			ObjectMeta: metav1.ObjectMeta{Name: "north"},
			Spec:       v1.MemberClusterSpec{KubeconfigSecretRef: &v1.SecretKeyRef{Name: "north"}},
		})).To(Succeed())
		DeferCleanup(removeMember, "north")
		connected := env.Member("north", v1.ConditionConnected)
		Eventually(connected).Should(Equal("False/SecretNotFound: Secret disaster-system/north does not exist"))

		valid := env.East.Kubeconfig(env.East.Config.Host, secret)
		for _, c := range []struct {
			kubeconfig []byte
			want       string
		}{
			{[]byte("token: [" + secret), "InvalidKubeconfig: the kubeconfig is not valid YAML, at line 1"},
			{bytes.Replace(valid, []byte("token:"), []byte("tokenFile:"), 1), "--allow-unsafe-kubeconfig"},
			{valid, "False/Unauthorized"},
			{env.West.Kubeconfig(env.East.Config.Host, secret), "False/BadCertificate"},
			{env.East.Kubeconfig("https://"+sandbox.FreeAddress(), secret), "False/Unreachable"},
			{env.East.Kubeconfig(env.East.Config.Host, Must(env.Hub.Token(ctx, "driftguard"))), "False/Unauthorized"},
		} {
			Expect(env.Register(ctx, "north", c.kubeconfig)).To(Succeed())
			Eventually(connected).Should(And(Say(c.want), Not(Say(secret))))
		}
		Expect(env.Manager.Log()).NotTo(Say(secret))
	})

	It("that is not registered makes its instances Unknown", func() {
		Expect(env.Pair(ctx, "east", "nowhere")).To(Succeed())
		app := env.NewApp(v1.KindDeployment)
		var warnings []string
		di := app.NewInstance(func(di *v1.DisasterInstance) { di.Spec.Config = "east-nowhere" })
		Expect(env.Hub.Create(sandbox.WithWarnings(ctx, &warnings), di)).To(Succeed())
		DeferCleanup(func() error { return env.Hub.Delete(ctx, di) })
		Expect(warnings).To(ConsistOf(Say("MemberCluster nowhere does not exist")))
		Eventually(app.Condition(v1.ConditionRoleDrift)).Should(Say("Unknown/CheckFailed", "nowhere is not registered"))
	})

	It("that is another member under a second name does not take its configuration", func() {
		before := configurationOf(env.East).UID
		Expect(env.Register(ctx, "alias", env.East.Kubeconfig(env.East.Config.Host, env.East.Config.BearerToken))).To(Succeed())
		Eventually(env.Member("alias", v1.ConditionEnforcing)).Should(Equal("False/DuplicateMember: this is the same cluster as the member east"))
		removeMember("alias")
		Expect(configurationOf(env.East).UID).To(Equal(before))
	})

	It("can be the hub itself, and loses its configuration when it is removed", func() {
		Expect(env.Hub.Create(ctx, &v1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "home"}, Spec: v1.MemberClusterSpec{Local: true}})).To(Succeed())
		DeferCleanup(removeMember, "home")
		Expect(env.Pair(ctx, "east", "home")).To(Succeed())
		app := env.NewApp(v1.KindDeployment)
		Expect(env.Hub.Create(ctx, namespace(app.Name))).To(Succeed())
		Expect(env.Hub.Create(ctx, app.Workload("web", 0))).To(Succeed())
		app.Protect(func(di *v1.DisasterInstance) { di.Spec.Config = "east-home" })
		Eventually(func() (string, error) { return env.Kubectl("", "get", "configmaps", "-n", v1.DefaultNamespace) }).Should(Say(app.Name))
		app.Drift(v1.ReasonBothStandby)
		Expect(app.Scale(env.Hub, 3)).To(BeRefused("on home"))

		Expect(env.Pair(ctx, "home", "west")).To(Succeed())
		var warnings []string
		exposed := (&App{Name: "exposed"}).NewInstance(func(di *v1.DisasterInstance) { di.Spec.Config = "home-west" })
		Expect(env.Hub.Create(sandbox.WithWarnings(ctx, &warnings), exposed, client.DryRunAll)).To(Succeed())
		Expect(warnings).To(ConsistOf(Say("the hub itself", "promote exposed")))
		app.Do(RepairTo("home"))
		Eventually(app.Events(v1.ReasonPrimaryIsHub)).Should(HaveLen(1))

		Expect(env.Hub.Delete(ctx, app.Instance())).To(Succeed())
		removeMember("home")
		Expect(configurationOf(env.Hub).UID).To(BeEmpty())
	})

	It("loses its configuration on removal even if its Secret went first", func() {
		Expect(env.Join(ctx, env.Hub, env.Hub.Config.Host)).To(Succeed())
		Expect(env.AwaitEnforcing(ctx, "hub")).To(Succeed())
		Expect(env.Hub.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: "hub"}})).To(Succeed())
		Eventually(env.Member("hub", v1.ConditionConnected)).Should(HavePrefix("False/SecretNotFound"))
		removeMember("hub")
		Expect(configurationOf(env.Hub).UID).To(BeEmpty())
	})

	It("gets its configuration back after an edit or a deletion", func() {
		app := env.Protected(InMode(v1.ModeStrict))
		for _, damage := range [][]string{
			{"patch", "-p", `{"webhooks":[{"name":"waking.driftguard.io","matchConditions":[{"name":"never","expression":"false"}]}]}`},
			{"delete"},
		} {
			Must(env.Kubectl("", append(damage, "--context", "west", "validatingwebhookconfiguration", "driftguard")...))
			Eventually(func() []admissionregistrationv1.ValidatingWebhook { return configurationOf(env.West).Webhooks }).
				Should(ContainElement(And(HaveField("Name", "waking.driftguard.io"), HaveField("MatchConditions", HaveLen(5)))))
			Eventually(func() error { return app.Scale(env.West, 1, client.DryRunAll) }).Should(BeRefused())
		}
	})

	It("shows a revoked token, and picks up a new one without a restart", func() {
		app := env.Protected()
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: "driftguard-member"}}
		Expect(env.West.Delete(ctx, account)).To(Succeed())
		Eventually(env.Member("west", v1.ConditionConnected)).Should(HavePrefix("False/Unauthorized"))
		app.Await(v1.StateProtected, v1.ReasonCheckFailed)

		Expect(env.Join(ctx, env.West, env.West.Config.Host)).To(Succeed())
		Expect(env.AwaitEnforcing(ctx, "west")).To(Succeed())
		app.Drift(v1.ReasonBothStandby)
		Expect(env.Manager.Exited()).NotTo(BeClosed())
	})

	It("gets a clear answer to a bad request, and a stranger gets none", func() {
		app := env.Protected()
		url := *configurationOf(env.East).Webhooks[0].ClientConfig.URL
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(Must(os.ReadFile(filepath.Join(env.CertDir, "ca.crt"))))
		web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		post := func(url, body string) string {
			response, err := web.Post(url, "application/json", strings.NewReader(body))
			Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			return string(Must(io.ReadAll(response.Body)))
		}
		Expect(post(url, "{")).To(Say(`"allowed":false`, `"code":400`))
		Expect(post(url, `{"request":{"resource":{"group":"apps","resource":"deployments"},"namespace":"`+app.Name+`","operation":"CREATE"}}`)).To(Say("has no object"))
		Expect(post(url, strings.Repeat(" ", 7<<20))).To(Say("limit is 7340032 bytes"))
		Expect(post("https://"+env.MemberWebhook+"/members/guess/workloads", "{}")).To(Say("404"))
		Expect(post("https://"+env.MemberWebhook+"/hub/operations", "{}")).To(Say("404"))
	})
})
