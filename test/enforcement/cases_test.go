package enforcement

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var admitted = Equal("admitted")

func warned(parts ...string) types.GomegaMatcher  { return And(HavePrefix("warned: "), Say(parts...)) }
func refused(parts ...string) types.GomegaMatcher { return And(HavePrefix("refused: "), Say(parts...)) }

const (
	manager   = "system:serviceaccount:disaster-system:driftguard-member"
	collector = "system:serviceaccount:kube-system:generic-garbage-collector"
	ignored   = `{"metadata":{"labels":{"driftguard.io/ignore":"true"}}}`
)

// cases are the member's table of docs/rules.md, its exemptions and its overrides. scenes_test.go has the scenes.
var cases = []struct {
	scene string
	on    side
	write write
	want  types.GomegaMatcher
}{
	{"Protected", primary, scale("web", 5), admitted},
	{"Protected", primary, scale("idle", 1), admitted},
	{"Protected", primary, scale("web", 0), warned("from 3 to 0", "last running workload")},
	{"Protected", primary, remove("web"), warned("deleting", "last running workload")},
	{"Protected", primary, remove("idle"), admitted},
	{"Protected", secondary, scale("web", 2), warned("from 0 to 2", "starts a workload")},
	{"Protected", secondary, create(deployment, 3), warned("with 3 replicas", "create it with replicas: 0")},
	{"Protected", secondary, create(deployment, 0), admitted},

	{"Strict", primary, scale("web", 5), admitted},
	{"Strict", primary, scale("web", 0), refused("last running workload", "Strict mode", "kubectl driftguard failover")},
	{"Strict", primary, patch(deployment, "web", ignored), refused("out of scope with 3 replicas")},
	{"Strict", secondary, scale("web", 1), refused("starts a workload", "Strict mode", "kubectl driftguard override")},
	{"Strict", secondary, patch(deployment, "web", `{"spec":{"replicas":null}}`), refused("from 0 to 1")},
	{"Strict", secondary, patch(deployment, "web", `{"metadata":{"labels":{"tier":"back"}},"spec":{"replicas":3}}`), refused("from 0 to 3")},
	{"Strict", secondary, patch(deployment, "web", `{"metadata":{"labels":{"release":"2"}}}`), admitted},
	{"Strict", secondary, scale("outside", 0), admitted},
	{"Strict", secondary, scale("outside-idle", 1), admitted},
	{"Strict", secondary, patch(deployment, "outside", `{"metadata":{"labels":{"tier":"front"}}}`), refused("into scope with 2 replicas")},
	{"Strict", secondary, scale("web", 1).as(gkeAutoscaler), refused("from 0 to 1")},

	{"Active", primary, scale("web", 1), admitted},
	{"Active", primary, scale("web", 0), refused("has failed over", "kubectl driftguard undo")},
	{"Active", secondary, scale("web", 3), refused("has failed over", "kubectl driftguard undo")},
	{"Active", secondary, create(deployment, 1), refused("has failed over", "a move will start it")},

	{"moving", primary, scale("web", 4), admitted},
	{"moving", primary, scale("web", 0), refused("is running the failover", "kubectl driftguard cancel")},
	{"moving", secondary, scale("web", 3), refused("is running the failover")},
	{"moving", secondary, remove("idle"), refused("deleting", "is running the failover")},

	{"BothStandby", primary, scale("web", 3), admitted},
	{"BothStandby", primary, remove("web"), refused("BothStandby")},
	{"BothStandby", secondary, scale("web", 3), refused("BothStandby", "the expected primary")},
	{"Strict BothStandby", primary, scale("web", 3), refused("BothStandby", "kubectl driftguard override")},

	{"RoleReversed", primary, scale("web", 3), refused("RoleReversed", "kubectl driftguard repair")},
	{"RoleReversed", secondary, scale("web", 4), refused("from 3 to 4", "RoleReversed")},
	{"RoleReversed", secondary, remove("idle"), refused("deleting", "RoleReversed")},
	{"RoleReversed", secondary, patch(deployment, "web", `{"metadata":{"annotations":{"note":"x"}}}`), admitted},
	{"RoleReversed", secondary, create(deployment, 0), admitted},
	{"RoleReversed", secondary, scale("web", 4).as(gkeAutoscaler), admitted},
	{"RoleReversed", secondary, scale("web", 0).as(gkeAutoscaler), refused("RoleReversed")},
	{"RoleReversed", secondary, scale("web", 4).as("system:serviceaccount:kube-system:horizontal-pod-autoscaler"), refused("RoleReversed")},
	{"RoleReversed", secondary, remove("web").as(collector), admitted},
	{"RoleReversed", secondary, scale("web", 0).as(manager), refused("RoleReversed")},
	{"RoleReversed", secondary, scale("web", 0, client.FieldOwner(v1.FieldManager)), refused("RoleReversed")},
	{"RoleReversed", secondary, scale("web", 0, client.FieldOwner(v1.FieldManager)).as(manager), admitted},
	{"Warn", primary, scale("web", 3), warned("RoleReversed")},
	{"overridden", primary, scale("web", 3), warned("RoleReversed")},
	{"overridden locally", primary, scale("web", 3), admitted},

	{"kinds", primary, scale("web", 0), admitted},
	{"kinds", primary, scaleOf(statefulSet, "db", 0), warned("its claims are deleted")},
	{"kinds", primary, patch(statefulSet, "db", `{"spec":{"replicas":0}}`), warned("its claims are deleted")},
	{"kinds", primary, patch(cronJob, "report", `{"spec":{"suspend":true}}`), admitted},
	{"kinds", primary, scale("owned", 0), admitted},
	{"kinds", secondary, patch(cronJob, "report", `{"spec":{"suspend":false}}`), refused("starting CronJob")},
	{"kinds", secondary, create(cronJob, 1), refused("running", "create it with spec.suspend: true")},
	{"kinds", secondary, scaleOf(queue, "jobs", 2), refused("scaling Queue", "from 0 to 2")},
	{"kinds", secondary, patch(queue, "jobs", `{"spec":{"size":null}}`), refused("from 0 to 1")},
	{"kinds", secondary, patch(queueV2, "jobs", `{"spec":{"size":3}}`), refused("from 0 to 3")},
	{"kinds", secondary, scaleOf(queueV2, "jobs", 2), refused("from 0 to 2")},
	{"kinds", secondary, scale("owned", 1), refused("starts a workload")},
}

