package engine

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/memory"
	"driftguard.io/driftguard/internal/workload"
)

var histories = flag.Uint64("histories", 10_000, "how many seeds the model test plays")

var config = v1.DisasterConfigSpec{SourceCluster: "east", TargetCluster: "west"}

// model is two clusters and a hub in memory, run by the real rules and the real engine.
type model struct {
	t    *testing.T
	rand *rand.Rand
	log  []string
	seen map[string]int

	now        time.Time
	clusters   map[v1.ClusterName]*cluster
	instance   rules.Instance
	operations []v1.DisasterOperation
	last       v1.DisasterOperationStatus
	jobs       map[jobKey]JobState
	remembered map[v1.WorkloadRef]int32
	callsLeft  int

	// exposed is a side that was left running beside another by a forced move or a promotion. It is the test's own account.
	exposed v1.ClusterName
	// stopped says of each workload whether driftguard has stopped it, and it has not run on a primary at rest since.
	stopped [3]bool
	// synced holds the operations that have started a Job, and whether the primary had no pods by then.
	synced map[types.UID]bool
}

func TestRandomHistories(t *testing.T) {
	const shards = 2
	if testing.Short() {
		*histories = min(*histories, 3000)
	}
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint("shard ", shard), func(t *testing.T) {
			t.Parallel()
			seen := map[string]int{}
			for seed := shard; seed < *histories; seed += shards {
				m := newModel(t, seed, seen)
				for range 40 {
					m.play()
				}
				m.followAdvice()
			}
			// The invariants say little unless the histories get to where they could break.
			for _, event := range []string{
				"failover Applied", "failover Broken", "undo Applied", "repair Applied", "repair Broken", "reprotect Applied",
				"resume Applied", "rollback", "fenced", "Sync", "FinalSync", "scheduled sync", "crash",
				"refused scale", "fenced in mid-move", "promotion adopted", "promotion spent", "record recalled", "replaced", "withdrawn", "partial", "left stopped",
				"trigger started", "trigger left suspended", "suspended trigger handed over", "trigger fenced", "not aligned", "trigger beside a drift",
			} {
				if seen[event] == 0 {
					t.Errorf("no history had %q", event)
				}
			}
			t.Log(seen)
		})
	}
}

func newModel(t *testing.T, seed uint64, seen map[string]int) *model {
	m := &model{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), log: []string{fmt.Sprint("seed ", seed)}, seen: seen, now: time.Unix(0, 0),
		clusters: map[v1.ClusterName]*cluster{"east": {replicas: [3]int32{1, 3, 1}, pods: [3]int32{1, 3}, dirty: true}, "west": {}},
		jobs:     map[jobKey]JobState{}, remembered: map[v1.WorkloadRef]int32{}, synced: map[types.UID]bool{},
	}
	m.instance = rules.Instance{Name: "shop", Kinds: workload.BuiltIn, Mode: oneOf(m, v1.ModeEnforce, v1.ModeEnforce, v1.ModeStrict, v1.ModeWarn), Sync: v1.Sync{
		CronJobs:  []v1.SyncCronJob{{Name: "east", FromCluster: "east", Type: v1.SyncData}, {Name: "west", FromCluster: "west", Type: v1.SyncData}},
		FinalSync: oneOf(m, v1.FinalSyncAfterStop, v1.FinalSyncBeforeStop),
	}}.Seed(config)
	return m
}

func oneOf[T any](m *model, values ...T) T { return values[m.rand.IntN(len(values))] }

func (m *model) chance(in int) bool { return m.rand.IntN(in) == 0 }

func (m *model) require(ok bool, format string, args ...any) {
	if !ok {
		m.t.Fatalf("%s\n%s\nrecord: %+v %+v\neast: %+v\nwest: %+v", fmt.Sprintf(format, args...), strings.Join(m.log, "\n"), m.instance.Record, m.instance.Lineage, m.clusters["east"], m.clusters["west"])
	}
}

