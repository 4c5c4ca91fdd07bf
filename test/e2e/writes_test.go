package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const minute = time.Minute

func selecting(key, value string) func(*v1.DisasterInstance) {
	return func(di *v1.DisasterInstance) {
		di.Spec.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	}
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

var _ = Describe("A write to a workload", func() {
	for _, kind := range []v1.Kind{v1.KindDeployment, v1.KindStatefulSet} {
		Describe("of a locked "+string(kind)+" through kubectl", Ordered, func() {
			var app *App
			var uid types.UID
			resource := string(kind)
			kubectl := func(stdin string, args ...string) error {
				_, err := env.Kubectl(stdin, append([]string{"--context", "west", "-n", app.Name}, args...)...)
				return err
			}
			manifest := func(name string, replicas int32) string {
				return string(Must(json.Marshal(app.Workload(name, replicas))))
			}
			BeforeAll(func() {
				// serving runs on west, so that there is a count to take away.
				app = env.NewApp(kind).Add("serving", 0)
				outside := app.Workload("outside", 2)
				outside.SetLabels(nil)
				Expect(env.West.Create(ctx, outside)).To(Succeed())
				Expect(kubectl(manifest("web", 0), "apply", "-f-")).To(Succeed())
				app.Protect(selecting("tier", "front"))
				Expect(app.ScaleNamed(env.West, "serving", 2)).To(HaveLen(1))
				Expect(app.Scale(env.East, 0)).To(Succeed())
				app.Await(v1.StateFailed, v1.ReasonRoleReversed)
				uid = app.Get(env.West, "web").UID
			})

			DescribeTable("is refused", func(what string, write func() error) {
				Expect(write()).To(Mention(what, "is refused", "RoleReversed"))
				Expect(app.Get(env.West, "web")).To(And(HaveField("UID", uid), HaveField("Replicas", BeZero())))
			},
				Entry("by scale", "from 0 to 3", func() error { return kubectl("", "scale", resource, "web", "--replicas=3") }),
				Entry("by patch", "from 0 to 3", func() error { return kubectl("", "patch", resource, "web", "-p", `{"spec":{"replicas":3}}`) }),
				Entry("by client-side apply", "from 0 to 3", func() error { return kubectl(manifest("web", 3), "apply", "-f-") }),
				Entry("by apply --force", "from 0 to 3", func() error { return kubectl(manifest("web", 3), "apply", "--force", "-f-") }),
				Entry("by server-side apply", "from 0 to 3", func() error {
					return kubectl(manifest("web", 3), "apply", "--server-side", "--force-conflicts", "-f-")
				}),
				Entry("by dropping the field", "from 0 to 1", func() error {
					return kubectl(regexp.MustCompile(`"replicas":0,`).ReplaceAllString(manifest("web", 0), ""), "apply", "-f-")
				}),
				Entry("by create", "with 3 replicas", func() error { return kubectl(manifest("new", 3), "create", "-f-") }),
				Entry("by delete", "deleting", func() error { return kubectl("", "delete", resource, "serving") }),
				Entry("by delete at zero", "deleting", func() error { return kubectl("", "delete", resource, "web") }),
				Entry("by deleting the collection", "deleting", func() error {
					return env.West.DeleteAllOf(ctx, app.Workload("web", 0), client.InNamespace(app.Name), client.MatchingLabels{"tier": "front"})
				}),
				Entry("by replace", "from 0 to 3", func() error { return kubectl(manifest("web", 3), "replace", "-f-") }),
				Entry("by replace --force", "deleting", func() error { return kubectl(manifest("web", 3), "replace", "--force", "-f-") }),
				Entry("by relabelling out", "out of scope", func() error { return kubectl("", "label", resource, "serving", "tier-") }),
				Entry("by relabelling in", "into scope", func() error { return kubectl("", "label", resource, "outside", "tier=front") }),
				Entry("by raising and relabelling out at once", "from 0 to 3", func() error {
					return kubectl("", "patch", resource, "web", "-p", `{"metadata":{"labels":{"tier":"back"}},"spec":{"replicas":3}}`)
				}),
				Entry("by the ignore label", "out of scope", func() error { return kubectl("", "label", resource, "serving", v1.LabelIgnore+"=true") }),
			)

			It("is admitted if it leaves the count alone", func() {
				Expect(kubectl("", "set", "image", resource+"/serving", "app=shop:2")).To(Succeed())
				Expect(kubectl(manifest("restored", 0), "create", "-f-")).To(Succeed())
			})
		})
	}

	It("starts a drift by delete or by relabelling, as by scaling", func() {
		app := env.NewApp(v1.KindDeployment).Add("idle", 0).Protect()
		Expect(env.East.Patch(ctx, app.Workload("web", 0), merge(`{"metadata":{"labels":{"driftguard.io/ignore":"true"}}}`))).To(Succeed())
		app.Await(v1.StateFailed, v1.ReasonBothStandby)
		Expect(env.East.Create(ctx, app.Workload("new", 1))).To(Succeed())
		app.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		Expect(env.East.Delete(ctx, app.Workload("new", 1))).To(Succeed())
		app.Await(v1.StateFailed, v1.ReasonBothStandby)
		Expect(env.East.Delete(ctx, app.Workload("idle", 0))).To(BeRefused("deleting"))
	})

	It("warns of a restore that creates the standby running, and not of zeroing one of two workloads", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 1).Protect()
		Expect(app.ScaleNamed(env.East, "worker", 0)).To(BeEmpty())
		var warnings []string
		Expect(env.West.Create(sandbox.WithWarnings(ctx, &warnings), app.Workload("restored", 3))).To(Succeed())
		Expect(warnings).To(ConsistOf(Say("starts a workload on west")))
	})

	It("is refused on both sides when GitOps applies the old counts after a failover", func() {
		app := failedOver()
		Expect(env.East.Update(ctx, app.Workload("web", 3))).To(BeRefused("has failed over", "undo "+app.Name))
		Expect(env.West.Update(ctx, app.Workload("web", 0))).To(BeRefused("has failed over"))
		Expect(app.Scale(env.West, 5)).To(Succeed())
	})

	It("cannot start or end a drift in Strict mode", func() {
		app := env.Protected(InMode(v1.ModeStrict))
		Expect(app.Scale(env.East, 0)).To(BeRefused("Strict"))
		Expect(env.West.Create(ctx, app.Workload("restored", 3))).To(BeRefused("Strict"))
		Expect(app.Scale(env.East, 5)).To(Succeed())

		Expect(app.Override(minute)).To(Succeed())
		app.Drift(v1.ReasonBothStandby)
		Expect(app.Override(-minute)).To(Succeed())
		Expect(app.Scale(env.East, 3)).To(BeRefused("repair " + app.Name + " --to east"))
	})

	It("cannot stop a Strict primary by zeroing its workloads side by side", func() {
		app := env.NewApp(v1.KindDeployment).Add("worker", 1).Protect(InMode(v1.ModeStrict))
		names, errs := make(chan string, 2), make(chan error, 2)
		names <- "web"
		names <- "worker"
		together(2, func() {
			_, err := app.ScaleNamed(env.East, <-names, 0)
			errs <- err
		})
		Expect([]error{<-errs, <-errs}).To(ConsistOf(Succeed(), BeRefused("last running workload")))
	})

	It("is only warned of in Warn mode, where operations are still refused", func() {
		app := env.Protected(InMode(v1.ModeWarn)).Drift(v1.ReasonBothStandby)
		Expect(app.ScaleNamed(env.West, "web", 3)).To(ConsistOf(Say("BothStandby")))
		Expect(app.Try(failover)).To(BeRefused("RoleReversed"))
	})

	It("is admitted until an override ends, and the event names who set it", func() {
		app := env.Protected().Drift(v1.ReasonRoleReversed)
		Expect(app.Override(minute)).To(Succeed())
		Expect(app.ScaleNamed(env.West, "web", 4)).To(HaveLen(1))
		Eventually(app.Events(v1.ReasonOverrideSet)).Should(ConsistOf(Say(`"admin"`, "incident 7")))
		Expect(app.Override(time.Second)).To(Succeed())
		Eventually(func() error { return app.Scale(env.West, 5, client.DryRunAll) }).Should(BeRefused())
	})

	It("names the identity that woke the standby, and leaves no trace of a dry run", func() {
		app := env.Protected().Drift(v1.ReasonBothStandby)
		Expect(app.Scale(env.West, 7, client.DryRunAll)).To(BeRefused("from 0 to 7"))
		Expect(app.Scale(Must(env.West.As("system:serviceaccount:keda:keda-operator")), 1)).To(BeRefused())
		Eventually(app.Events(v1.ReasonWriteRefused)).Should(ConsistOf(Say("keda-operator", "from 0 to 1")))
	})

	It("is always admitted from the autoscaler between non-zero counts, and from driftguard itself", func() {
		app := env.Protected().Drift(v1.ReasonRoleReversed)
		autoscaler := Must(env.West.As("system:serviceaccount:kube-system:horizontal-pod-autoscaler"))
		Expect(app.Scale(autoscaler, 6)).To(Succeed())
		Expect(app.Scale(autoscaler, 0)).To(BeRefused())

		driftguard := Must(env.West.As("system:serviceaccount:disaster-system:driftguard-member"))
		Expect(app.Scale(driftguard, 2)).To(BeRefused(), "the identity alone")
		Expect(app.Scale(env.West, 2, client.FieldOwner(v1.FieldManager))).To(BeRefused(), "the field manager alone")
		Expect(app.Scale(driftguard, 2, client.FieldOwner(v1.FieldManager))).To(Succeed())
	})

	It("lets the real controllers collect garbage and delete a locked namespace", func() {
		app := env.NewApp(v1.KindDeployment)
		owner, owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: app.Name, Name: "owner"}}, app.Workload("owned", 0)
		Expect(env.West.Create(ctx, owner)).To(Succeed())
		owned.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}})
		Expect(env.West.Create(ctx, owned)).To(Succeed())
		app.Protect().Drift(v1.ReasonRoleReversed)
		withControllers(env.West)

		Expect(env.West.Delete(ctx, owner)).To(Succeed())
		awaitGone(env.West, owned)
		Expect(env.West.Delete(ctx, namespace(app.Name))).To(Succeed())
		awaitGone(env.West, namespace(app.Name))
	})

	It("makes no webhook call on a primary unless it crosses zero or changes a scope label, and a steady instance no status write", func() {
		app := env.NewApp(v1.KindDeployment).Protect(selecting("tier", "front"))
		calls := func() float64 {
			return Sum(ServerMetrics(env.East), "apiserver_admission_webhook_request_total", "name=primary-workloads.driftguard.io")
		}
		Eventually(app.Condition(v1.ConditionServing)).Should(HavePrefix("True"))
		before, version := calls(), app.Settled()
		for n := range 10 {
			for _, patch := range []string{`{"metadata":{"annotations":{"note":"%d"}}}`, `{"metadata":{"labels":{"helm.sh/chart":"shop-%d"}}}`} {
				Expect(env.East.Patch(ctx, app.Workload("web", 0), merge(fmt.Sprintf(patch, n)))).To(Succeed())
			}
			Expect(app.Scale(env.East, 3)).To(Succeed())
		}
		// The window covers a heartbeat. The benchmark counts requests over a longer one.
		Consistently(app.Instance, 4*time.Second).Should(HaveField("ResourceVersion", version))
		// A new image makes no call either, though the readiness checks then run again.
		Expect(env.East.Patch(ctx, app.Workload("web", 0), merge(`{"spec":{"replicas":3,"template":{"spec":{"containers":[{"name":"app","image":"shop:2"}]}}}}`))).To(Succeed())
		Expect(app.Scale(env.East, 4)).To(Succeed())
		Expect(calls()).To(Equal(before))

		Expect(app.Scale(env.East, 0)).To(Succeed())
		Expect(calls()).To(BeNumerically(">", before))
	})

	It("works in a healthy namespace with the manager down, while a lock holds until the local override", func() {
		healthy, standby, reversed := env.Protected(), env.Protected().Drift(v1.ReasonBothStandby), env.Protected().Drift(v1.ReasonRoleReversed)
		for _, app := range []*App{standby, reversed} {
			Eventually(func() error { return app.Scale(env.West, 9, client.DryRunAll) }).Should(Mention(`webhook "locked.`))
		}
		restart := env.StopManager()

		Expect(healthy.Scale(env.East, 5)).To(Succeed())
		Expect(env.East.Create(ctx, healthy.Workload("new", 1))).To(Succeed())
		Expect(healthy.Try(failover)).To(MatchError(apierrors.IsInternalError, "fails closed"))
		Expect(standby.Scale(env.West, 3)).To(Mention("label-namespace.driftguard.io-override.true"))
		Expect(standby.Scale(env.East, 3)).To(Succeed())
		Expect(env.West.Patch(ctx, reversed.Workload("web", 0), merge(`{"metadata":{"labels":{"release":"2"}}}`))).To(Succeed())

		Expect(env.West.Patch(ctx, namespace(reversed.Name), merge(`{"metadata":{"labels":{"driftguard.io/override":"true"}}}`))).To(Succeed())
		Eventually(func() error { return reversed.Scale(env.West, 9) }).Should(Succeed())

		restart()
		standby.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
		Eventually(reversed.Condition(v1.ConditionEnforcing)).Should(HavePrefix("False/LocalOverride"))
		Expect(env.West.Patch(ctx, namespace(reversed.Name), merge(`{"metadata":{"labels":null}}`))).To(Succeed())
		Eventually(reversed.Condition(v1.ConditionEnforcing)).Should(HavePrefix("True"))
	})

	It("is released when the instance is deleted", func() {
		app := env.Protected().Drift(v1.ReasonRoleReversed)
		Expect(env.Hub.Delete(ctx, app.Instance())).To(Succeed())
		Expect(env.West.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(app.Name))).To(Succeed())
	})
})

func awaitGone(c client.Client, object client.Object) {
	GinkgoHelper()
	Eventually(func() error { return c.Get(ctx, client.ObjectKeyFromObject(object), object) }).Should(MatchError(apierrors.IsNotFound, "NotFound"))
}