// frame is what an API server, or a policy, puts around driftguard's words.
var frame = regexp.MustCompile(`^.*?(denied the request|denied request|with binding 'driftguard-warnings'): |  # if the hub is down: .*$`)

func outcome(warnings []string, err error) string {
	words := func(text string) string { return strings.Join(strings.Fields(frame.ReplaceAllString(text, "")), " ") }
	switch {
	case apierrors.IsForbidden(err) && len(warnings) == 0 && !strings.Contains(err.Error(), "if-hub-is-down"):
		return "refused: " + words(err.Error())
	case err != nil || len(warnings) > 1:
		return fmt.Sprint(err, warnings)
	case len(warnings) == 1:
		return "warned: " + words(warnings[0])
	}
	return "admitted"
}

// withoutGap runs change while it keeps trying to wake the secondaries of some scenes.
func withoutGap(change func(), scenes ...*scene) {
	GinkgoHelper()
	var stop atomic.Bool
	var tries atomic.Int32
	var wg sync.WaitGroup
	slips := make([]error, len(scenes))
	for n, s := range scenes {
		wg.Go(func() {
			for ; !stop.Load(); time.Sleep(5 * time.Millisecond) {
				if tries.Add(1); s.Scale(s.sides[secondary], 9, client.DryRunAll) == nil {
					slips[n] = fmt.Errorf("a write to %s was admitted", s.sides[secondary].Name)
				}
			}
		})
	}
	defer wg.Wait()
	defer stop.Store(true)
	change()
	from := tries.Load()
	Eventually(tries.Load).Should(BeNumerically(">", from+20))
	stop.Store(true)
	wg.Wait()
	Expect(errors.Join(slips...)).To(Succeed())
}

var _ = Describe("The same cases, with either version as the primary,", Ordered, func() {
	var both []map[string]*scene
	outcomes := func() (all []string) {
		for _, scenes := range both {
			for _, c := range cases {
				s := scenes[c.scene]
				got := outcome(c.write.send(s, s.sides[c.on]))
				Expect(got).To(c.want, "%s, on %s: %s", c.scene, s.sides[c.on].Name, c.write.what)
				all = append(all, got)
			}
		}
		return all
	}
	var byWebhook []string
	BeforeAll(func() {
		enforceBy(v1.EnforcementWebhook)
		describeQueue()
		both = []map[string]*scene{setScenes([2]*sandbox.Cluster{env.East, env.West}), setScenes([2]*sandbox.Cluster{env.West, env.East})}
	})

	It("hold with the webhook", func() { byWebhook = outcomes() })

	It("have no gap in a change to Policy", func() {
		withoutGap(func() { enforceBy(v1.EnforcementPolicy) }, both[0]["Strict"], both[1]["RoleReversed"])
	})

	It("hold with policies and no manager, in the same words", func() {
		Expect(env.Member("west", v1.ConditionEnforcing)()).To(Say("about a second"))
		Eventually(both[0]["Strict"].Condition(v1.ConditionEnforcing)).Should(Say("True", "enforces by policy", "about a second"))
		env.StopManager()
		for n, got := range outcomes() {
			Expect(got).To(Equal(byWebhook[n]))
		}
	})

	It("have no gap in a change back", func() {
		withoutGap(func() { enforceBy(v1.EnforcementWebhook) }, both[0]["RoleReversed"], both[1]["Strict"])
	})
})
