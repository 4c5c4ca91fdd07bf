package rules

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/memory"
)

func TestWhatFailsClosed(t *testing.T) {
	for name, row := range map[string]struct {
		instance   Instance
		east, west bool
	}{
		"no lock":                            {protected, false, false},
		"RoleReversed":                       {reversed, true, true},
		"BothStandby, but for its primary":   {standby, false, true},
		"a lock that outlasts a lost member": {reversed.Observe(world("?/3")), true, true},
		"a lock in Warn mode":                {in(v1.ModeWarn, reversed), false, false},
	} {
		NewWithT(t).Expect([]bool{FailsClosed(row.instance, "east"), FailsClosed(row.instance, "west")}).To(HaveExactElements(row.east, row.west), name)
	}
}

func TestWhatIsKeptAsleep(t *testing.T) {
	for name, row := range map[string]struct {
		instance Instance
		asleep   bool
	}{
		"Protected":                         {protected, false},
		"Strict":                            {in(v1.ModeStrict, protected), true},
		"Active":                            {active, true},
		"Active under an override":          {in(v1.ModeWarn, active), false},
		"a failover that has yet to swap":   {moving, false},
		"a move that is away from the base": {running(active, v1.OperationUndo), true},
		"Strict with a spec at fault":       {in(v1.ModeStrict, protected).Flag(v1.ReasonInvalidSpec, ""), false},
	} {
		NewWithT(t).Expect([]bool{KeepsAsleep(row.instance, "east"), KeepsAsleep(row.instance, "west")}).To(HaveExactElements(false, row.asleep), name)
	}
}

func TestAFenceOutlastsAPolicyThatWouldAdmitAWaking(t *testing.T) {
	g, fenced := NewWithT(t), with(active, func(i *Instance) { i.FencedCluster = "west" })
	g.Expect(fenced.Observe(world("3/0")).FencedCluster).To(BeEmpty())
	fenced.AssumePrimary = []v1.ClusterName{"west"}
	g.Expect(fenced.Observe(world("3/0")).FencedCluster).To(BeEquivalentTo("west"))
}

func remembering(samples drift.Samples, cluster v1.ClusterName, kept memory.Copy) drift.Samples {
	sample := samples[cluster]
	sample.Memory = &kept
	samples[cluster] = sample
	return samples
}

func TestNothingIsSyncedOrFencedWithoutTheWordOfBothMembers(t *testing.T) {
	fenced := with(active, func(i *Instance) { i.FencedCluster = "west" })
	for _, row := range []struct {
		kept memory.Copy
		acts bool
	}{
		{memory.Copy{}, true},
		{memory.Copy{Record: &memory.Record{Lineage: v1.Lineage{Generation: 1}}}, false},
		{memory.Copy{Err: fmt.Errorf("forbidden")}, false},
	} {
		for _, cluster := range protected.Clusters() {
			g := NewWithT(t)
			syncs := Sync(synced, remembering(world("3/0"), cluster, row.kept)).Answer == Admit
			g.Expect(syncs).To(Equal(row.acts))
			g.Expect(fenced.FenceActs(remembering(world("3/3"), cluster, row.kept))).To(Equal(row.acts))
		}
	}
}

func TestAGuessGetsNoGeneration(t *testing.T) {
	g := NewWithT(t)
	guess := Advance(pending, nil, world("?/3"))
	g.Expect(guess.Lineage.Generation).To(BeZero())
	g.Expect(guess.Supersedes(nil)).To(BeFalse())
	known := Advance(guess, nil, world("3/0"))
	g.Expect(known.Lineage.Generation).To(BeEquivalentTo(1))
	g.Expect(Advance(known, nil, world("3/0"))).To(Equal(known))
}

func TestWhenAPromotionIsAdoptedOrSpent(t *testing.T) {
	i := with(protected, func(i *Instance) { i.Lineage = v1.Lineage{Generation: 7, LastMove: 5} })
	for name, row := range map[string]struct {
		world      string
		supersedes int64
		unready    bool
		want       string
	}{
		"ready":                    {"3/3", 7, false, "west fences east, spent"},
		"with the primary lost":    {"?/3", 7, false, "west fences east, spent"},
		"of a copy that is behind": {"3/3", 5, false, "west fences east, spent"},
		"not ready":                {"3/3", 7, true, "east fences , open"},
		"followed by a move":       {"3/3", 4, false, "east fences , spent"},
		"stopped":                  {"3/0", 7, false, "east fences , spent"},
	} {
		samples := remembering(world(row.world), "west", memory.Copy{
			Promotion: &memory.Promotion{Supersedes: row.supersedes, Time: time.Unix(1, 0), Workloads: []v1.WorkloadRef{web}},
		})
		if west := samples["west"]; row.unready {
			west.Unready = []v1.WorkloadRef{web}
			samples["west"] = west
		}
		g, next := NewWithT(t), Advance(i, nil, samples)
		state := map[bool]string{true: "spent", false: "open"}[next.Spends("west", samples)]
		g.Expect(fmt.Sprintf("%s fences %s, %s", next.PrimaryCluster, next.FencedCluster, state)).To(Equal(row.want), name)
		g.Expect(next.SecondaryHasRun).To(BeTrue(), name)
		g.Expect(i.Spends("west", samples)).To(BeFalse(), "%s: not before the hold is recorded", name)
	}
}

func TestACommandHasOnlyTheFlagsOfItsVerb(t *testing.T) {
	all := v1.DisasterOperationSpec{
		ToCluster: "west", Force: true, SkipFinalSync: true, SkipPreflight: true, SkipScaleDownSource: true, SkipPodReadyCheck: true, TimeoutMinutes: 60,
	}
	for operation, want := range map[v1.OperationType]string{
		"failover": "failover shop --force --skip-final-sync --skip-preflight --skip-scale-down-source --skip-pod-ready-check --to west",
		"repair":   "repair shop --to west --force --skip-scale-down-source --skip-pod-ready-check",
		"resume":   "resume shop --force",
		"syncdata": "sync shop --type data",
	} {
		all.OperationType = operation
		NewWithT(t).Expect(run(all).Command(protected)).To(Equal("kubectl driftguard " + want))
	}
}

func TestWhatASteadyInstanceIsToldFirst(t *testing.T) {
	for _, row := range []struct {
		instance    Instance
		world, want string
	}{
		{held, "3/0", "[{sync from east to west, which overwrites whatever only west holds kubectl driftguard resume shop} {make west primary (writes on east"},
		{held, "?/0", "[{make west primary (writes on east since the last sync are left behind, and its pods"},
		{active, "3/?", "[{see why west cannot be read kubectl describe membercluster west}]"},
	} {
		NewWithT(t).Expect(fmt.Sprint(Worded(row.instance, row.instance.RemediesToShow(world(row.world))))).To(HavePrefix(row.want))
	}
}