func (m *model) sample() drift.Samples {
	return m.Sample(context.Background(), Sample{PodsOn: m.instance.SecondaryCluster})
}

// play lets one thing happen, and then gives the two controllers a few turns in any order.
func (m *model) play() {
	name := oneOf[v1.ClusterName](m, "east", "west")
	m.now = m.now.Add(time.Second)
	switch n := m.rand.IntN(24); {
	case n < 4:
		// One write in three finds the webhook down.
		replicas, bypass := oneOf[int32](m, 0, 0, 2), m.chance(3)
		for _, at := range oneOf(m, []int{0}, []int{1}, []int{0, 1}, []int{0, 1}, []int{trigger}) {
			m.scale(name, at, replicas, bypass)
		}
	case n < 11:
		spec := v1.DisasterOperationSpec{
			OperationType: oneOf(m, append(m.instance.Available(), "failover", "repair", "cancel", "synconce")...),
			Force:         m.chance(3), SkipFinalSync: m.chance(4), SkipScaleDownSource: m.chance(10), SkipPodReadyCheck: m.chance(4),
		}
		if spec.OperationType == v1.OperationRepair {
			spec.ToCluster = name
		}
		m.submit(spec, m.chance(5))
	case n < 14:
		m.clusters[name].lost = m.chance(3)
		m.log = append(m.log, fmt.Sprint(name, " lost=", m.clusters[name].lost))
	case n < 16:
		if job := oneOf(m, m.instance.Sync.CronJobs...); rules.Job(m.instance, job, m.sample()).Answer != rules.Reject {
			m.seen["scheduled sync"]++
			m.syncStarts(job.FromCluster)
		}
	case n < 20:
		m.mishap(name)
	default:
		m.tick(oneOf(m, time.Second, time.Second, time.Second, 2*time.Hour), oneOf(m, JobSucceeded, JobSucceeded, JobFailed))
	}
	for range m.rand.IntN(6) {
		switch m.rand.IntN(5) {
		case 0:
			m.keeper()
		case 1, 2:
			m.guard()
		default:
			m.runner(oneOf(m, math.MaxInt, math.MaxInt, m.rand.IntN(6)))
		}
		m.checkWriters()
	}
}

// mishap is one of the rarer things that can happen to a cluster, or to the instance.
func (m *model) mishap(name v1.ClusterName) {
	c := m.clusters[name]
	switch m.rand.IntN(9) {
	case 0, 1:
		c.refuses = [3]bool{m.chance(2), m.chance(4), m.chance(4)}
		m.log = append(m.log, fmt.Sprint(name, " refuses ", c.refuses))
	case 2:
		c.deletesClaims = m.chance(2)
		m.log = append(m.log, fmt.Sprint(name, " deletesClaims=", c.deletesClaims))
	case 3, 4:
		m.promote(name)
	case 5, 6:
		m.recreate()
	case 7:
		c.lacks = !c.lacks && c.replicas[0] == 0 && c.pods[0] == 0 && !m.clusters[m.instance.Other(name)].lacks
		m.log = append(m.log, fmt.Sprint(name, " lacks=", c.lacks))
	default:
		// GitOps puts the counts back, over empty volumes.
		if name == m.instance.PrimaryCluster && m.instance.Lineage.Footprint != nil && m.instance.FSMState != v1.StatePending {
			m.log = append(m.log, "replace the namespace on "+string(name))
			m.seen["replaced"]++
			c.namespace++
			c.replaced = true
		}
	}
}

// promote does what the plugin does, with no word to the hub.
func (m *model) promote(name v1.ClusterName) {
	c := m.clusters[name]
	if c.record == nil {
		return
	}
	m.log = append(m.log, "promote "+string(name))
	c.promotion = &memory.Promotion{Supersedes: c.record.Generation, Time: m.now, Workloads: refs[:trigger]}
	c.lacks = false
	c.replicas, c.dirty = [3]int32{max(c.replicas[0], 1), max(c.replicas[1], 1), c.replicas[trigger]}, true
}

