// Package enforcement holds both forms of enforcement against the same cases. west runs the oldest supported Kubernetes.
package enforcement

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const gkeAutoscaler = "system:vpa-recommender"

var (
	ctx = context.Background()
	env Env
)

func TestEnforcement(t *testing.T) { Run(t, "enforcement") }

var _ = BeforeSuite(func() {
	if os.Getenv("OLDER_ASSETS") == "" {
		Lacks("an older kube-apiserver in OLDER_ASSETS, which make test sets")
	}
	env = Start(sandbox.Options{WestAssets: os.Getenv("OLDER_ASSETS")})
	Expect(env.UpWith(ctx, "--autoscalers="+gkeAutoscaler)).To(Succeed())
	Expect(env.Pair(ctx, "west", "east")).To(Succeed())
})

var _ = JustAfterEach(func() { env.ReportLogs() })

func merge(patch string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...))
}

// enforceBy returns once both members enforce in a form, and in no other.
func enforceBy(form v1.Enforcement) {
	GinkgoHelper()
	members := []*v1.MemberCluster{{}, {}}
	for n, c := range []*sandbox.Cluster{env.East, env.West} {
		members[n].Name = c.Name
		Expect(env.Hub.Patch(ctx, members[n], merge(`{"spec":{"enforcement":%q}}`, form))).To(Succeed())
	}
	for n, c := range []*sandbox.Cluster{env.East, env.West} {
		Eventually(func(g Gomega) {
			mc := members[n]
			g.Expect(env.Hub.Get(ctx, client.ObjectKeyFromObject(mc), mc)).To(Succeed())
			g.Expect(meta.FindStatusCondition(mc.Status.Conditions, v1.ConditionEnforcing)).To(And(HaveField("ObservedGeneration", mc.Generation), HaveField("Status", BeEquivalentTo("True"))))
		}).Should(Succeed())
		Expect(installed(c)).To(HaveLen(map[v1.Enforcement]int{v1.EnforcementWebhook: 1, v1.EnforcementPolicy: 4}[form]))
	}
}

// installed returns the objects by which a cluster enforces.
func installed(c *sandbox.Cluster) []string {
	GinkgoHelper()
	out := Must(env.Kubectl("", "--context", c.Name, "get", "validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name"))
	return slices.DeleteFunc(strings.Fields(out), func(name string) bool {
		return !strings.HasSuffix(name, "/driftguard") && !strings.HasSuffix(name, "/driftguard-warnings")
	})
}

func failedOver() *App {
	GinkgoHelper()
	app := env.Protected().AwaitRemembered(3)
	app.Do(Op(v1.OperationFailover))
	return app
}
