package enforcement

import (
	"net"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

func wakes(app *App, c *sandbox.Cluster) func() error {
	return func() error { return app.Scale(c, 9, client.DryRunAll) }
}

// withoutPolicyRights gives a cluster the member's role of the last release.
func withoutPolicyRights(c *sandbox.Cluster) {
	GinkgoHelper()
	var role rbacv1.ClusterRole
	Expect(c.Get(ctx, client.ObjectKey{Name: "driftguard-member"}, &role)).To(Succeed())
	role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "validatingadmissionpolicies") })
	Expect(c.Update(ctx, &role)).To(Succeed())
}

var _ = Describe("With policies", func() {
	BeforeEach(func() { enforceBy(v1.EnforcementPolicy) })

	It("a lock follows a drift, and each command in its refusal leads on", func() {
		app := env.Protected().AwaitRemembered(3).Drift(v1.ReasonRoleReversed)
		Eventually(wakes(app, env.East)).Should(BeRefused("RoleReversed"))
		commands := Commands(wakes(app, env.East)().Error())
		command := func(part string) string {
			return commands[slices.IndexFunc(commands, func(c string) bool { return strings.Contains(c, part) })]
		}

		Must(env.Shell(command("driftguard override")))
		Expect(wakes(app, env.East)()).To(Succeed())
		Must(env.Plugin("override", app.Name, "--end", "--yes"))
		Expect(wakes(app, env.East)()).To(BeRefused("RoleReversed"))

		Must(env.Shell(command("--to west")))
		Expect(app.Scale(env.West, 5)).To(Succeed())
		Expect(wakes(app, env.East)()).To(BeRefused("has failed over"))

		env.StopManager()
		Must(env.Shell(command("label namespace")))
		Eventually(wakes(app, env.East)).Should(Succeed())
	})

	It("a failover leaves no moment in which the old primary can be woken, and promote needs no hub", func() {
		app, strict := env.Protected(), env.Protected(InMode(v1.ModeStrict))
		Expect(wakes(strict, env.West)()).To(BeRefused("Strict"))
		op := app.AwaitRemembered(3).Submit(Op(v1.OperationFailover))
		Eventually(func() int32 { return app.Get(env.East, "web").Replicas }, time.Minute, 5*time.Millisecond).Should(BeZero())
		withoutGap(func() { op.Completes() }, &scene{app, [2]*sandbox.Cluster{env.West, env.East}})

		strict.AwaitRemembered(3)
		env.StopManager()
		Expect(wakes(app, env.East)()).To(BeRefused("has failed over", "kubectl driftguard undo "+app.Name))
		Must(env.Plugin("promote", strict.Name, "--context", "west", "--yes"))
		Expect(strict.Counts()).To(Equal("3/3"))
	})

	It("a move waits neither for a lost member, nor for one whose policy cannot be written", func() {
		app := env.Protected().AwaitRemembered(3)
		env.Enforcement = v1.EnforcementPolicy
		DeferCleanup(func() { env.Enforcement = "" })
		DeferCleanup(func() {
			Must(env.Grant(ctx, env.West))
			enforceBy(v1.EnforcementPolicy)
		})
		env.Cut(env.East)
		withoutPolicyRights(env.West)
		app.Do(Forced(Op(v1.OperationFailover)))
		Expect(env.Manager.Log()).NotTo(MatchRegexp(`not seen to enforce.*` + app.Name + `-failover`))
	})

	It("the fence on an old primary that returns outlasts its old policy", func() {
		app := env.Protected().AwaitRemembered(3)
		env.Enforcement = v1.EnforcementPolicy
		DeferCleanup(func() { env.Enforcement = "" })
		env.Cut(env.East)
		app.Do(Forced(Op(v1.OperationFailover)))

		Expect(env.Join(ctx, env.East, env.East.Config.Host)).To(Succeed())
		// As GitOps heals it. The old policy admits that.
		Eventually(func() v1.ClusterName {
			_ = app.Scale(env.East, 3)
			return app.Status().FencedCluster
		}, time.Minute, 200*time.Millisecond).Should(BeEmpty())
		Expect(app.Scale(env.East, 3)).To(BeRefused("has failed over"))
		Expect(app.Counts()).To(Equal("0/3"))
	})

	It("they are put back after an edit or a deletion", func() {
		app := env.Protected(InMode(v1.ModeStrict))
		state := func() (string, error) {
			return env.Kubectl("", "--context", "west", "get", "validatingadmissionpolicy/driftguard", "validatingadmissionpolicybinding/driftguard", "-o", "jsonpath={.items[*].spec}")
		}
		before := Must(state())
		for _, damage := range [][]string{
			{"patch", "validatingadmissionpolicy", "driftguard", "--type=merge", "-p", `{"spec":{"validations":[{"expression":"true"}]}}`},
			{"patch", "validatingadmissionpolicybinding", "driftguard", "--type=merge", "-p", `{"spec":{"matchResources":{"objectSelector":{"matchLabels":{"no":"one"}}}}}`},
			{"delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", "driftguard", "--wait=false"},
		} {
			Must(env.Kubectl("", append(damage, "--context", "west")...))
			Eventually(state).Should(Equal(before))
		}
		Eventually(wakes(app, env.West)).Should(BeRefused("Strict"))
	})
})

