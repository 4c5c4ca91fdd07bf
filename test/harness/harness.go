// Package harness is what the Ginkgo suites share: a sandbox that cleans up
// after itself, a protected application, and matchers for refusals.
package harness

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/test/sandbox"
)

// ManagerUser is the manager's identity on the hub.
const ManagerUser = "system:serviceaccount:disaster-system:driftguard"

var ctx = context.Background()

// Run runs a suite. The timeout is generous because no spec measures speed.
func Run(t *testing.T, name string) {
	if testing.Short() {
		t.Skip("-short leaves out what needs a cluster or another program")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	log.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	RunSpecs(t, name)
}

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Lacks fails the spec for want of something.
func Lacks(what string) {
	GinkgoHelper()
	Fail("this needs " + what)
}

// Require calls Lacks unless the binaries are among the assets.
func Require(binaries ...string) {
	GinkgoHelper()
	for _, binary := range binaries {
		if _, err := os.Stat(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), binary)); err != nil {
			Lacks(binary + " in KUBEBUILDER_ASSETS, which make test sets, with every binary if micromamba is installed")
		}
	}
}

// Must returns a value, and fails the spec on an error.
func Must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// Env is a sandbox within a suite.
type Env struct{ *sandbox.Sandbox }

// Start starts three empty clusters, which stop when the calling node is cleaned up.
func Start(o sandbox.Options) Env {
	GinkgoHelper()
	Require("etcd", "kube-apiserver", "kubectl")
	o.Root, o.Dir = Root(), GinkgoT().TempDir()
	if o.Assets == "" {
		o.Assets = os.Getenv("KUBEBUILDER_ASSETS")
	}
	s, err := sandbox.New(ctx, o)
	DeferCleanup(func() {
		s.Stop()
		for _, path := range Must(filepath.Glob(filepath.Join(s.Dir, "driftguard*.log"))) {
			Expect(string(Must(os.ReadFile(path)))).NotTo(MatchRegexp(`DATA RACE|[pP]anic`))
		}
	})
	Expect(err).NotTo(HaveOccurred())
	return Env{s}
}

// ReportLogs prints the end of each manager's log after a failed spec.
func (e Env) ReportLogs() {
	if e.Sandbox == nil || !CurrentSpecReport().Failed() {
		return
	}
	for _, path := range Must(filepath.Glob(filepath.Join(e.Dir, "driftguard*.log"))) {
		text := Must(os.ReadFile(path))
		GinkgoWriter.Printf("%s ends:\n%s\n", filepath.Base(path), text[max(0, len(text)-2000):])
	}
}

// Kubectl runs the real kubectl. An error holds all that it printed.
func (e Env) Kubectl(stdin string, args ...string) (string, error) {
	return e.Tool("kubectl", stdin, args...)
}

// Plugin runs kubectl driftguard.
func (e Env) Plugin(args ...string) (string, error) {
	return e.Kubectl("", append([]string{"driftguard"}, args...)...)
}

// Tool runs one of the assets. An error holds all that it printed.
func (e Env) Tool(binary, stdin string, args ...string) (string, error) {
	cmd := e.Command(ctx, binary, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return string(out), nil
}

// Member returns a getter for a condition of a MemberCluster, as "status/reason: message".
func (e Env) Member(name, conditionType string) func() string {
	return func() string {
		var mc v1.MemberCluster
		if err := e.Hub.Get(ctx, client.ObjectKey{Name: name}, &mc); err != nil {
			return err.Error()
		}
		return describe(mc.Status.Conditions, conditionType)
	}
}

func describe(conditions []metav1.Condition, conditionType string) string {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message)
	}
	return ""
}

// Lose hangs a member's API server until the returned function is called, or the spec ends.
func (e Env) Lose(c *sandbox.Cluster) (restore func()) {
	c.APIServer.Hang()
	restore = func() {
		c.APIServer.Resume()
		Eventually(e.Member(c.Name, v1.ConditionConnected)).Should(HavePrefix("True"))
		Eventually(e.Member(c.Name, v1.ConditionEnforcing)).Should(HavePrefix("True"))
	}
	DeferCleanup(restore)
	return restore
}

// Cut takes a member out of the hub's reach. Unlike a hang it is noticed at once, and the spec can still use the cluster.
func (e Env) Cut(c *sandbox.Cluster) (mend func()) {
	GinkgoHelper()
	Expect(e.Join(ctx, c, "https://"+sandbox.FreeAddress())).To(Succeed())
	Eventually(e.Member(c.Name, v1.ConditionConnected)).Should(HavePrefix("False/Unreachable"))
	mend = sync.OnceFunc(func() {
		Expect(e.Join(ctx, c, c.Config.Host)).To(Succeed())
		Eventually(e.Member(c.Name, v1.ConditionConnected)).Should(HavePrefix("True"))
		Eventually(e.Member(c.Name, v1.ConditionEnforcing)).Should(HavePrefix("True"))
	})
	DeferCleanup(mend)
	return mend
}

// StopManager kills the manager until the returned function is called, or the spec ends.
func (e Env) StopManager() (restart func()) {
	e.Manager.Kill()
	restart = func() {
		select {
		case <-e.Manager.Exited():
			Expect(e.Manager.Run(ctx)).To(Succeed())
		default:
		}
	}
	DeferCleanup(restart)
	return restart
}

// BeRefused matches a 403 from the webhook or a policy whose message holds all the given parts.
func BeRefused(parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{MatchError(apierrors.IsForbidden, "a 403"), MatchError(MatchRegexp("denied (the )?request")), Not(Mention("immutable"))}
	return And(append(matchers, Mention(parts...))...)
}

// Mention matches an error whose message holds all the given parts.
func Mention(parts ...string) types.GomegaMatcher { return MatchError(Say(parts...)) }

// Say matches a string that holds all the given parts.
func Say(parts ...string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}

// ServerMetrics returns an API server's metrics.
func ServerMetrics(c *sandbox.Cluster) string {
	return string(Must(c.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)))
}

// ManagerMetrics returns a manager's metrics.
func ManagerMetrics(m *sandbox.Manager) string {
	return Must(sandbox.Get(ctx, http.DefaultClient, "http://"+m.Metrics+"/metrics"))
}

// Sum adds up the counters or gauges of one name that have all the given labels, each as name=value.
func Sum(exposition, name string, labels ...string) (sum float64) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	for _, metric := range Must(parser.TextToMetricFamilies(strings.NewReader(exposition)))[name].GetMetric() {
		var has []string
		for _, pair := range metric.GetLabel() {
			has = append(has, pair.GetName()+"="+pair.GetValue())
		}
		if Must(ContainElements(labels).Match(has)) {
			sum += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return sum
}