// recreate deletes the instance with its operations, and creates it again.
func (m *model) recreate() {
	if rules.DeleteInstance(m.instance, nil).Answer == rules.Reject {
		return
	}
	m.Persist(context.Background(), Persist{m.instance.Clusters()})
	// The deletion's warning has said so if the record goes with the instance.
	if !slices.ContainsFunc(m.instance.Clusters(), func(name v1.ClusterName) bool {
		return reflect.DeepEqual(m.clusters[name].record, new(m.instance.Kept()))
	}) {
		return
	}
	m.log = append(m.log, "re-create the instance")
	m.operations = nil
	clear(m.jobs)
	m.instance = rules.Instance{Name: "shop", Kinds: workload.BuiltIn, Mode: m.instance.Mode, Sync: m.instance.Sync}.Seed(config)
}

func (m *model) keeper() {
	m.log = append(m.log, "keeper")
	samples := m.sample()
	m.Persist(context.Background(), Persist{samples.Readable()})
	for name, c := range m.clusters {
		if m.instance.Spends(name, samples) {
			m.seen["promotion spent"]++
			c.promotion = nil
		}
	}
}

// checkWriters is the invariant: never two writers of driftguard's making without a record and a pending fence.
func (m *model) checkWriters() {
	if m.exposed == "" {
		return
	}
	if !m.clusters[m.exposed].running() || !m.clusters[m.instance.Other(m.exposed)].running() {
		m.exposed = ""
		return
	}
	newest := m.newestRecord(m.instance.Clusters())
	claim := m.instance.ActiveOperation
	m.require(newest.Fenced == m.exposed || claim != nil && claim.ToCluster == m.exposed, "%s was left running beside the other side, and no fence is pending", m.exposed)
}

func (m *model) newestRecord(among []v1.ClusterName) memory.Record {
	newest := m.instance.Kept()
	for _, name := range among {
		if kept := m.clusters[name].record; kept != nil && kept.Generation > newest.Generation {
			newest = *kept
		}
	}
	return newest
}

func (m *model) scale(name v1.ClusterName, at int, replicas int32, bypass bool) bool {
	c := m.clusters[name]
	if at == 0 && c.lacks {
		return replicas == 0
	}
	t := rules.Transition{Cluster: name, Workload: refs[at], Old: c.replicas[at], New: replicas, Trigger: at == trigger}
	if bypass && rules.FailsClosed(m.instance, name) || !bypass && rules.Write(m.instance, t, m.sample()).Answer == rules.Reject {
		return false
	}
	m.require(!bypass || m.instance.LockedBy != v1.ReasonRoleReversed || m.instance.Mode == v1.ModeWarn, "a lock fails open")
	m.log = append(m.log, fmt.Sprint("scale ", name, " ", refs[at].Name, " to ", replicas))
	if name == m.instance.PrimaryCluster && c.replicas[at] > 0 && replicas == 0 {
		// It is a person who has stopped it now.
		m.stopped[at] = false
	}
	c.replicas[at] = replicas
	return true
}

// submit with raced stands for an operation that was admitted a moment before things changed.
func (m *model) submit(spec v1.DisasterOperationSpec, raced bool) bool {
	instance := m.instance
	for n := range m.operations {
		if instance.Awaits(&m.operations[n]) {
			instance.Waiting = append(instance.Waiting, m.operations[n].Name)
		}
	}
	if !raced && rules.Operation(instance, spec, m.sample()).Answer == rules.Reject {
		return false
	}
	spec.InstanceName, spec.TimeoutMinutes = instance.Name, 60
	name := fmt.Sprint(spec.OperationType, len(m.log))
	m.log = append(m.log, fmt.Sprint("submit ", spec))
	m.operations = append(m.operations, v1.DisasterOperation{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(m.now),
	}})
	return true
}

