package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	v1 "driftguard.io/driftguard/api/v1"
)

// manifest returns the JSON of an object, given its fields in YAML.
func manifest(t *testing.T, fields string) []byte {
	text, err := yaml.ToJSON([]byte("---\n{kind: Any, " + fields + "}"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return text
}

func read(t *testing.T, kind *Kind, text []byte) *Workload {
	object := kind.New()
	NewWithT(t).Expect(json.Unmarshal(text, object)).To(Succeed())
	return kind.Read(object)
}

func custom(t *testing.T, fields string) *Kind {
	var spec v1.WorkloadKindSpec
	NewWithT(t).Expect(yaml.Unmarshal([]byte("---\n{group: example.com, version: v1, kind: Db, "+fields+"}"), &spec)).To(Succeed())
	return Compile("db", spec)
}

// countInCEL evaluates what a member's API server would.
func countInCEL(t *testing.T, kind *Kind, text []byte) bool {
	g := NewWithT(t)
	condition, err := compileTest("count", kind.Stop.CountCEL("self")+" != 0")
	g.Expect(err).NotTo(HaveOccurred())
	object := (&Kind{}).New()
	g.Expect(json.Unmarshal(text, object)).To(Succeed())
	runs, err := condition.holds(object)
	g.Expect(err).NotTo(HaveOccurred())
	return runs
}

func TestStoppingAndStartingGivesBackWhatWasThere(t *testing.T) {
	hibernate, count := custom(t, "field: [spec, hibernate], stopValue: true"), custom(t, "field: [spec, size]")
	odd := custom(t, `field: [spec, "a\"b.c\\d"], stopValue: "it's \"off\"\n<é>"`)
	for kind, running := range map[*Kind][]string{
		Deployment:     {"spec: {replicas: 3}"},
		StatefulSet:    {"spec: {replicas: 3}"},
		rollout:        {"spec: {replicas: 3}"},
		cronJob:        {"spec: {suspend: false}"},
		daemonSet:      {"spec: {template: {spec: {nodeSelector: {disk: ssd}}}}"},
		scaledObject:   {"metadata: {annotations: {a: b}}", `metadata: {annotations: {autoscaling.keda.sh/paused: "False"}}`},
		scaledJob:      {"metadata: {annotations: {a: b}}"},
		cnpgCluster:    {"metadata: {annotations: {a: b}}", `metadata: {annotations: {cnpg.io/hibernation: "off"}}`},
		virtualMachine: {"spec: {runStrategy: RerunOnFailure}"},
		hibernate:      {"spec: {a: b}", "spec: {hibernate: false}", `spec: {hibernate: "true"}`},
		count:          {"spec: {size: 5}", "spec: {a: b}", `spec: {size: "50%"}`},
		odd:            {"spec: {a: b}"},
	} {
		for _, fields := range running {
			g, original := NewWithT(t), manifest(t, fields)
			state := read(t, kind, original).State()
			g.Expect(state.Replicas).To(BeNumerically(">", 0), fields)
			g.Expect(countInCEL(t, kind, original)).To(BeTrue(), fields)

			stopped, err := jsonpatch.MergePatch(original, kind.Stop.Patch(v1.Workload{}))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(read(t, kind, stopped).Replicas).To(BeZero(), fields)
			g.Expect(countInCEL(t, kind, stopped)).To(BeFalse(), fields)
			g.Expect(jsonpatch.MergePatch(stopped, kind.Stop.Patch(state))).To(MatchJSON(original), fields)
		}
	}
}

func TestTheOtherSpellingsOfStoppedAndRunning(t *testing.T) {
	for _, c := range []struct {
		kind   *Kind
		fields string
		runs   bool
	}{
		{virtualMachine, "spec: {running: true}", true},
		{virtualMachine, "spec: {running: false}", false},
		{scaledObject, `metadata: {annotations: {autoscaling.keda.sh/paused: "yes"}}`, false},
		{scaledObject, `metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}`, false},
		{scaledJob, `metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}`, true},
		{scaledJob, "metadata: {}", true},
		{custom(t, "field: [spec, a, b], stopValue: 1.5"), "spec: {a: {b: 1.5}}", false},
		{custom(t, "field: [spec, a, b], stopValue: true"), "spec: {a: null}", true},
	} {
		text := manifest(t, c.fields)
		NewWithT(t).Expect([]bool{read(t, c.kind, text).Replicas > 0, countInCEL(t, c.kind, text)}).To(HaveEach(c.runs), c.fields)
	}
	stopped, _ := jsonpatch.MergePatch(manifest(t, "spec: {running: true}"), virtualMachine.Stop.Patch(v1.Workload{}))
	NewWithT(t).Expect(stopped).To(MatchJSON(manifest(t, "spec: {runStrategy: Halted}")))
}

func TestWhenAWorkloadHasStoppedOrServes(t *testing.T) {
	const hibernated = `metadata: {annotations: {cnpg.io/hibernation: "on"}}, `
	db := custom(t, `field: [spec, halt], stopValue: true, stopped: 'self.status.phase == "Off"', ready: 'self.status.phase == "On"'`)
	for _, c := range []struct {
		kind         *Kind
		fields, want string
	}{
		{Deployment, "metadata: {generation: 2}, spec: {replicas: 0}, status: {observedGeneration: 1}", "stopping"},
		{Deployment, "spec: {replicas: 0}, status: {replicas: 1}", "stopping"},
		{Deployment, "spec: {replicas: 0}", "stopped"},
		{Deployment, "spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 1}", "starting"},
		{Deployment, "spec: {replicas: 2, paused: true}, status: {replicas: 2, readyReplicas: 2}", "starting"},
		{Deployment, "spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 2}", "serving"},
		{rollout, "spec: {replicas: 0}, status: {phase: Healthy, replicas: 1}", "lingering"},
		{rollout, `metadata: {generation: 2}, spec: {replicas: 1}, status: {observedGeneration: "1", availableReplicas: 1}`, "starting"},
		{rollout, `metadata: {generation: 2}, spec: {replicas: 1}, status: {observedGeneration: "2", availableReplicas: 1, phase: Paused}`, "serving"},
		{cnpgCluster, hibernated + `status: {conditions: [{type: cnpg.io/hibernation, status: "False"}]}`, "lingering"},
		{cnpgCluster, hibernated + `status: {conditions: [{type: cnpg.io/hibernation, status: "True"}]}`, "stopped"},
		{cnpgCluster, "spec: {instances: 3}, status: {readyInstances: 2}", "starting"},
		{cnpgCluster, "spec: {instances: 3}, status: {readyInstances: 3}", "serving"},
		{virtualMachine, "spec: {runStrategy: Halted}, status: {created: true, printableStatus: Stopped}", "lingering"},
		{virtualMachine, "spec: {runStrategy: Always}, status: {created: true, ready: true}", "serving"},
		{scaledJob, `metadata: {annotations: {autoscaling.keda.sh/paused: "true"}}, status: {conditions: [{type: Paused, status: "False"}]}`, "stopping"},
		{db, "spec: {halt: true}", "stopping"},
		{db, `spec: {halt: true}, status: {phase: "On"}`, "lingering"},
		{db, `spec: {halt: true}, status: {phase: "Off"}`, "stopped"},
		{db, `status: {phase: "On"}`, "serving"},
	} {
		w := read(t, c.kind, manifest(t, c.fields))
		state := map[bool]string{true: "serving", false: "starting"}[w.Serving]
		if w.Replicas == 0 {
			state = map[[2]bool]string{{true, false}: "stopped", {false, false}: "stopping", {false, true}: "lingering"}[[2]bool{w.Stopped, w.Lingers}]
		}
		NewWithT(t).Expect(state).To(Equal(c.want), c.fields)
	}
}

func TestWhatSpoilsAMove(t *testing.T) {
	const updating = "stableRS: a, currentPodHash: b"
	for fields, want := range map[string]string{
		"spec: {replicas: 2, paused: true, strategy: {canary: {}}}":                                                              "stop start",
		"spec: {replicas: 2, strategy: {blueGreen: {previewReplicaCount: 1}}}":                                                   "stop risk",
		"spec: {replicas: 2, strategy: {blueGreen: {previewReplicaCount: 1}}}, status: {" + updating + "}":                       "stop",
		"spec: {replicas: 2, strategy: {canary: {steps: [{setCanaryScale: {replicas: 1}}, {}]}}}, status: {currentStepIndex: 1}": "stop",
		"spec: {replicas: 2, strategy: {canary: {steps: [{setCanaryScale: {replicas: 1}}, {}]}}}, status: {currentStepIndex: 2}": "",
		"spec: {replicas: 2}, status: {" + updating + "}":                                                                        "",
		"spec: {replicas: 0}, status: {" + updating + "}":                                                                        "start",
	} {
		var got []string
		for _, h := range read(t, rollout, manifest(t, fields)).Hazards {
			for n, applies := range []bool{h.OnStop, h.OnStart, h.Risk} {
				if applies {
					got = append(got, []string{"stop", "start", "risk"}[n])
				}
			}
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(want), fields)
	}
}

func TestWhichWorkloadIsBehindAPod(t *testing.T) {
	for owner, want := range map[[3]string]string{
		{"apps/v1", "ReplicaSet", "web-abc"}:                "apps Deployment/web",
		{"apps/v1", "ReplicaSet", "web-xyz"}:                "argoproj.io Rollout/web",
		{"apps/v1", "ReplicaSet", "bare"}:                   "apps ReplicaSet/bare",
		{"apps.kruise.io/v1beta1", "StatefulSet", "db"}:     "apps.kruise.io StatefulSet/db",
		{"kubevirt.io/v1", "VirtualMachineInstance", "win"}: "kubevirt.io VirtualMachine/win",
	} {
		id := Maker(&metav1.ObjectMeta{
			Labels:          map[string]string{"pod-template-hash": "abc", "rollouts-pod-template-hash": "xyz"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner[0], Kind: owner[1], Name: owner[2]}},
		})
		NewWithT(t).Expect(fmt.Sprintf("%s %s/%s", id.Group, id.Kind, id.Name)).To(Equal(want))
	}
}

func TestABadWorkloadKindIsNamedForItsFault(t *testing.T) {
	const field = "field: [spec, size], "
	for fields, want := range map[string]string{
		field + `ready: "self.status.phase =="`:                                "spec.ready does not compile",
		field + `stopped: "1 + 1"`:                                             "spec.stopped gives a int",
		field + `ready: "self.a.all(x, self.a.all(y, self.a.all(z, x == z)))"`: "cost limit",
		field + "stopValue: {a: b}":                                            "a string, a number or a boolean",
		field + "stopValue: 1e30":                                              "too large",
		"field: [spec.size]":                                                   "one key to an item",
		"field: [status, size]":                                                "is in status",
		"field: [metadata, name], stopValue: x":                                "one annotation or label",
		"field: [metadata, annotations, a], stopValue: on":                     "in quotes",
	} {
		NewWithT(t).Expect(custom(t, fields).Err).To(MatchError(ContainSubstring(want)), fields)
	}
}

func TestAnExpressionStopsAtItsCostOnALargeObject(t *testing.T) {
	kind := custom(t, `field: [spec, size], ready: "self.a.all(x, self.a.all(y, true))"`)
	w := read(t, kind, manifest(t, "a: ["+strings.Repeat("1,", 2000)+"1]"))
	NewWithT(t).Expect(w).To(And(HaveField("Serving", false), HaveField("Failure", ContainSubstring("cost limit"))))
}

func TestNamesAreChosenInAnyCaseAndOrder(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Choose([]v1.KindName{"StatefulSet", "deployment", "Deployment"}, Unknown)).To(BeNil())
	g.Expect(Choose([]v1.KindName{"deployment", "CronJob"}, Unknown).String()).To(Equal("cronjob, deployment"))
	g.Expect(Choose([]v1.KindName{"cronjobs"}, Unknown).Check()).To(MatchError(ContainSubstring(`"cronjobs" is neither`)))
	twin := func(name v1.KindName) *Kind {
		return Compile(name, v1.WorkloadKindSpec{Group: "example.com", Kind: "Cluster", Field: []string{"spec", "size"}})
	}
	g.Expect(Choose([]v1.KindName{"cnpg-cluster", "other"}, twin).Check()).To(MatchError(ContainSubstring("both of the kind Cluster")))
}

func TestTheSamplesCompile(t *testing.T) {
	g := NewWithT(t)
	paths, _ := filepath.Glob("../../config/samples/kinds/*.yaml")
	g.Expect(len(paths)).To(BeNumerically(">=", 5))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		var sample v1.WorkloadKind
		g.Expect(yaml.UnmarshalStrict(text, &sample)).To(Succeed())
		g.Expect(Compile(v1.KindName(sample.Name), sample.Spec).Err).NotTo(HaveOccurred())
	}
}
