package enforcement

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

type side int

const (
	primary side = iota
	secondary
)

const pods = `selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: app, image: "shop:1"}]}}`

var (
	deployment  = Manifest{Text: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME, labels: {tier: front}}, spec: {replicas: VALUE, ` + pods + `}}`}
	outside     = Manifest{Text: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: VALUE, ` + pods + `}}`}
	statefulSet = Manifest{Text: `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME, labels: {tier: front}},
  spec: {replicas: VALUE, serviceName: NAME, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, ` + pods + `}}`}
	queue   = Manifest{Text: `{apiVersion: example.com/v1, kind: Queue, metadata: {name: NAME, labels: {tier: front}}, spec: {size: VALUE}}`}
	queueV2 = Manifest{Text: strings.Replace(queue.Text, "/v1", "/v2", 1)}
	cronJob = Manifest{Running: "false", Stopped: "true", Text: `{apiVersion: batch/v1, kind: CronJob, metadata: {name: NAME, labels: {tier: front}},
  spec: {suspend: VALUE, schedule: "0 0 29 2 *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "shop:1"}]}}}}}}`}
)

func describeQueue() {
	for _, c := range []*sandbox.Cluster{env.East, env.West} {
		Expect(c.ApplyYAML(ctx, `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com},
  spec: {group: example.com, scope: Namespaced, names: {plural: queues, kind: Queue}, versions: [
    {name: v1, served: true, storage: true, subresources: %[1]s, schema: %[2]s}, {name: v2, served: true, storage: false, subresources: %[1]s, schema: %[2]s}]}}
---
{apiVersion: example.com/v1, kind: Queue, metadata: {name: served, namespace: default}}`,
			"{scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}", "{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}")).To(Succeed())
	}
	Expect(env.Hub.ApplyYAML(ctx, `---
{apiVersion: driftguard.io/v1, kind: WorkloadKind, metadata: {name: queue}, spec: {group: example.com, version: v1, kind: Queue, field: [spec, size]}}`)).To(Succeed())
}

// scene is an application in some state. It has web, and idle at zero on both sides.
type scene struct {
	*App

	sides [2]*sandbox.Cluster
}

func (s *scene) object(m Manifest, name string, count int) *unstructured.Unstructured {
	switch {
	case m.Running == "":
		return s.Object(m, name, fmt.Sprint(count))
	case count > 0:
		return s.Object(m, name, m.Running)
	}
	return s.Object(m, name, m.Stopped)
}

func (s *scene) add(m Manifest, name string, counts ...int) *scene {
	GinkgoHelper()
	for n, c := range s.sides {
		Expect(c.Create(ctx, s.object(m, name, counts[n]))).To(Succeed())
	}
	return s
}

// failOver turns the sides round, so that the first is the primary again.
func (s *scene) failOver() Operation {
	s.sides[0], s.sides[1] = s.sides[1], s.sides[0]
	return s.Submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true})
}