func (m *model) tick(d time.Duration, jobsEnd JobState) {
	m.log = append(m.log, "tick "+d.String())
	m.now = m.now.Add(d)
	for _, c := range m.clusters {
		c.pods = c.replicas
		if c.replicas[trigger] > 0 {
			c.lastRun = m.now
		}
	}
	for key, state := range m.jobs {
		if state == JobRunning {
			m.jobs[key] = jobsEnd
		}
	}
}

func (m *model) guard() {
	samples, before := m.sample(), m.instance
	known := m.newestRecord(samples.Readable())
	m.instance = rules.Advance(before, m.operations, samples)
	after := m.instance
	m.log = append(m.log, fmt.Sprint("guard: ", after.FSMState, " on ", after.PrimaryCluster, " fenced=", after.FencedCluster, " generation=", after.Lineage.Generation))

	claim, primary := before.ActiveOperation, m.clusters[after.PrimaryCluster]
	recalled, swapped := before.Behind(samples), after.PrimaryCluster != before.PrimaryCluster
	switch {
	case recalled:
		m.seen["record recalled"]++
	case !swapped || claim != nil && claim.ToCluster == after.PrimaryCluster:
	case primary.promotion != nil && before.Lineage.LastMove <= primary.promotion.Supersedes && len(samples[after.PrimaryCluster].Unready) == 0:
		m.seen["promotion adopted"]++
	default:
		m.require(before.FencedCluster == before.PrimaryCluster && primary.running(), "the roles swap unasked")
	}
	decided := after.Lineage.LastMove > known.LastMove
	// A lost member may hold a later decision, which then wins.
	if decided && (claim == nil || recalled) && m.newestRecord(after.Clusters()).Generation == after.Lineage.Generation {
		m.exposed = after.SecondaryCluster
	}
	if decided && after.PrimaryCluster != known.Primary {
		m.clusters["east"].replaced, m.clusters["west"].replaced = false, false
	}
	for _, op := range m.operations {
		if recalled || claim == nil || op.UID != claim.UID {
			continue
		}
		// The user has chosen the exposed side after all.
		fencesTheOther := op.Status.Move != nil && op.Status.Move.Fence && after.FencedCluster == op.Status.Move.From
		if (op.Status.Began(v1.StepScaleUp) || fencesTheOther) && claim.ToCluster == m.exposed {
			m.exposed = ""
		}
		if (claim.Type == v1.OperationResume || claim.Type == v1.OperationReprotect) && op.Status.Outcome == v1.OutcomeApplied {
			m.clusters[after.SecondaryCluster].dirty = false
			primary.replaced = primary.replaced && !op.Spec.Force
		}
	}
	for _, c := range m.clusters {
		c.dirty = c.dirty || !c.lost && c.running()
	}
	m.checkServing(samples)
	m.checkTriggersDecideNothing(samples)
	if !m.instance.Moving() {
		if !primary.lost && primary.running() && primary.replicas[trigger] == 0 && after.Reason != v1.ReasonOperationFailed && !slices.Contains(drift.Refs(after.Unstarted), refs[trigger]) {
			delete(m.remembered, refs[trigger])
		}
		for _, w := range samples.Of(m.instance.PrimaryCluster).Running() {
			m.remembered[w.WorkloadRef] = w.Replicas
		}
	}
}

