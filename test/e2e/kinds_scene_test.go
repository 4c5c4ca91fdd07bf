package e2e

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// These set the scenes for the kinds beyond the default ones.

var (
	cronJob = Manifest{Running: "false", Stopped: "true", Text: `{apiVersion: batch/v1, kind: CronJob, metadata: {name: NAME}, spec: {suspend: VALUE, schedule: "0 0 29 2 *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "shop:1"}]}}}}}}`}
	daemonSet = Manifest{Running: "{}", Stopped: `{driftguard.io/stopped: "true"}`, Text: `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {nodeSelector: VALUE, containers: [{name: app, image: "shop:1"}]}}}}`}

	postgres = custom("example.com/v1", "Postgres", "spec: {hibernate: VALUE}", "false", "true")
	queue    = custom("example.com/v1", "Queue", "spec: {size: VALUE}", "2", "0")

	rollout      = custom("argoproj.io/v1alpha1", "Rollout", "spec: {replicas: VALUE}", "2", "0")
	machine      = custom("kubevirt.io/v1", "VirtualMachine", "spec: {runStrategy: VALUE}", "RerunOnFailure", "Halted")
	scaledObject = annotated("keda.sh/v1alpha1", "ScaledObject", `autoscaling.keda.sh/paused: "true"`)
	scaledJob    = annotated("keda.sh/v1alpha1", "ScaledJob", `autoscaling.keda.sh/paused: "true"`)
	cnpgCluster  = annotated("postgresql.cnpg.io/v1", "Cluster", `cnpg.io/hibernation: "on"`)
)

func custom(apiVersion, kind, spec, running, stopped string) Manifest {
	return Manifest{Running: running, Stopped: stopped, Text: fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: NAME}, %s}", apiVersion, kind, spec)}
}

func annotated(apiVersion, kind, stop string) Manifest {
	return Manifest{Running: "{}", Stopped: "{" + stop + "}", Text: fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: NAME, annotations: VALUE}, spec: {}}", apiVersion, kind)}
}

const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s},
    versions: [{name: %[4]s, served: true, storage: true, subresources: {%[5]s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// serve has clusters serve a manifest's kind with no schema and no controller. scaled is the field behind its /scale, if any.
func serve(m Manifest, scaled string, clusters ...*sandbox.Cluster) {
	GinkgoHelper()
	sample := (&App{Name: metav1.NamespaceDefault}).Object(m, "sample", m.Stopped)
	kind, subresources := sample.GroupVersionKind(), ""
	if scaled != "" {
		subresources = fmt.Sprintf("scale: {specReplicasPath: %s, statusReplicasPath: .status.replicas}", scaled)
	}
	plural := strings.TrimSuffix(strings.ToLower(kind.Kind), "s") + "s"
	for _, c := range clusters {
		Expect(c.ApplyYAML(ctx, "---\n"+definition, plural, kind.Group, kind.Kind, kind.Version, subresources)).To(Succeed())
	}
	for _, c := range clusters {
		Eventually(func() error { return client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(sample), sample)) }).Should(Succeed())
	}
}

func workloadKind(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: driftguard.io/v1, kind: WorkloadKind, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// describe creates a WorkloadKind until the spec ends.
func describe(name, spec string) {
	GinkgoHelper()
	Must(env.Kubectl(workloadKind(name, spec), "create", "-f-"))
	DeferCleanup(func() error {
		return client.IgnoreNotFound(env.Hub.Delete(ctx, &v1.WorkloadKind{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	})
}

const postgresKind = `group: example.com, version: v1, kind: Postgres, field: [spec, hibernate], stopValue: true,
  stopped: 'self.status.phase == "Hibernated"', ready: 'self.status.phase == "Running"'`

func withPostgres() {
	GinkgoHelper()
	serve(postgres, "", env.East, env.West)
	describe("postgres", postgresKind)
}

// operate stands in for an operator until the spec ends: the Postgres pg owns a StatefulSet of that name, and reports on it.
func operate(app *App, c *sandbox.Cluster) {
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	DeferCleanup(func() {
		stop()
		<-stopped
	})
	db := app.Object(postgres, "pg", postgres.Stopped)
	go func() {
		defer close(stopped)
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if c.Get(ctx, client.ObjectKeyFromObject(db), db) != nil {
				return
			}
			replicas, settled := int32(1), "Running"
			if hibernate, _, _ := unstructured.NestedBool(db.Object, "spec", "hibernate"); hibernate {
				replicas, settled = 0, "Hibernated"
			}
			set := (&App{Name: app.Name, Kind: v1.KindStatefulSet}).Workload("pg", replicas).(*appsv1.StatefulSet)
			set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(db, db.GroupVersionKind())}
			if c.Get(ctx, client.ObjectKeyFromObject(set), set) != nil {
				_ = c.Create(ctx, set)
			} else if *set.Spec.Replicas != replicas {
				_ = c.Patch(ctx, set, merge(fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas)))
			}
			if status := set.Status; status.ObservedGeneration != set.Generation || status.Replicas != replicas || status.ReadyReplicas != replicas {
				settled = "Changing"
			}
			_ = c.Patch(ctx, db, merge(fmt.Sprintf(`{"status":{"phase":%q}}`, settled)))
		}, 100*time.Millisecond)
	}()
}

func jobsOf(app *App, c *sandbox.Cluster) func() []batchv1.Job {
	return func() []batchv1.Job {
		var jobs batchv1.JobList
		Expect(c.List(ctx, &jobs, client.InNamespace(app.Name))).To(Succeed())
		return jobs.Items
	}
}

// suspended returns a getter for spec.suspend of a CronJob, as "east/west".
func suspended(app *App, name string) func() string {
	return app.Field(cronJob, name, "spec", "suspend")
}

var withCronJobs = Covering("deployment", "cronjob")