func setScenes(sides [2]*sandbox.Cluster) map[string]*scene {
	GinkgoHelper()
	scenes := map[string]*scene{}
	set := func(name string, web ...int) *scene {
		s := &scene{&App{Env: env, Name: fmt.Sprintf("%s-%d", sides[primary].Name, len(scenes)), Kind: v1.KindDeployment}, sides}
		for _, c := range sides {
			Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Name}})).To(Succeed())
		}
		scenes[name] = s.add(deployment, "web", web...).add(deployment, "idle", 0, 0)
		return s
	}
	paired := func(di *v1.DisasterInstance) {
		di.Spec.Config = sides[primary].Name + "-" + sides[secondary].Name
		di.Spec.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "front"}}
	}
	strict := InMode(v1.ModeStrict)

	set("Protected", 3, 0).Protect(paired)
	set("Strict", 3, 0).add(outside, "outside", 2, 2).add(outside, "outside-idle", 0, 0).Protect(paired, strict)
	set("Active", 3, 0).Protect(paired)
	scenes["Active"].failOver().Completes()

	moving := set("moving", 3, 0)
	Expect(sides[secondary].Patch(ctx, moving.Workload("web", 0), merge(`{"metadata":{"annotations":{"sandbox.driftguard.io/unready":"true"}}}`))).To(Succeed())
	moving.Protect(paired)
	moving.failOver().Reaches(v1.StepWaitReady)

	set("BothStandby", 0, 0).Create(paired).Await(v1.StateFailed, v1.ReasonBothStandby)
	set("Strict BothStandby", 0, 0).Create(paired, strict).Await(v1.StateFailed, v1.ReasonBothStandby)
	set("Warn", 0, 3).Create(paired, InMode(v1.ModeWarn)).Await(v1.StateFailed, v1.ReasonRoleReversed)
	for _, name := range []string{"RoleReversed", "overridden", "overridden locally"} {
		set(name, 0, 3).Create(paired).Await(v1.StateFailed, v1.ReasonRoleReversed)
	}
	Expect(scenes["overridden"].Override(time.Hour)).To(Succeed())
	Must(env.Kubectl("", "--context", sides[primary].Name, "label", "namespace", scenes["overridden locally"].Name, v1.LabelOverride+"=true"))

	kinds := set("kinds", 3, 0).add(statefulSet, "db", 1, 0).add(cronJob, "report", 1, 0).add(queue, "jobs", 1, 0).add(deployment, "owned", 1, 0)
	for _, c := range sides {
		Expect(c.Patch(ctx, kinds.Workload("owned", 0), merge(`{"metadata":{"ownerReferences":[{"apiVersion":"example.com/v1","kind":"Queue","name":"jobs","uid":"1"}]}}`))).To(Succeed())
	}
	kinds.Protect(paired, strict, Covering("deployment", "statefulset", "cronjob", "queue"))

	// The advice depends on which side has ready pods.
	for name, s := range scenes {
		for _, c := range s.sides {
			if name != "moving" {
				Eventually(func() bool { return s.Get(c, "web").Serving }).Should(BeTrue())
			}
		}
	}
	Eventually(kinds.Condition(v1.ConditionServing)).Should(HavePrefix("True"))
	return scenes
}

// write is sent as a dry run, which gets the same answer and leaves the scene as it is.
type write struct {
	what, user string
	do         func(context.Context, *scene, client.Client) error
}

func (w write) as(user string) write {
	w.what, w.user = w.what+" as "+user, user
	return w
}

func (w write) send(s *scene, to *sandbox.Cluster) (warnings []string, err error) {
	c := to.WithWatch
	if w.user != "" {
		c = Must(to.As(w.user))
	}
	err = w.do(sandbox.WithWarnings(ctx, &warnings), s, client.NewDryRunClient(c))
	return warnings, err
}

func scale(name string, count int, options ...client.SubResourcePatchOption) write {
	return scaleOf(deployment, name, count, options...)
}

func scaleOf(m Manifest, name string, count int, options ...client.SubResourcePatchOption) write {
	return write{what: fmt.Sprint("scale ", name, " to ", count), do: func(ctx context.Context, s *scene, c client.Client) error {
		body := &unstructured.Unstructured{}
		body.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("Scale"))
		return c.SubResource("scale").Patch(ctx, s.object(m, name, 0), merge(`{"spec":{"replicas":%d}}`, count), append(slices.Clone(options), client.WithSubResourceBody(body))...)
	}}
}

func patch(m Manifest, name, body string) write {
	return write{what: "patch " + name + " with " + body, do: func(ctx context.Context, s *scene, c client.Client) error {
		return c.Patch(ctx, s.object(m, name, 0), merge("%s", body))
	}}
}

func create(m Manifest, count int) write {
	return write{what: fmt.Sprint("create at ", count), do: func(ctx context.Context, s *scene, c client.Client) error {
		return c.Create(ctx, s.object(m, "new", count))
	}}
}

func remove(name string) write {
	return write{what: "delete " + name, do: func(ctx context.Context, s *scene, c client.Client) error {
		return c.Delete(ctx, s.object(deployment, name, 0))
	}}
}