func (m *model) runner(callsBeforeCrash int) {
	m.callsLeft = callsBeforeCrash
	m.log = append(m.log, "runner")
	state := State{Instance: m.instance, Exists: true}
	for n := range m.operations {
		state.Operations = append(state.Operations, m.operations[n].DeepCopy())
	}
	due := m.fenceIsDue()
	if err := Run(context.Background(), m, state); m.callsLeft < 0 {
		m.seen["crash"]++
	} else {
		m.require(err == nil || errors.Is(err, errRefused), "a pass fails: %v", err)
		m.require(!due || !m.clusters[m.exposed].live(), "%s is not fenced, although both sides run and answer", m.exposed)
		for _, op := range m.operations {
			target := m.clusters[m.instance.SecondaryCluster]
			syncing := op.Status.CurrentStep == v1.StepSync || op.Status.CurrentStep == v1.StepFinalSync
			m.require(!syncing || m.instance.Behind(m.sample()) || target.lost || !target.running(), "a sync goes on toward a running side")
		}
	}
	m.operations = slices.DeleteFunc(m.operations, func(op v1.DisasterOperation) bool { return op.Status.Finished() })
}

// fenceIsDue reports whether nothing stands between the exposed side and its fence.
func (m *model) fenceIsDue() bool {
	if m.exposed == "" || m.instance.FencedCluster != m.exposed || m.instance.Behind(m.sample()) {
		return false
	}
	fenced, other, claim := m.clusters[m.exposed], m.clusters[m.instance.Other(m.exposed)], m.instance.ActiveOperation
	if claim == nil && m.exposed == m.instance.PrimaryCluster || claim != nil && claim.ToCluster == m.exposed {
		return false
	}
	for at, ref := range refs {
		// What runs only there is first noted, to be started again.
		if fenced.replicas[at] > 0 && other.replicas[at] == 0 && !slices.Contains(drift.Refs(m.instance.Unstarted), ref) {
			return false
		}
	}
	return !m.promotionStands(fenced) && !fenced.lost && !other.lost && other.running() && !fenced.deletesClaims && fenced.refuses == [3]bool{}
}

func (m *model) promotionStands(c *cluster) bool {
	return c.promotion != nil && c.promotion.Supersedes >= m.instance.Lineage.LastMove
}

func (m *model) settle() {
	for turn := 0; turn < 4 || len(m.operations) > 0 || m.instance.ActiveOperation != nil; turn++ {
		m.require(turn < 100, "the operations never end")
		m.runner(math.MaxInt)
		m.tick(time.Second, JobSucceeded)
		m.guard()
		m.keeper()
		m.checkWriters()
	}
}

// followAdvice brings the members back, and then does what refusals say, whichever of their remedies it is.
func (m *model) followAdvice() {
	for _, c := range m.clusters {
		c.lost, c.refuses, c.deletesClaims, c.lacks = false, [3]bool{}, false, false
	}
	for round := 0; ; round++ {
		m.settle()
		if m.instance.Steady() && m.instance.Verdict(m.sample()).Reason == v1.ReasonExpectedRoleMatched {
			return
		}
		m.require(round < 3, "the advice leads nowhere")
		ways := m.instance.Remedies(m.sample())
		if len(ways) == 0 && len(drift.Proper(m.inventory())) == 0 {
			ways = []rules.Remedy{{Override: true}}
		}
		m.require(len(ways) > 0, "there is no advice")
		remedy := oneOf(m, ways...)
		if round > 0 && m.last.Reason == v1.ReasonNothingToRun {
			// That failure advises the override.
			remedy, m.last = rules.Remedy{Override: true}, v1.DisasterOperationStatus{}
		}

		primary := m.instance.PrimaryCluster
		switch {
		case remedy.Operation != nil:
			m.require(m.submit(*remedy.Operation, false), "the advised %v is refused", *remedy.Operation)
		case remedy.RaiseOn != "":
			m.require(m.scale(remedy.RaiseOn, 0, 1, false), "the advised scaling is refused")
		default:
			m.instance.Mode = v1.ModeWarn
			secondary := m.instance.SecondaryCluster
			m.require(m.scale(secondary, 0, 0, false) && m.scale(secondary, 1, 0, false) && m.scale(primary, 0, 1, false), "an override refuses scaling")
		}
	}
}
