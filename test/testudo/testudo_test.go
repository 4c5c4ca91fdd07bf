package testudo

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var _ = Describe("Testudo's own writes", func() {
	var s shop
	BeforeEach(func() { s = newShop() })
	AfterEach(func() { Expect(s.Events(v1.ReasonRoleDriftDetected)()).To(BeEmpty()) })

	It("pass in a failover, an undo, another failover and a reprotect", func() {
		run(s.operation("failover"), s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West))
		Expect(s.Scale(env.East, 3)).To(BeRefused("has failed over", "kubectl driftguard override"))
		Expect(s.Scale(env.West, 0)).To(BeRefused("has failed over"))
		run(s.operation("undo"), s.move(v1.StateActive, v1.StateProtected, env.West, env.East))
		run(s.operation("failover"), s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West))
		run(s.operation("reprotect"), func() {
			s.become(v1.StateFailingBack, "west", "east")
			Expect(Must(env.East.As("system:serviceaccount:velero:velero")).Create(ctx, s.Workload("restored", 0))).To(Succeed())
			s.become(v1.StateProtected, "west", "east")
		})
		Expect(s.Counts()).To(Equal("0/3"))
	})

	It("pass in a cancelled failover, while everybody else's are refused", func() {
		run(s.operation("failover"), func() {
			s.scale(env.East, 0)
			Expect(s.Scale(env.East, 3)).To(BeRefused("is running the failover"))
			Expect(s.Scale(env.West, 3)).To(BeRefused("is running the failover"))
			Expect(s.Scale(Must(env.West.As("system:serviceaccount:velero:velero")), 3, client.DryRunAll)).To(Succeed())
			run(s.operation("cancel"), func() { s.scale(env.East, 3) })
		})
		Expect(s.Scale(env.East, 5)).To(Succeed())
	})

	It("pass in the failover of a group", func() {
		other := newShop()
		create(object(testudo.KindGroup, "site", "{levels: [[%s], [%s]]}", s.Name, other.Name))
		run(object(testudo.KindOperation, "", "{groupName: site, operationType: failover}"), func() {
			run(s.operation("failover"), s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West))
			other.move(v1.StateFailingOver, v1.StateActive, env.East, env.West)()
		})
		Expect(other.Counts()).To(Equal("0/3"))
	})

	It("pass in a drill, which is warned of only without a namespace mapping", func() {
		var warnings []string
		mapped := object(testudo.KindOperation, "", "{instanceName: %s, operationType: drill, drillConfig: {namespaceMapping: {%[1]s: rehearsal}}}", s.Name)
		Expect(env.Hub.Create(sandbox.WithWarnings(ctx, &warnings), mapped, client.DryRunAll)).To(Succeed())
		Expect(warnings).To(BeEmpty())
		Expect(env.Hub.Create(sandbox.WithWarnings(ctx, &warnings), s.operation("drill"), client.DryRunAll)).To(Succeed())
		Expect(warnings).To(ConsistOf(Say("no namespace mapping")))
		run(s.operation("drill"), func() { s.scale(env.West, 3) })
		run(s.operation("drill-cleanup"), func() { s.scale(env.West, 0) })
	})
})

