// Package compat opens what a release stored with the current manager, under that release's member roles.
package compat

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const release = "testdata/06aca97"

var (
	ctx = context.Background()
	env Env

	// counts are those of web on east and west when the objects were stored.
	counts = map[string][]int32{
		"pending": {3}, "protected": {3, 0}, "held": {3, 0}, "paused": {3, 0}, "active": {0, 3}, "fenced": {3, 3},
		"standby": {0, 0}, "reversed": {0, 3}, "broken": {3, 0}, "moving": {0, 0}, "returning": {3, 0},
	}
)

func TestCompatibility(t *testing.T) { Run(t, "compatibility") }

func app(name string) *App { return &App{Env: env, Name: name, Kind: v1.KindDeployment} }

var _ = BeforeSuite(func() {
	env = Start(sandbox.Options{})
	// The objects go in before the webhook, as they would be there before an upgrade.
	Expect(env.Hub.ApplyAll(ctx, Must(env.Kustomize(ctx, "config/crd"))...)).To(Succeed())
	Expect(env.Hub.ApplyFiles(ctx, filepath.Join(env.Root, "config/default/namespace.yaml"))).To(Succeed())
	Eventually(func() error { return env.Pair(ctx, "east", "west") }).Should(Succeed())
	app("protected").WithSync()
	app("held").WithSync()
	restoreHub()

	for n, c := range []*sandbox.Cluster{env.East, env.West} {
		Expect(env.Join(ctx, c, c.Config.Host)).To(Succeed())
		Expect(c.ApplyFiles(ctx, filepath.Join(release, "roles.yaml"), filepath.Join(release, "configmaps.yaml"))).To(Succeed())
		for name, sides := range counts {
			Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
			if n < len(sides) {
				Expect(c.Create(ctx, app(name).Workload("web", sides[n]))).To(Succeed())
			}
		}
	}
	Expect(env.Install(ctx, "config/default")).To(Succeed())
	Expect(env.StartManager(ctx)).To(Succeed())
	Expect(env.AwaitEnforcing(ctx, "east", "west")).To(Succeed())
})

var _ = JustAfterEach(func() { env.ReportLogs() })

// restoreHub stores the release's objects whole, or fails. An API server gives each a new UID, which is put wherever the old one stood.
func restoreHub() {
	stored := Must(sandbox.Decode(Must(os.ReadFile(filepath.Join(release, "hub.yaml")))))
	var uids []string
	for _, object := range stored {
		created := object.DeepCopy()
		created.SetUID("")
		Eventually(func() error { return env.Hub.Create(ctx, created, client.FieldValidation("Strict")) }).Should(Succeed())
		uids = append(uids, string(object.GetUID()), string(created.GetUID()))
		object.SetResourceVersion(created.GetResourceVersion())
	}
	for _, object := range stored {
		var want unstructured.Unstructured
		Expect(want.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(string(Must(json.Marshal(object))))))).To(Succeed())
		got := want.DeepCopy()
		Expect(env.Hub.Update(ctx, got)).To(Succeed())
		got.Object["status"] = want.DeepCopy().Object["status"]
		Expect(env.Hub.Status().Update(ctx, got)).To(Succeed())
		Expect(got.Object).To(And(HaveKeyWithValue("spec", want.Object["spec"]), HaveKeyWithValue("status", want.Object["status"])))
	}
}

func operation(name string) func() v1.DisasterOperationStatus {
	return func() v1.DisasterOperationStatus {
		var op v1.DisasterOperation
		Expect(env.Hub.Get(ctx, client.ObjectKey{Namespace: v1.DefaultNamespace, Name: name}, &op)).To(Succeed())
		return op.Status
	}
}

var _ = Describe("What 06aca97 stored", Ordered, ContinueOnFailure, func() {
	DescribeTable("keeps its state and roles, and gets a record", func(name string, state v1.State, reason v1.Reason, primary string) {
		Eventually(app(name).Status).Should(HaveField("Lineage.Generation", BeNumerically(">", 0)))
		Expect(app(name).Await(state, reason)).To(And(HaveField("PrimaryCluster", BeEquivalentTo(primary)), HaveField("PrimaryReplaced", false)))
	},
		Entry(nil, "protected", v1.StateProtected, v1.ReasonExpectedRoleMatched, "east"),
		Entry(nil, "held", v1.StateProtected, v1.ReasonExpectedRoleMatched, "east"),
		Entry(nil, "paused", v1.StatePaused, v1.ReasonExpectedRoleMatched, "east"),
		Entry(nil, "active", v1.StateActive, v1.ReasonExpectedRoleMatched, "west"),
		Entry(nil, "standby", v1.StateFailed, v1.ReasonBothStandby, "east"),
		Entry(nil, "reversed", v1.StateFailed, v1.ReasonRoleReversed, "east"),
		Entry(nil, "broken", v1.StateFailed, v1.ReasonExpectedRoleMatched, "east"),
	)

	It("leaves Pending once it has a standby", func() {
		app("pending").Await(v1.StatePending, v1.ReasonNoWorkloadObserved)
		Expect(env.West.Create(ctx, app("pending").Workload("web", 0))).To(Succeed())
		app("pending").Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
	})

	It("goes on with a move from where it was, and runs no finished one again", func() {
		for name, want := range map[string]string{"moving-failover": "0/3", "returning-undo": "3/0"} {
			Eventually(operation(name)).Should(HaveField("State", v1.Completed))
			instance, _, _ := strings.Cut(name, "-")
			Expect(app(instance).Counts()).To(Equal(want))
		}
		Expect(operation("broken-undo")()).To(And(HaveField("State", v1.Failed), HaveField("Reason", v1.ReasonCancelled)))
	})

	It("carries out a pending fence", func() {
		Expect(app("fenced").Await(v1.StateActive, v1.ReasonExpectedRoleMatched).FencedCluster).To(BeEmpty())
		Expect(app("fenced").Counts()).To(Equal("0/3"))
	})

	It("syncs where it did, and holds where it did, also once the instance is made anew", func() {
		Expect(app("protected").Fire("east")).To(Succeed())
		held := app("held")
		Expect(held.Fire("east")).To(Mention("is held"))
		sync := held.Instance().Spec.Sync
		Expect(env.Hub.Delete(ctx, held.Instance())).To(Succeed())
		held.Protect(func(di *v1.DisasterInstance) { di.Spec.Sync = sync })
		Expect(held.Fire("east")).To(Mention("is held"))
	})

	It("repairs from the remembered replicas", func() {
		app("standby").Do(RepairTo("west"))
		Expect(app("standby").Counts()).To(Equal("0/3"))
	})

	It("adopts a promotion, with no right to watch the ConfigMaps", func() {
		Must(env.Plugin("promote", "paused", "--context", "west", "--yes"))
		app("paused").Await(v1.StateActive, v1.ReasonExpectedRoleMatched)
	})
})
