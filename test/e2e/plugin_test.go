package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// pluginJSON decodes the standard output of a verb that is run with -o json.
func pluginJSON[T any](args ...string) (result T) {
	GinkgoHelper()
	Expect(json.Unmarshal(Must(env.Command(ctx, "kubectl", append(append([]string{"driftguard"}, args...), "-o", "json")...).Output()), &result)).To(Succeed())
	return result
}

var _ = Describe("The plugin", func() {
	It("previews and protects an application", func() {
		app := env.NewApp(v1.KindDeployment)
		protect := []string{"protect", app.Name, "--config", "east-west", "--namespaces", app.Name, "-l", "tier=front"}
		Expect(env.Plugin(append(protect, "--dry-run")...)).To(Say("Deployment "+app.Name+"/web", "ExpectedRoleMatched", "nothing has changed"))
		Expect(env.Plugin("status", app.Name)).Error().To(Mention("there is no DisasterInstance"))
		Expect(env.Plugin(append(protect, "--yes", "--member-context", "west=west")...)).To(Say("is Protected"))
		Expect(env.Hub.Delete(ctx, app.Instance())).To(Succeed())
		Expect(env.Plugin("protect", "x", "--config", "none", "--namespaces", "x")).Error().To(Mention("DisasterConfig none does not exist"))
	})

	It("shows the fleet worst first, echoes the conditions, and watches", func() {
		healthy, failed := env.Protected(), env.Protected().Drift(v1.ReasonBothStandby)
		Expect(env.Plugin("status")).To(And(MatchRegexp(`(?s)%s +Failed +east +BothStandby +locked.*%s +Protected`, failed.Name, healthy.Name), Not(Say("\x1b"))))

		shown := pluginJSON[struct {
			Conditions       []metav1.Condition
			ConditionSummary struct{ RoleDrift metav1.Condition }
		}]("status", failed.Name)
		roleDrift := *meta.FindStatusCondition(failed.Status().Conditions, v1.ConditionRoleDrift)
		Expect(shown.ConditionSummary.RoleDrift).To(Equal(roleDrift))
		Expect(shown.Conditions).To(ContainElement(roleDrift))
		Expect(env.Plugin("status", "-o", "yaml")).To(Say("roleDrift:"))
		Expect(env.Plugin("status", "-o", "wide")).Error().To(Mention("json or yaml"))
		Expect(env.Plugin("__complete", "explain", "")).To(Say(healthy.Name))

		ctx, stop := context.WithCancel(ctx)
		watch, out := env.Command(ctx, "kubectl", "driftguard", "status", failed.Name, "--watch"), gbytes.NewBuffer()
		watch.Stdout = out
		Expect(watch.Start()).To(Succeed())
		DeferCleanup(func() { stop(); _ = watch.Wait() })
		Eventually(out).Should(gbytes.Say("Failed"))
		Expect(failed.Scale(env.East, 3)).To(Succeed())
		Eventually(out).Should(gbytes.Say("Protected"))
	})

	It("explains a drift from the hub alone, with commands that work", func() {
		app := env.Protected().AwaitRemembered(3)
		Expect(app.Scale(Must(env.West.As("argocd")), 3)).To(Succeed())
		Expect(app.Scale(env.East, 0)).To(Succeed())
		Eventually(func() (string, error) { return env.Plugin("explain", app.Name) }).Should(And(
			MatchRegexp(`web +0 \(!\) +3 \(!\)`), Say("RoleReversed", `on west by "argocd"`, `on east by "admin"`, "s ago")))

		ways := pluginJSON[struct{ WaysOut []struct{ Command string } }]("explain", app.Name).WaysOut
		Expect(env.Kubectl("y\n", strings.Fields(ways[0].Command)[1:]...)).To(Say("Go ahead?", "ScaleUp", "west is the primary"))
		Expect(app.Status().FSMState).To(Equal(v1.StateActive))
	})

	It("runs each operation after showing its plan, and fails when the operation does", func() {
		app := env.NewApp(v1.KindDeployment)
		app.Protect(app.WithSync())
		Expect(env.Plugin("failover", app.Name, "--dry-run")).To(Say("scale east to zero", "sync from east to west"))
		Expect(env.Plugin("failover", app.Name)).Error().To(Mention("not confirmed"))
		Expect(operationsOf(app)).To(BeEmpty())
		Expect(env.Plugin("undo", app.Name, "--yes")).Error().To(Mention("is refused", "offers failover"))
		Expect(env.Plugin("sync", app.Name, "--type", "resource", "--yes")).Error().To(Mention("NoSyncConfigured"))

		for verb, end := range map[string]func(){
			"is done":   func() { app.EndJob(true) },
			"Cancelled": func() { Expect(env.Plugin("cancel", app.Name, "--yes")).To(Say("stop the synconce", "is done")) },
		} {
			output := make(chan string)
			go func() {
				output <- fmt.Sprintln(env.Plugin("sync", app.Name, "--yes"))
			}()
			Eventually(app.RunningJobs).Should(HaveLen(1))
			end()
			Eventually(output).Should(Receive(Say(verb)))
		}
		for _, step := range []struct {
			command string
			state   v1.State
		}{
			{"pause", v1.StatePaused}, {"failover --skip-final-sync", v1.StateActive}, {"undo", v1.StateProtected},
			{"resume", v1.StateProtected}, {"failover --force", v1.StateActive}, {"reprotect", v1.StateProtected},
		} {
			op := pluginJSON[v1.DisasterOperation](append(strings.Fields(step.command), app.Name, "--yes")...)
			Expect(op.Status.State).To(Equal(v1.Completed))
			Expect(app.Status().FSMState).To(Equal(step.state), step.command)
		}
	})

	It("sets and ends an override, whose reason stays text", func() {
		app := env.Protected().Drift(v1.ReasonRoleReversed)
		const reason = `"},$(x) \n`
		Must(env.Plugin("override", app.Name, "--for", "5m", "--reason", reason, "--yes"))
		Expect(app.Instance().Annotations).To(HaveKeyWithValue(v1.AnnotationOverrideReason, reason))
		Expect(app.Scale(env.West, 4)).To(Succeed())
		Must(env.Plugin("override", app.Name, "--end", "--yes"))
		Expect(app.Scale(env.West, 5)).To(BeRefused())
		Expect(env.Plugin("override", app.Name, "--for", "48h", "--reason", "x")).Error().To(Mention("at most 24h"))
	})

	It("fails a whole site over, and names what stayed", func() {
		a, b, locked := env.Protected(), env.Protected(), env.Protected().Drift(v1.ReasonBothStandby)
		Expect(env.Plugin("failover", "--all", "--from", "east", "--concurrency", "2", "--yes")).Error().
			To(Mention("2 moved, 1 did not", "repair "+locked.Name))
		Expect([]string{a.Counts(), b.Counts(), locked.Counts()}).To(HaveExactElements("0/3", "0/3", "0/0"))
	})

	// The hub serves as a third cluster, reached as a remote one.
	It("joins a cluster with few rights, again, and leaves nothing behind", func() {
		Expect(sandbox.Decode([]byte(Must(env.Plugin("join", "third", "--dry-run"))))).To(HaveLen(8))
		Expect(env.Plugin("join", "third", "--member-context", "nowhere")).Error().To(Mention(`no context "nowhere"`))
		Expect(env.Plugin("join", "third", "--member-context", "hub", "--server", "https://"+sandbox.FreeAddress(), "--timeout", "2s")).Error().
			To(Mention("Connected=False (Unreachable)"))
		Expect(env.Plugin("join", "third", "--member-context", "hub")).To(Say("third is Enforcing", "expires"))
		for _, name := range []string{"third", "east"} {
			Expect(env.Plugin("join", name, "--member-context", "west")).Error().To(Mention("another cluster", "--replace"))
		}

		as := "--as=system:serviceaccount:disaster-system:driftguard-member"
		for _, action := range []string{"get secrets", "update deployments", "delete deployments", "update validatingwebhookconfigurations/driftguard-hub"} {
			Expect(env.Kubectl("", append([]string{"auth", "can-i", as}, strings.Fields(action)...)...)).Error().To(Mention("no"), action)
		}

		Expect(env.Plugin("leave", "third", "--yes")).To(And(Say("third has left"), Not(Say("stay"))))
		Expect(configurationOf(env.Hub).UID).To(BeEmpty())
		awaitGone(env.Hub, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "driftguard-member"}})
		awaitGone(env.Hub, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: "third-kubeconfig"}})
	})

	It("cleans a member up with no hub", func() {
		app := env.Protected().AwaitRemembered(3).Drift(v1.ReasonRoleReversed)
		Expect(env.Plugin("leave", "west", "--yes")).Error().To(Mention("in use"))
		restart := env.StopManager()
		DeferCleanup(func() {
			Expect(env.Join(ctx, env.West, env.West.Config.Host)).To(Succeed())
			restart()
			Eventually(func() string { return string(configurationOf(env.West).UID) }).ShouldNot(BeEmpty())
		})
		Expect(env.Plugin("cleanup", "--yes")).Error().To(Mention("--context"))
		Must(env.Plugin("cleanup", "--context", "west", "--yes"))
		Eventually(func() error { return app.Scale(env.West, 0) }).Should(Succeed())
		Expect(env.Kubectl("", "--context", "west", "get", "-A", "-o", "name", "validatingwebhookconfigurations,clusterroles,clusterrolebindings,roles,rolebindings,sa,cm,secrets")).
			NotTo(Say("driftguard"))
	})
})