var _ = Describe("A drift", func() {
	It("is refused its operations, triggers and scaling before Testudo's status has changed", func() {
		s, healthy := newShop(), newShop()
		create(object(testudo.KindGroup, "site", "{levels: [[%s], [%s]]}", healthy.Name, s.Name))
		data, resources := create(object("DataSync", s.Name, "{instance: %s}", s.Name)), create(object("ResourceSync", s.Name, "{instance: %s}", s.Name))
		Expect(s.Scale(env.East, 0)).To(Succeed())

		for _, t := range []v1.OperationType{"failover", "reprotect", "undo", "synconce", "syncdata", "syncresource"} {
			Expect(env.Hub.Create(ctx, s.operation(t))).To(And(BeRefused("BothStandby", "--context east"), Not(Mention("repair"))))
		}
		Expect(env.Hub.Create(ctx, s.operation("pause"), client.DryRunAll)).To(Succeed())
		Expect(env.Hub.Create(ctx, object(testudo.KindOperation, "", "{groupName: site, operationType: failover}"))).
			To(BeRefused("DisasterGroup site", "disaster-system/"+s.Name+" has"))
		const trigger = `{"spec":{"trigger":{"manual":"2026-01-01T00:00:00Z"}}}`
		Expect(update(env.Hub, data, trigger)).To(BeRefused("triggering DataSync"))
		Expect(update(env.Hub, resources, trigger)).To(BeRefused("triggering ResourceSync"))
		Expect(update(env.Hub, data, `{"spec":{"trigger":{"schedule":"@hourly"}}}`)).To(Succeed())
		Expect(s.Scale(env.West, 3)).To(BeRefused("BothStandby"))

		Eventually(s.locked).Should(Equal(1.0))
		Eventually(s.Events(v1.ReasonRoleDriftDetected)).Should(HaveLen(1))
		Expect(s.Scale(env.East, 3)).To(Succeed())
		Expect(env.Hub.Create(ctx, s.operation("failover"), client.DryRunAll)).To(Succeed())
		Eventually(s.locked).Should(BeZero())
	})

	It("that Testudo reports holds until Testudo clears it, and the plugin shows and overrides it", func() {
		s := newShop()
		setStatus(s.instance, `{"fsmState":"Failed","reason":"RoleDriftDetected","conditions":[{"type":"RoleDrift","status":"True","reason":"RoleReversed","message":"as Testudo says"}]}`)
		Expect(env.Hub.Create(ctx, s.operation("failover"))).To(BeRefused("until its operator sees"))

		Expect(env.Plugin("status")).To(MatchRegexp(s.Name + ` +Failed +east +RoleReversed +locked`))
		Expect(env.Plugin("status", s.Name, "-o", "json")).To(Say(`"roleDrift"`, "as Testudo says"))
		Expect(env.Plugin("explain", s.Name)).To(And(Say("Deployment "+s.Name+"/web", "members now show RoleDrift=False", "The drift has ended"), Not(Say("repair"))))
		Expect(env.Plugin("preflight", s.Name)).To(MatchRegexp(`Skeleton +Pass`))
		for _, verb := range [][]string{{"failover", s.Name}, {"repair", s.Name, "--to=west"}, {"join", "x", "--local"}} {
			Expect(env.Plugin(verb...)).Error().To(Mention("Testudo runs operations"))
		}

		Expect(update(env.Hub, s.instance, `{"metadata":{"annotations":{"driftguard.io/override-until":"soon"}}}`)).To(BeRefused("RFC 3339"))
		// The annotations are the user's write, not the manager's.
		delete(written, s.instance)
		Must(env.Plugin("override", s.Name, "--reason", "the primary is gone", "--yes"))
		Expect(env.Hub.Create(ctx, s.operation("failover"), client.DryRunAll)).To(Succeed())
		Eventually(s.Events(v1.ReasonOverrideSet)).Should(ConsistOf(Say("the primary is gone")))
	})

	It("stays locked with the primary lost, and does not stop Testudo with the manager down", func() {
		s := newShop()
		Expect(s.Scale(env.East, 0)).To(Succeed())
		Eventually(s.locked).Should(Equal(1.0))
		env.East.APIServer.Hang()
		DeferCleanup(env.East.APIServer.Resume)
		Expect(env.Hub.Create(ctx, s.operation("failover"))).To(BeRefused("east cannot be read", "override"))
		env.East.APIServer.Resume()

		Eventually(func() error { return s.Scale(env.West, 3, client.DryRunAll) }).Should(Mention(`webhook "locked.`))
		env.StopManager()
		Expect(s.Scale(env.West, 3)).To(Mention("failed calling webhook"))
		run(s.operation("failover"), s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West))
	})

	It("enforces by policy in a Cluster that asks for it, and does not stop Testudo there", func() {
		s, west := newShop(), object(testudo.KindCluster, "west", "{}")
		for stored := range written {
			if stored.GetKind() == west.GetKind() && stored.GetName() == "west" {
				west = stored
			}
		}
		enforceBy := func(form string) {
			Expect(update(env.Hub, west, `{"metadata":{"annotations":{%q:%q}}}`, v1.AnnotationEnforcement, form)).To(Succeed())
			Eventually(func() (string, error) {
				return env.Kubectl("", "--context", "west", "get", "validatingwebhookconfiguration,validatingadmissionpolicy", "driftguard", "--ignore-not-found", "-o", "name")
			}).Should(MatchRegexp(`^validating\w*` + form + `\S*\n$`))
		}
		enforceBy("policy")
		DeferCleanup(enforceBy, "webhook")

		Expect(s.Scale(env.East, 0)).To(Succeed())
		wake := func() error { return s.Scale(env.West, 3, client.DryRunAll) }
		Eventually(wake).Should(BeRefused("ValidatingAdmissionPolicy", "BothStandby", "Take one of these ways out"))
		env.StopManager()
		Expect(wake()).To(BeRefused("BothStandby"))
		run(s.operation("failover"), s.move(v1.StateFailingOver, v1.StateActive, env.East, env.West))
	})

	It("covers every namespace but the system's when the instance names none", func() {
		app := env.NewApp(v1.KindDeployment)
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			Expect(c.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"labels":{"everywhere":"yes"}}}`))).To(Succeed())
		}
		s := protect(app, `{config: east-west, labelSelector: {matchLabels: {everywhere: "yes"}}}`)
		Expect(s.Scale(env.East, 0)).To(Succeed())
		Expect(s.Scale(env.West, 3)).To(BeRefused("BothStandby"))

		system := (&App{Name: metav1.NamespaceSystem, Kind: v1.KindDeployment}).Workload("dns", 1)
		system.GetLabels()["everywhere"] = "yes"
		Expect(env.West.Create(ctx, system)).To(Succeed())
		DeferCleanup(func() error { return env.West.Delete(ctx, system) })
		Expect(env.Hub.Create(ctx, s.operation("failover"))).To(BeRefused("RoleReversed"), "it is sampled all the same")
	})
})

var _ = Describe("A Cluster with a token", func() {
	It("needs the flag, works raw or in base64, and loses its webhook when it is deleted", func() {
		token := Must(env.Grant(ctx, env.Hub))
		third := object(testudo.KindCluster, "third", "{endpoint: %q, token: %q}", env.Hub.Config.Host, token)
		third.SetNamespace("")
		create(third)
		connected := func() float64 { return Sum(ManagerMetrics(env.Manager), "driftguard_member_connected", "member=third") }
		Eventually(env.Manager.Log).Should(Say("--testudo-insecure-skip-tls-verify"))
		Expect(connected()).To(BeZero())

		restart := env.StopManager()
		env.Manager.Args = append(env.Manager.Args, "--testudo-insecure-skip-tls-verify")
		restart()
		Eventually(connected).Should(Equal(1.0))
		Expect(update(env.Hub, third, `{"spec":{"token":"wrong.token"}}`)).To(Succeed())
		Eventually(connected).Should(BeZero())
		Expect(update(env.Hub, third, `{"spec":{"token":%q}}`, base64.StdEncoding.EncodeToString([]byte(token)))).To(Succeed())
		Eventually(connected).Should(Equal(1.0))
		Expect(env.Manager.Log()).NotTo(Say(token))

		configuration := func() error {
			_, err := env.Kubectl("", "get", "validatingwebhookconfiguration", "driftguard")
			return err
		}
		Eventually(configuration).Should(Succeed())
		delete(written, third)
		Expect(env.Hub.Delete(ctx, third)).To(Succeed())
		Eventually(configuration).Should(Mention("not found"))
	})
})
