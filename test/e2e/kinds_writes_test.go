package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("Under a lock, every write path", Ordered, func() {
	var app *App
	all := []Manifest{cronJob, daemonSet, postgres, queue, rollout, machine, scaledObject, scaledJob, cnpgCluster}
	west := func(stdin string, args ...string) error {
		_, err := app.In(env.West, stdin, args...)
		return err
	}
	BeforeAll(func() {
		withPostgres()
		serve(queue, ".spec.size", env.East, env.West)
		serve(rollout, ".spec.replicas", env.East, env.West)
		for _, m := range []Manifest{machine, scaledObject, scaledJob, cnpgCluster} {
			serve(m, "", env.East, env.West)
		}
		describe("queue", "group: example.com, version: v1, kind: Queue, field: [spec, size]")

		app = env.NewApp(v1.KindDeployment)
		var applied string
		for _, m := range all {
			app.Put(env.West, m, "waiting", m.Stopped).Put(env.West, m, "serving", m.Running)
			applied += "---\n" + m.With("waiting", m.Stopped) + "\n"
		}
		Expect(west(applied, "apply", "-f-")).To(Succeed())
		Expect(app.Scale(env.East, 0)).To(Succeed())
		app.Create(Covering("deployment", "cronjob", "daemonset", "postgres", "queue", "rollout", "virtualmachine", "scaledobject", "scaledjob", "cnpg-cluster"))
		app.Await(v1.StateFailed, v1.ReasonRoleReversed)
	})

	DescribeTable("is refused", func(m Manifest) {
		refused := func(path, what string, err error) {
			GinkgoHelper()
			Expect(err).To(Mention(what, "is refused", "RoleReversed"), path)
		}
		waiting, serving := app.Read(env.West, m, "waiting"), app.Read(env.West, m, "serving")
		woken, name := m.With("waiting", m.Running), waiting.GetKind()+" "+app.Name+"/"

		refused("apply", name+"waiting", west(woken, "apply", "-f-"))
		refused("apply --force", name+"waiting", west(woken, "apply", "--force", "-f-"))
		refused("replace", name+"waiting", west(woken, "replace", "-f-"))
		refused("server-side apply", name+"serving", west(m.With("serving", m.Stopped), "apply", "--server-side", "--force-conflicts", "-f-"))
		refused("create", "creating", env.West.Create(ctx, app.Object(m, "new", m.Running)))
		refused("a patch that stops", name+"serving", env.West.Patch(ctx, app.Object(m, "serving", m.Stopped), client.Merge))
		refused("delete", "deleting", env.West.Delete(ctx, serving))
		refused("delete when stopped", "deleting", env.West.Delete(ctx, waiting))
		refused("deleting the collection", "deleting", env.West.DeleteAllOf(ctx, app.Object(m, "any", m.Stopped), client.InNamespace(app.Name)))
		refused("the ignore label", "out of scope", env.West.Patch(ctx, serving, merge(`{"metadata":{"labels":{"driftguard.io/ignore":"true"}}}`)))
		if m != machine {
			refused("dropping the field", name+"waiting", env.West.Patch(ctx, app.Object(m, "waiting", "null"), dropping(m)))
		}
		if m.Stopped == "0" {
			refused("scale", "from 0 to 3", west("", "scale", strings.ToLower(waiting.GetKind()), "waiting", "--replicas=3"))
			refused("scale", "from 2 to 3", west("", "scale", strings.ToLower(waiting.GetKind()), "serving", "--replicas=3"))
		}
		Expect(app.Read(env.West, m, "waiting").GetGeneration()).To(Equal(waiting.GetGeneration()))

		Expect(env.West.Patch(ctx, serving, merge(`{"metadata":{"labels":{"release":"2"}}}`))).To(Succeed())
		app.Put(env.West, m, "restored", m.Stopped)
	},
		Entry("for a CronJob", cronJob),
		Entry("for a DaemonSet", daemonSet),
		Entry("for a WorkloadKind with a stop value", postgres),
		Entry("for a WorkloadKind with a count", queue),
		Entry("for a Rollout", rollout),
		Entry("for a VirtualMachine", machine),
		Entry("for a ScaledObject", scaledObject),
		Entry("for a ScaledJob", scaledJob),
		Entry("for a CloudNativePG Cluster", cnpgCluster),
	)

	It("fails closed for each kind, and leaves other writes alone", func() {
		Eventually(func() error { return app.Scale(env.West, 9, client.DryRunAll) }).Should(Mention(`webhook "locked.`))
		env.StopManager()
		for _, m := range all {
			Expect(env.West.Create(ctx, app.Object(m, "new", m.Running))).To(Mention("failed calling webhook", "locked."))
			Expect(env.West.Patch(ctx, app.Read(env.West, m, "serving"), merge(`{"metadata":{"labels":{"release":"3"}}}`))).To(Succeed())
		}
	})
})

// dropping is the patch that removes a manifest's field.
func dropping(m Manifest) client.Patch {
	return merge(string(Must(yaml.YAMLToJSON([]byte(m.With("waiting", "null"))))))
}
