package rules

import (
	"flag"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "5000")
	os.Exit(m.Run())
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func anyWorld(t *rapid.T) drift.Samples {
	return world(oneOf(t, "east", "0", "3", "?", "-") + "/" + oneOf(t, "west", "0", "3", "?", "-"))
}

func anyInstance(t *rapid.T) Instance {
	i := oneOf(t, "start", pending, protected, paused, active, held, synced, moving, broken, running(synced, "synconce"), running(reversed, "repair"))
	for range rapid.IntRange(0, 2).Draw(t, "history") {
		i = i.Observe(anyWorld(t))
	}
	return in(oneOf(t, "mode", v1.ModeEnforce, v1.ModeStrict, v1.ModeWarn), i)
}

func anyOperation(t *rapid.T) v1.DisasterOperationSpec {
	return v1.DisasterOperationSpec{
		OperationType: oneOf[v1.OperationType](t, "type", "failover", "reprotect", "undo", "cancel", "pause", "resume", "synconce", "syncdata", "syncresource", "repair"),
		ToCluster:     oneOf[v1.ClusterName](t, "to", "", "", "east", "west"),
		Force:         rapid.Bool().Draw(t, "force"),
	}
}

func anyTransition(t *rapid.T, samples drift.Samples) Transition {
	tr := Transition{Cluster: oneOf[v1.ClusterName](t, "on", "east", "west"), Workload: web, New: oneOf[int32](t, "new", 0, 1, 5)}
	if sample := samples.Of(tr.Cluster); sample.Err != nil {
		tr.Old = oneOf[int32](t, "old", 0, 3)
	} else {
		tr.Old = drift.Counts(sample.Workloads)[web]
	}
	tr.Delete = tr.New == 0 && rapid.Bool().Draw(t, "delete")
	return tr
}

// locked restates the design's definition, apart from the code under test.
func locked(i Instance, samples drift.Samples) bool {
	status := drift.Judge("east", "west", samples).Status
	if i.Moving() || status == metav1.ConditionUnknown {
		return i.LockedBy != ""
	}
	return status == metav1.ConditionTrue
}

func TestALockAdmitsOnlyRepairAndCancel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		i, samples, spec := anyInstance(t), anyWorld(t), anyOperation(t)
		if locked(i, samples) && Operation(i, spec, samples).Answer != Reject {
			NewWithT(t).Expect(spec.OperationType).To(BeElementOf(v1.OperationRepair, v1.OperationCancel))
		}
	})
}

func TestALockAdmitsOnlyRaisingThePrimaryOfABothStandby(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		i, samples := anyInstance(t), anyWorld(t)
		tr := anyTransition(t, samples)
		if locked(i, samples) && i.Mode != v1.ModeWarn && (tr.Old != tr.New || tr.Delete) && Write(i, tr, samples).Answer != Reject {
			g := NewWithT(t)
			g.Expect(tr.Cluster).To(Equal(i.PrimaryCluster))
			g.Expect(tr.New).To(BeNumerically(">", tr.Old))
			g.Expect(i.Observe(samples).LockedBy).To(Equal(v1.ReasonBothStandby))
		}
	})
}

func TestALostPrimaryNeverBlocksTheWayToTheSecondary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, i, samples := NewWithT(t), anyInstance(t), world("?/"+oneOf(t, "west", "0", "3"))
		g.Expect(i.Observe(samples).LockedBy).To(Equal(i.LockedBy))
		if i.Moving() {
			return
		}
		spec := v1.DisasterOperationSpec{OperationType: v1.OperationRepair, ToCluster: "west", Force: true}
		if i.FSMState == v1.StateProtected || i.FSMState == v1.StatePaused {
			spec.OperationType = v1.OperationFailover
		}
		g.Expect(Operation(i, spec, samples).Answer).NotTo(Equal(Reject))
	})
}

func TestEveryRefusalsAdviceIsAdmitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, i, samples := NewWithT(t), anyInstance(t), anyWorld(t)
		tr := anyTransition(t, samples)
		for _, d := range []Decision{Operation(i, anyOperation(t), samples), Write(i, tr, samples)} {
			if d.Answer != Reject {
				continue
			}
			g.Expect(d.Refusal("it", Advise(i, d.Remedies))).To(MatchRegexp(`is refused: .+\. (?s:.*)kubectl driftguard \w+ shop`))
			for _, r := range d.Remedies {
				switch {
				case r.Operation != nil:
					g.Expect(Operation(i, *r.Operation, samples).Answer).NotTo(Equal(Reject), r.Command(i))
				case r.RaiseOn != "":
					g.Expect(Write(i, Transition{Cluster: r.RaiseOn, Workload: web, New: 1}, samples).Answer).To(Equal(Admit))
				case r.Override:
					g.Expect(Write(in(v1.ModeWarn, i), tr, samples).Answer).NotTo(Equal(Reject))
				}
			}
		}
	})
}

func TestObservingKeepsTheRolesAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, i, samples := NewWithT(t), anyInstance(t), anyWorld(t)
		once := i.Observe(samples)
		g.Expect(once.Clusters()).To(Equal(i.Clusters()))
		g.Expect(once.Observe(samples)).To(Equal(once))
	})
}

func TestOnlyALockFailsClosed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if i, cluster := anyInstance(t), oneOf[v1.ClusterName](t, "on", "east", "west"); FailsClosed(i, cluster) {
			NewWithT(t).Expect(i.LockedBy).NotTo(BeEmpty())
		}
	})
}

func TestNoSampleCanWakeWhatIsKeptAsleep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if i := anyInstance(t); KeepsAsleep(i, "west") {
			NewWithT(t).Expect(Write(i, Transition{Cluster: "west", Workload: web, New: 1}, anyWorld(t)).Answer).To(Equal(Reject))
		}
	})
}
