package workload

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEveryKindReadsBackTheCountThatItSets(t *testing.T) {
	for _, kind := range Kinds {
		for _, replicas := range []int32{0, 3} {
			g, object := NewWithT(t), kind.New()
			g.Expect(json.Unmarshal(kind.SetCount(replicas), object)).To(Succeed())
			g.Expect(Of(object)).To(And(HaveField("Kind", kind.Name), HaveField("Replicas", replicas)))
		}
	}
}

func TestWhenADeploymentHasStoppedOrServes(t *testing.T) {
	for manifest, want := range map[string][2]bool{
		`{"metadata":{"generation":2},"spec":{"replicas":0},"status":{"observedGeneration":1}}`: {false, false},
		`{"spec":{"replicas":0},"status":{"replicas":1}}`:                                       {false, true},
		`{"spec":{"replicas":2},"status":{"replicas":2,"readyReplicas":1}}`:                     {false, false},
		`{"spec":{"replicas":2},"status":{"replicas":2,"readyReplicas":2}}`:                     {false, true},
		`{"spec":{"replicas":2,"paused":true},"status":{"replicas":2,"readyReplicas":2}}`:       {false, false},
		`{"spec":{"replicas":0}}`: {true, true},
	} {
		object := Deployment.New()
		NewWithT(t).Expect(json.Unmarshal([]byte(manifest), object)).To(Succeed())
		NewWithT(t).Expect([2]bool{Of(object).Stopped, Of(object).Serving}).To(Equal(want), manifest)
	}
}

func TestWhichWorkloadIsBehindAPod(t *testing.T) {
	for owner, want := range map[[2]string]string{
		{"ReplicaSet", "web-abc"}: "Deployment/web", {"StatefulSet", "db"}: "StatefulSet/db", {"ReplicaSet", "bare"}: "/", {"Job", "web-abc"}: "/",
	} {
		ref := Behind(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{"pod-template-hash": "abc"},
			OwnerReferences: []metav1.OwnerReference{{Kind: owner[0], Name: owner[1], Controller: new(true)}},
		}})
		NewWithT(t).Expect(string(ref.Kind) + "/" + ref.Name).To(Equal(want))
	}
}