// The hub serves as a third cluster, reached as a remote one.
var _ = Describe("A member", func() {
	join := func(args ...string) (string, error) {
		return env.Plugin(append([]string{"join", "hub", "--member-context", "hub"}, args...)...)
	}
	BeforeEach(func() {
		// join then need not wait for a lasting token.
		Require("kube-controller-manager")
		DeferCleanup(Must(env.Hub.StartControllers()))
	})

	It("joins by policy a manager that has no member URL and no listener, and leaves nothing behind", func() {
		enforceBy(v1.EnforcementPolicy)
		args, restart := env.Manager.Args, env.StopManager()
		DeferCleanup(func() {
			env.Manager.Kill()
			env.Manager.Args = args
		})
		env.Manager.Args = append(slices.Clone(args), "--member-webhook-url=")
		restart()
		Expect(net.Dial("tcp", env.MemberWebhook)).Error().To(Mention("refused"))

		Expect(join("--enforcement", "proxy")).Error().To(Mention("neither Webhook nor Policy"))
		Expect(join()).To(Say("is to enforce by policy", "hub is Enforcing"))
		Expect(env.Kubectl("", "get", "membercluster", "hub", "-o", "jsonpath={.spec.enforcement}")).To(Equal("Policy"))
		Expect(join("--enforcement", "webhook")).Error().To(Mention("no --member-webhook-url"))
		Expect(installed(env.Hub)).To(HaveLen(4), "they stay until the webhook works")

		Must(env.Plugin("leave", "hub", "--yes"))
		Expect(installed(env.Hub)).To(BeEmpty())
	})

	It("with an older role keeps a current webhook until the advised join, and loses both forms to cleanup", func() {
		Must(join())
		Expect(env.Pair(ctx, "east", "hub")).To(Succeed())
		DeferCleanup(func() { Must(env.Plugin("leave", "hub", "--yes")) })
		DeferCleanup(func() { Must(env.Kubectl("", "delete", "disasterconfig", "east-hub")) })
		withoutPolicyRights(env.Hub)
		Must(env.Kubectl("", "patch", "membercluster", "hub", "--type=merge", "-p", `{"spec":{"enforcement":"Policy"}}`))
		enforcing := env.Member("hub", v1.ConditionEnforcing)
		Eventually(enforcing).Should(HavePrefix("False/NoPermission"))

		app := env.NewApp(v1.KindDeployment)
		Must(env.Kubectl("", "create", "namespace", app.Name))
		Expect(env.Hub.Create(ctx, app.Workload("web", 0))).To(Succeed())
		di := app.NewInstance(InMode(v1.ModeStrict), func(di *v1.DisasterInstance) { di.Spec.Config = "east-hub" })
		Expect(env.Hub.Create(ctx, di)).To(Succeed())
		DeferCleanup(func() error { return env.Hub.Delete(ctx, di) })
		Eventually(wakes(app, env.Hub)).Should(BeRefused("admission webhook", "Strict"))

		Expect(env.Follow(enforcing())).To(Say("hub is Enforcing"))
		Expect(wakes(app, env.Hub)()).To(BeRefused("ValidatingAdmissionPolicy", "Strict"))
		Must(env.Plugin("cleanup", "--context", "hub", "--yes"))
		Expect(installed(env.Hub)).To(BeEmpty())
	})
})
