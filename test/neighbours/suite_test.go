// Package neighbours runs driftguard beside the real Argo Rollouts and KEDA.
package neighbours

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var (
	ctx = context.Background()
	env Env

	failover, undo = Op(v1.OperationFailover), Op(v1.OperationUndo)
)

func TestNeighbours(t *testing.T) { Run(t, "neighbours") }

var _ = BeforeSuite(func() {
	bin := os.Getenv("NEIGHBOUR_BIN")
	for _, name := range []string{"rollouts-controller", "keda-operator", "crds"} {
		if _, err := os.Stat(filepath.Join(bin, name)); err != nil {
			Lacks(name + " in NEIGHBOUR_BIN: see docs/architecture.md")
		}
	}
	Require("kube-controller-manager")
	env = Start(sandbox.Options{})
	Expect(env.Up(ctx)).To(Succeed())

	for name, value := range map[string]string{"WATCH_NAMESPACE": "", "POD_NAMESPACE": "default", "KEDA_CLUSTER_OBJECT_NAMESPACE": "default"} {
		GinkgoT().Setenv(name, value)
	}
	for _, c := range []*sandbox.Cluster{env.East, env.West} {
		Must(env.Kubectl("", "--context", c.Name, "apply", "--server-side", "-f", filepath.Join(bin, "crds")))
		Must(env.Kubectl("", "--context", c.Name, "wait", "--for=condition=Established", "crd", "--all"))
		DeferCleanup(Must(c.StartControllers()))
		Must(c.StartBeside(filepath.Join(bin, "rollouts-controller"), "--healthzPort=-1", "--metricsPort=-1"))
		Must(c.StartBeside(filepath.Join(bin, "keda-operator"), "--cert-dir="+c.CertDir(),
			"--enable-prometheus-metrics=false", "--health-probe-bind-address=0", "--metrics-service-bind-address=127.0.0.1:0"))
	}
})

var _ = JustAfterEach(func() { env.ReportLogs() })

// aroundAndFenced takes an application through a failover, an undo and a fence. settled waits until it runs on one side alone.
func aroundAndFenced(app *App, settled func(on *sandbox.Cluster)) {
	GinkgoHelper()
	census := app.WatchPods()
	By("failing over")
	app.Do(failover)
	settled(env.West)
	By("going back")
	app.Do(undo)
	settled(env.East)
	Expect(census()).To(Say("overlaps=0"))

	By("fencing")
	mend := env.Cut(env.East)
	app.Do(Forced(failover))
	mend()
	Eventually(app.Status).Should(HaveField("FencedCluster", BeEmpty()))
	settled(env.West)
	app.Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
	Eventually(app.Condition(v1.ConditionAligned)).Should(HavePrefix("True"))
}

// only returns "east/west" with a value on one side, and another on the other.
func only(on *sandbox.Cluster, there, elsewhere string) string {
	if on == env.East {
		return there + "/" + elsewhere
	}
	return elsewhere + "/" + there
}
