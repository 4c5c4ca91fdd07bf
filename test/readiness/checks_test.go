package readiness

import (
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const pass = "Pass"

var _ = Describe("Readiness", func() {
	var app *App
	BeforeEach(func() { app = env.Protected() })

	It("finds no Fail in a plain application, and shows that in the status and the metrics", func() {
		Expect(env.Plugin("preflight", app.Name)).To(And(MatchRegexp(`Skeleton +Pass`), MatchRegexp(`Longhorn +Skipped`), Say("no Longhorn CRDs")))
		Eventually(app.Condition(v1.ConditionFailoverReady)).Should(HavePrefix("True"))
		Expect(Sum(ManagerMetrics(env.Manager), "driftguard_instance_readiness_check", "dr_instance="+app.Name, "check=Skeleton", "result=Pass")).To(Equal(1.0))
	})

	It("stops a planned failover on a Fail before anything changes, and nothing else", func() {
		Expect(env.East.Create(ctx, app.Workload("new", 1))).To(Succeed())
		Expect(app.Edit(InMode(v1.ModeStrict))).To(Succeed())
		Eventually(app.Condition(v1.ConditionFailoverReady)).Should(Say("False/ChecksFailed", "/new"))
		Expect(app.Status().Findings[0]).To(HaveField("Fix", Say("0 replicas")))
		Expect(app.Condition(v1.ConditionRoleDrift)()).To(HavePrefix("False"))

		Expect(env.Plugin("failover", app.Name, "--yes")).Error().To(Mention("Warning: readiness Fail", "PreflightFailed", "--skip-preflight"))
		Expect(app.Counts()).To(Equal("3/0"))
		for _, spec := range []v1.DisasterOperationSpec{Forced(Op(v1.OperationFailover)), {OperationType: v1.OperationFailover, SkipPreflight: true}} {
			Expect(app.Submit(spec).Fails(v1.ReasonPartial)).To(Say("/new"))
			app.Do(Op(v1.OperationUndo))
		}
	})

	It("is skipped without the rights or the cluster, and may create no real pod", func() {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "driftguard-readiness"}}
		Expect(env.West.Delete(ctx, binding)).To(Succeed())
		Eventually(outcome(app, v1.CheckScheduling)).Should(And(HavePrefix("Skipped"), Say("no right to read nodes on west", "dry run")))
		Expect(env.Plugin("join", "west", "--member-context", "west", "--readiness", "--dry-run")).To(Say("name: driftguard-readiness"))
		Must(env.Grant(ctx, env.West))
		Eventually(outcome(app, v1.CheckScheduling)).ShouldNot(Say("no right"))
		Expect(env.Kubectl("", "--context=west", "--as=system:serviceaccount:disaster-system:driftguard-member", "run", "real", "--image=a")).Error().To(Mention("only as a dry run"))

		Must(env.Kubectl("", "config", "set-cluster", "dead", "--server=https://"+sandbox.FreeAddress()))
		Must(env.Kubectl("", "config", "set-context", "dead", "--cluster=dead", "--user=west"))
		Expect(env.Plugin("preflight", app.Name, "--member-context", "west=dead")).Error().To(And(Mention("west cannot be read", "could not look"), Not(Mention(pass))))
	})

	It("Skeleton names what the standby lacks", func() {
		Expect(env.East.Create(ctx, app.Workload("new", 1))).To(Succeed())
		patchPods(app, `{"serviceAccountName":"shop","priorityClassName":"gold","runtimeClassName":"safe","volumes":[
			{"name":"a","configMap":{"name":"settings"}},{"name":"b","configMap":{"name":"extras","optional":true}},{"name":"c","persistentVolumeClaim":{"claimName":"files"}}]}`)
		patch(env.East, app.Workload("web", 0), `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"shop:2"}]}}}}`)
		for c, replicas := range map[*sandbox.Cluster]int32{env.East: 1, env.West: 0} {
			db := (&App{Name: app.Name, Kind: v1.KindStatefulSet}).Workload("db", replicas).(*appsv1.StatefulSet)
			db.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: new("fast"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": quantity("1Gi")}},
			}}}
			Expect(c.Create(ctx, db)).To(Succeed())
		}
		Expect(outcome(app, v1.CheckSkeleton)()).To(And(HavePrefix("Fail"), Not(Say("extras")), Say(
			"/new runs on east", "[shop:2] on east", "/shop is missing", "/settings", "/files", "PriorityClass gold", "RuntimeClass safe", "StorageClass fast", "/data-db-0")))

		Expect(env.West.Create(ctx, app.Workload("new", 0))).To(Succeed())
		patchPods(app, `{"containers":[{"name":"app","image":"shop:2"}]}`)
		plant(env.West, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop, namespace: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %[1]s}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: files, namespace: %[1]s}, spec: %[2]s}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0, namespace: %[1]s}, spec: %[2]s}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 5}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: safe}, handler: safe}`, app.Name, `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
		Expect(outcome(app, v1.CheckSkeleton)()).To(Equal(pass))
	})

	It("VersionDrift names the skew of two real versions, and passes between two equal ones", func() {
		if os.Getenv("OLDER_ASSETS") == "" {
			Lacks("an older kube-apiserver in OLDER_ASSETS, which make test sets")
		}
		Expect(outcome(app, v1.CheckVersionDrift)()).To(And(MatchRegexp(`API server is v1\.\d+\.\d+ on east, and v1\.30`), Say("is served by east and not by west")))

		// The hub runs east's version, and serves as the standby.
		Must(env.Plugin("join", "home", "--local", "--readiness"))
		DeferCleanup(func() { Must(env.Plugin("leave", "home", "--yes")) })
		Expect(env.Pair(ctx, "east", "home")).To(Succeed())
		app = env.NewApp(v1.KindDeployment).Create(func(di *v1.DisasterInstance) { di.Spec.Config = "east-home" })
		addNode(env.East, "e", "one-a")
		old := addNode(env.Hub, "old", "two-a", func(n *corev1.Node) {
			n.Status.NodeInfo = corev1.NodeSystemInfo{KubeletVersion: "v1.28.0", KernelVersion: "5.4.0", ContainerRuntimeVersion: "cri-o://1.7.2"}
		})
		plantCRD(env.East, "example.com", "v2", "Widget")
		Eventually(outcome(app, v1.CheckVersionDrift)).Should(Say("kubelet is [v1.30] on east, and [v1.28]", "kernel", "cri-o://1.7", "API example.com/v2 is served"))

		Expect(env.Hub.Delete(ctx, old)).To(Succeed())
		addNode(env.Hub, "new", "two-a")
		plantCRD(env.Hub, "example.com", "v2", "Widget")
		// Other specs' CRDs may still be on their way out of east's discovery.
		Eventually(outcome(app, v1.CheckVersionDrift)).Should(Equal(pass))
	})

	It("Scheduling compares dry runs, and looks for a node", func() {
		addNode(env.West, "w", "two-a")
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app.Name}}
		patch(env.West, namespace, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
		Eventually(outcome(app, v1.CheckScheduling)).Should(And(HavePrefix("Fail"), Say("refused by west", "PodSecurity")))
		patch(env.West, namespace, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":null}}}`)

		remove := plant(env.West, `{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: %s}, spec: {limits: [{type: Container, default: {memory: 64Mi}}]}}`, app.Name)
		patchPods(app, `{"nodeSelector":{"disk":"ssd"}}`)
		Eventually(outcome(app, v1.CheckScheduling)).Should(Say("limits.memory=64Mi", "no node on west for replica 1 of 3: node selector"))
		remove()
		addNode(env.West, "ssd", "two-a", func(n *corev1.Node) { n.Labels["disk"] = "ssd" })
		Eventually(outcome(app, v1.CheckScheduling)).Should(Equal(pass))
	})

	It("Capacity sets the counts against quotas and free nodes, also with the primary at zero", func() {
		patchPods(app, `{"containers":[{"name":"app","resources":{"requests":{"cpu":"1500m"}}}]}`)
		app.AwaitRemembered(3).Drift(v1.ReasonBothStandby)
		addNode(env.West, "w1", "two-a")
		remove := plant(env.West, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight, namespace: %s}, spec: {hard: {requests.cpu: "4"}}}`, app.Name)
		Expect(outcome(app, v1.CheckCapacity)()).To(And(HavePrefix("Fail"), Say("/tight", "needs 4500m", "lacks room on west for its 3 replica(s): too little cpu")))
		remove()
		addNode(env.West, "w2", "two-a")
		Expect(outcome(app, v1.CheckCapacity)()).To(Equal(pass))
	})

	It("FaultDomains names what fails together", func() {
		addNode(env.East, "e", "one-a")
		hub, first := addNode(env.Hub, "h", "one-b"), addNode(env.West, "w", "one-a")
		Expect(outcome(app, v1.CheckFaultDomains)()).To(Say(
			"east and west share the zone(s) [one-a]", "east and the hub share the region(s) [one]", "all its nodes in the zone one-a", "single API server"))

		Expect(env.Hub.Delete(ctx, hub)).To(Succeed())
		Expect(env.West.Delete(ctx, first)).To(Succeed())
		addNode(env.Hub, "h2", "three-a")
		addNode(env.West, "w1", "two-a")
		addNode(env.West, "w2", "two-b")
		patchPods(app, `{"containers":[{"name":"app","resources":{"requests":{"cpu":"1200m"}}}]}`)
		// This Lease stands in for a second API server.
		plant(env.West, `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: apiserver-2, namespace: kube-system, labels: {apiserver.kubernetes.io/identity: kube-apiserver}},
  spec: {renewTime: "%s", leaseDurationSeconds: 3600}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		Expect(outcome(app, v1.CheckFaultDomains)()).To(And(Say("under 20% headroom in cpu"), Not(Say("share")), Not(Say("single"))))
		addNode(env.West, "w3", "two-c")
		Expect(outcome(app, v1.CheckFaultDomains)()).To(Equal(pass))
	})

	It("ReplicaOwnership names the manager", func() {
		apply := func(spec string) {
			Must(env.Kubectl(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":`+spec+`}`,
				"--context=west", "-n", app.Name, "apply", "--server-side", "--field-manager=argocd-controller", "-f-"))
		}
		apply(`{"replicas":0}`)
		Expect(outcome(app, v1.CheckReplicaOwnership)()).To(Say(`on west has its replicas owned by "argocd-controller"`))
		apply(`{"revisionHistoryLimit":10}`)
		Expect(outcome(app, v1.CheckReplicaOwnership)()).To(Equal(pass))
	})

	It("SyncWindow names a late sync and failing GitOps, with the likely cause", func() {
		window := func(d time.Duration) {
			Expect(app.Edit(func(di *v1.DisasterInstance) { di.Spec.Sync.Window = &metav1.Duration{Duration: d} })).To(Succeed())
		}
		Expect(app.Edit(app.WithSync())).To(Succeed())
		window(time.Hour)
		plantCRD(env.Hub, "argoproj.io", "v1alpha1", "Application")
		plantCRD(env.West, "kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
		argo := plant(env.Hub, `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop, namespace: default},
  status: {resources: [{kind: Deployment, namespace: %s, name: web}], operationState: {phase: Failed, message: "Apply failed with 1 conflict"}}}`, app.Name)
		flux := plant(env.West, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: shop, namespace: default},
  status: {inventory: {entries: [{id: %s_web_apps_Deployment}]}, conditions: [{type: Ready, status: "False", reason: Failed, message: "failed calling webhook x"}]}}`, app.Name)
		Eventually(outcome(app, v1.CheckSyncWindow)).Should(Say("has never succeeded",
			"Application default/shop on the hub is failing, likely from a configuration conflict", "Kustomization default/shop on west is failing, likely from a webhook"))
		argo()
		flux()

		velero := (&App{Name: "default", Kind: v1.KindDeployment}).Workload("velero", 0)
		velero.GetLabels()["component"] = "velero"
		Expect(env.East.Create(ctx, velero)).To(Succeed())
		Expect(outcome(app, v1.CheckSyncWindow)()).To(Say("an operator that is down: Deployment default/velero on east"))
		Expect(env.East.Delete(ctx, velero)).To(Succeed())

		op := app.Submit(Op(v1.OperationSyncOnce))
		app.EndJob(true)
		op.Completes()
		Expect(outcome(app, v1.CheckSyncWindow)()).To(Equal(pass))
	})

	It("Longhorn names sick volumes behind the instance's claims, and no others", func() {
		patchPods(app, `{"volumes":[{"name":"c","persistentVolumeClaim":{"claimName":"files"}}]}`)
		for _, c := range []*sandbox.Cluster{env.East, env.West} {
			for _, kind := range []string{"Volume", "Engine", "Replica"} {
				plantCRD(c, "longhorn.io", "v1beta2", kind)
			}
		}
		objects := func(c *sandbox.Cluster, robustness, engine, mode, restored, failedAt string) {
			plant(c, `
{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: v, namespace: default},
  status: {robustness: %s, isStandby: true, lastBackup: b2, kubernetesStatus: {namespace: %s, pvcName: files}}}
---
{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: foreign, namespace: default}, status: {robustness: faulted, kubernetesStatus: {namespace: other, pvcName: files}}}
---
{apiVersion: longhorn.io/v1beta2, kind: Engine, metadata: {name: e, namespace: default}, spec: {volumeName: v},
  status: {currentState: %s, replicaModeMap: {r1: %s}, lastRestoredBackup: %s}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: r2, namespace: default}, spec: {volumeName: v, failedAt: "%s"}}`, robustness, app.Name, engine, mode, restored, failedAt)
		}
		objects(env.East, "degraded", "running", "RW", "b2", "")
		objects(env.West, "faulted", "error", "WO", "b1", "2026-01-01T00:00:00Z")
		Eventually(outcome(app, v1.CheckLonghorn)).Should(And(HavePrefix("Fail"), Not(Say("foreign")), Say(
			"on east is degraded", "on west is faulted", "engine in error", "r1 rebuilding", "r2 failed", "behind its last backup")))
		objects(env.East, "healthy", "running", "RW", "b2", "")
		objects(env.West, "unknown", "stopped", "RW", "b2", "")
		Expect(outcome(app, v1.CheckLonghorn)()).To(Equal(pass))
	})
})
