package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fluxcd/pkg/ssa/jsondiff"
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

// copyOf returns a copy of a folder of the repository, with some text replaced in one file.
func copyOf(folder, file string, replacements ...string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(dir, os.DirFS(filepath.Join(Root(), folder)))).To(Succeed())
	path := filepath.Join(dir, file)
	text := string(Must(os.ReadFile(path)))
	Expect(text).To(Say(replacements[0]))
	Expect(os.WriteFile(path, []byte(strings.NewReplacer(replacements...).Replace(text)), 0o600)).To(Succeed())
	return dir
}

func webhooksIn(c *sandbox.Cluster) []admissionregistrationv1.ValidatingWebhookConfiguration {
	GinkgoHelper()
	var list admissionregistrationv1.ValidatingWebhookConfigurationList
	Expect(c.List(ctx, &list)).To(Succeed())
	return list.Items
}

// expectUninstalled checks that the hub has only the user's own objects left.
func expectUninstalled() {
	GinkgoHelper()
	Expect(webhooksIn(env.Hub)).To(BeEmpty())
	Expect(env.Kubectl("", "get", "-o", "name", "validatingadmissionpolicies,validatingadmissionpolicybindings")).NotTo(Say("driftguard"))
	Expect(env.Kubectl("", "get", "-A", "-o", "name", "deploy,svc,sa,pdb,roles,rolebindings,clusterroles,clusterrolebindings,certificates,issuers")).NotTo(Say("driftguard"))
	var members v1.MemberClusterList
	Expect(env.Hub.List(ctx, &members)).To(Succeed())
	Expect(members.Items).To(And(HaveLen(3), HaveEach(HaveField("Finalizers", BeEmpty()))))
	Expect(env.Hub.Get(ctx, home("kept"), &v1.DisasterInstance{})).To(Succeed())
}

var _ = Describe("An installation", Ordered, func() {
	const (
		memberCRD = "crd/driftguard.io_memberclusters.yaml"
		namespace = "--namespace=" + v1.DefaultNamespace
	)
	var kept *App

	BeforeAll(func() {
		Require("helm")
		DeferCleanup(func() { env = Env{} })
		env = Start(sandbox.Options{})
		certs = startCertManager()
		mountCertificate()
		// The API server then refuses a pod of the manager or the Job that is not restricted.
		Expect(env.Hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: v1.DefaultNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
		}})).To(Succeed())
	})

	It("is made with helm install, and upgraded with its CRDs", func() {
		older := copyOf("charts/driftguard", "files/"+memberCRD, "    singular:", "    shortNames: [older]\n    singular:")
		shortNames := func() (string, error) {
			return env.Kubectl("", "get", "crd", "memberclusters.driftguard.io", "-o", "jsonpath={.spec.names.shortNames}")
		}
		Must(helm("install", "driftguard", older, namespace))
		Expect(shortNames()).To(Say("older"))
		Eventually(func() []byte { return bundle(env.Hub, "driftguard-hub") }).ShouldNot(BeEmpty())

		Must(helm("upgrade", "driftguard", chart, namespace, "--set", "image.tag=next,memberListener.url=https://"+env.MemberWebhook))
		Expect(shortNames()).NotTo(Say("older"))
		Expect(bundle(env.Hub, "driftguard-hub")).NotTo(BeEmpty(), "the upgrade dropped the injected CA")
		startManager()
	})

	It("takes members with join, and refuses a drift", func() {
		plugin("join", "east", "--member-context", "east")
		plugin("join", "west", "--member-context", "west")
		plugin("join", "hub", "--local")
		Expect(env.Pair(ctx, "east", "west")).To(Succeed())

		kept = &App{Env: env, Name: "kept", Kind: v1.KindDeployment}
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: kept.Name}})).To(Succeed())
		}
		kept.Add("web", 3)
		plugin("protect", kept.Name, "--config", "east-west", "--namespaces", kept.Name, "--yes")
		kept.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		kept.Settled()
		kept.Drift(v1.ReasonBothStandby)
		Expect(kept.Scale(env.West, 3)).To(BeRefused("BothStandby"))
		Expect(kept.Try(Op(v1.OperationFailover))).To(BeRefused("BothStandby"))
	})

	It("lets Helm release into a locked namespace", func() { releasesUnderLock("helm", withHelm, "field is immutable") })

	It("lets Flux release into a locked namespace", func() {
		app := releasesUnderLock("flux", withFlux, "is refused")

		By("ignoring the count, which Flux does only after a dry run that has it")
		Expect(flux(app, env.West, "replicas=3,image=shop:5", jsondiff.IgnoreRule{Paths: []string{"/spec/replicas"}})).To(Mention("dry-run", "from 0 to 3 on west is refused"))
	})

	It("renews the leaf and then the root with no failed call and no restart", renewsUnderWrites)

	It("leaves no webhook or policy after helm uninstall, and keeps the CRDs", func() {
		plugin("join", "hub", "--local", "--enforcement", "Policy")
		log := uninstallWith(env.Command(ctx, "helm", "uninstall", "driftguard", namespace))
		for _, c := range []*sandbox.Cluster{env.Hub, env.East, env.West} {
			Expect(log).To(MatchRegexp(c.Name + ": the (webhook configuration|policy) is removed"))
			Expect(webhooksIn(c)).To(BeEmpty())
			Expect(env.Member(c.Name, v1.ConditionEnforcing)()).To(HavePrefix("False/Uninstalled"))
		}
		expectUninstalled()
		Expect(kept.Scale(env.West, 3, client.DryRunAll)).To(Succeed())
	})

	It("is made again with kustomize, and takes up the lock", func() {
		// No garbage collector runs here, and the deleted Certificates' requests hold the names that new ones need.
		Must(env.Kubectl("", "delete", "certificaterequests", "--all", namespace))
		config := copyOf("config", "exposed/kustomization.yaml",
			"https://driftguard.example.com", "https://"+strings.Replace(env.MemberWebhook, "127.0.0.1", "localhost", 1),
			"driftguard.example.com", "localhost",
			"patches:", "images:\n  - {name: driftguard, newTag: next}\npatches:")
		Must(env.Kubectl("", "apply", "--server-side", "-k", filepath.Join(config, "exposed")))
		startManager()
		Expect(env.AwaitEnforcing(ctx, "hub", "east", "west")).To(Succeed())
		Expect(kept.Scale(env.West, 3)).To(BeRefused("BothStandby"))
	})

	It("does not wait for a hung member in make undeploy, and says how to clean it", func() {
		env.West.APIServer.Hang()
		DeferCleanup(env.West.APIServer.Resume)
		undeploy := exec.Command("make", "-C", Root(), "undeploy")
		undeploy.Env = append(env.Command(ctx, "kubectl").Env, "PATH="+env.Assets+string(os.PathListSeparator)+os.Getenv("PATH"))

		Expect(uninstallWith(undeploy)).To(Say("west: the webhook configuration stays", "kubectl driftguard cleanup"))
		Expect(env.Member("west", v1.ConditionEnforcing)()).To(HavePrefix("False/WebhookLeftBehind"))
		Expect(webhooksIn(env.East)).To(BeEmpty())
		expectUninstalled()

		env.West.APIServer.Resume()
		plugin("cleanup", "--context", "west", "--yes")
		Expect(webhooksIn(env.West)).To(BeEmpty())
	})
})
