package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/memory"
)

// This file is the model's side of the World interface, and checks the invariants where they would break.

var (
	errLost    = errors.New("lost")
	errRefused = errors.New("refused")
	errCrashed = errors.New("crashed")
	refs       = []v1.WorkloadRef{{Namespace: "shop", Name: "db"}, {Namespace: "shop", Name: "web"}, {Namespace: "shop", Name: "work"}}
)

// trigger is the place of the last workload, whose pods are its Jobs.
const trigger = 2

type cluster struct {
	lost           bool
	replicas, pods [3]int32
	// dirty is the test's own account of a side that may hold the only copy of some writes.
	dirty bool
	// replaced is the test's own account of a primary that has lost its data.
	replaced bool

	// refuses says of each workload whether a policy keeps driftguard from scaling it.
	refuses [3]bool
	// deletesClaims is true of the first workload, if set.
	deletesClaims bool
	// lacks is set if the cluster does not have the first workload.
	lacks bool
	// lastRun is when its trigger last fired.
	lastRun   time.Time
	namespace int
	record    *memory.Record
	promotion *memory.Promotion
}

func (c *cluster) running() bool { return c.replicas[0]+c.replicas[1] > 0 }

func (c *cluster) live() bool { return c.replicas != [3]int32{} }

// act spends one of the calls that the manager has left before it crashes.
func (m *model) act() error {
	if m.callsLeft--; m.callsLeft < 0 {
		return errCrashed
	}
	return nil
}

func (m *model) Now() time.Time { return m.now }

func (m *model) ReportFence(_ context.Context, report ReportFence) {
	if report.Done == "" {
		return
	}
	m.seen["fenced"]++
	if m.instance.FencedCluster == m.instance.PrimaryCluster {
		m.seen["fenced in mid-move"]++
	}
}

func (m *model) Save(_ context.Context, op *v1.DisasterOperation) error {
	if err := m.act(); err != nil {
		return err
	}
	stored := &m.operations[slices.IndexFunc(m.operations, func(o v1.DisasterOperation) bool { return o.UID == op.UID })]
	if op.Spec.OperationType.IsMove() && op.Status.Outcome == v1.OutcomeApplied && stored.Status.Outcome == "" {
		m.checkAccount(op.Status)
	}
	if op.Status.Move != nil && stored.Status.Move == nil {
		m.checkSuspensionHolds(op)
	}
	*stored = *op.DeepCopy()
	if op.Status.Finished() {
		m.last = op.Status
		m.seen[string(op.Spec.OperationType)+" "+string(op.Status.Outcome)]++
		if op.Status.Began(v1.StepRollback) {
			m.seen["rollback"]++
		}
		if op.Status.Reason == v1.ReasonCancelled && len(op.Status.Steps) == 0 {
			m.seen["withdrawn"]++
		}
	}
	return nil
}

func (m *model) Sample(_ context.Context, focus Sample) drift.Samples {
	samples := drift.Samples{}
	for name, c := range m.clusters {
		if c.lost {
			samples[name] = drift.Sample{Err: errLost}
			continue
		}
		sample := drift.Sample{
			Namespaces: map[string]types.UID{"shop": types.UID(string(name) + strconv.Itoa(c.namespace))},
			Memory:     &memory.Copy{Record: c.record, Promotion: c.promotion},
			Remembered: &memory.Counts{Workloads: m.inventory()},
			LastRun:    c.lastRun,
		}
		for at, ref := range refs {
			if at == 0 && c.lacks {
				continue
			}
			if c.replicas[at] > 0 && c.pods[at] == 0 && at != trigger {
				sample.Down = append(sample.Down, ref)
			}
			sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: ref, Replicas: c.replicas[at], Trigger: at == trigger})
			if c.pods[at] < c.replicas[at] && at != trigger {
				sample.Unready = append(sample.Unready, ref)
			}
			if c.pods[at] > 0 && focus.PodsOn == name {
				sample.Pods = append(sample.Pods, drift.Pod{Workload: ref, Job: at == trigger})
			}
		}
		if c.deletesClaims {
			sample.DeletesClaims = refs[:1]
		}
		samples[name] = sample
	}
	return samples
}

func (m *model) AwaitEnforced(_ context.Context, op *v1.DisasterOperation, action AwaitEnforced) {
	if !action.Running {
		return
	}
	m.require(!op.Status.Began(v1.StepScaleDown) && !op.Status.Began(v1.StepScaleUp), "a move scales before it is enforced")
	for _, name := range action.Clusters {
		m.require(!m.clusters[name].lost, "a move waits for a lost member")
	}
}

func (m *model) Persist(_ context.Context, action Persist) {
	for _, name := range action.Clusters {
		if c := m.clusters[name]; !c.lost && m.instance.Supersedes(c.record) {
			c.record = new(m.instance.Kept())
		}
	}
}

func (m *model) Scale(_ context.Context, action Scale) (refusal error) {
	name, c := action.Cluster, m.clusters[action.Cluster]
	for _, w := range action.Workloads {
		if err := m.act(); err != nil {
			return err
		}
		at := slices.Index(refs, w.WorkloadRef)
		if c.refuses[at] {
			m.seen["refused scale"]++
			refusal = errRefused
			continue
		}
		m.log = append(m.log, fmt.Sprint("driftguard scales ", name, " ", w.Name, " to ", w.Replicas))
		switch {
		case w.Replicas == 0:
			m.checkZero(name, at)
			m.stopped[at] = m.stopped[at] || name == m.instance.PrimaryCluster && m.instance.Moving() || name == m.instance.FencedCluster && !m.instance.Moving() && m.clusters[m.instance.Other(name)].replicas[at] == 0
		case at == trigger:
			m.checkTriggerStart(action)
		default:
			m.checkRaise(name, at)
		}
		c.replicas[at] = w.Replicas
		c.dirty = c.dirty || w.Replicas > 0 && at != trigger
	}
	return refusal
}

func (m *model) checkZero(name v1.ClusterName, at int) {
	claim := m.instance.ActiveOperation
	askedToLeave := claim != nil && claim.Type.IsMove() && claim.ToCluster != name
	m.require(m.clusters[m.instance.Other(name)].running() || askedToLeave, "driftguard zeroes %s, the only running side, unasked", name)
	m.require(askedToLeave || !m.promotionStands(m.clusters[name]) || !m.clusters[name].running(), "an old fence zeroes %s, which has been promoted since", name)
	m.require(at != 0 || !m.clusters[name].deletesClaims, "driftguard deletes the claims on %s", name)
	if at != trigger {
		m.checkTriggerStoppedFirst(name)
	} else if !askedToLeave {
		m.seen["trigger fenced"]++
	}
}

func (m *model) checkRaise(name v1.ClusterName, at int) {
	claim, left := m.instance.ActiveOperation, m.instance.Other(name)
	m.require(m.clusters[name].replicas[at] == 0, "driftguard changes a running workload on %s", name)
	m.require(claim != nil && claim.Type.IsMove(), "driftguard raises %s outside a move", name)
	op := m.operations[slices.IndexFunc(m.operations, func(op v1.DisasterOperation) bool { return op.UID == claim.UID })]
	other := m.clusters[left]
	if name != claim.ToCluster {
		m.require(other.lost || !other.running() || op.Status.Move.TargetWasActive, "a rollback starts a second writer")
		return
	}

	// These go by what the user asked for, and not by the steps that the code planned.
	spec := op.Spec
	if spec.OperationType == v1.OperationFailover && !spec.Force && !spec.SkipFinalSync {
		afterStop, synced := m.synced[op.UID]
		m.require(synced, "a failover leaves its final sync out")
		m.require(afterStop || spec.SkipScaleDownSource || m.instance.Sync.FinalSync == v1.FinalSyncBeforeStop, "the final sync misses writes")
	}
	if spec.SkipScaleDownSource {
		return
	}
	m.require(spec.Force || other.lost || other.pods == [3]int32{}, "%s starts beside the pods of %s", name, left)
	if other.live() {
		kept := m.clusters[name].record
		m.require(m.instance.FencedCluster == left && kept != nil && kept.Fenced == left, "%s starts beside %s with no fence on record", name, left)
	}
	if other.running() {
		m.exposed = left
	}
}

func (m *model) Survey(_ context.Context, action Survey) (left Leftovers, _ error) {
	c := m.clusters[action.Cluster]
	for at, ref := range refs {
		if c.replicas[at]+c.pods[at] > 0 {
			left.Running = append(left.Running, ref)
		}
	}
	return left, nil
}

func (m *model) CheckReadiness(context.Context, CheckReadiness) []v1.Finding {
	return make([]v1.Finding, oneOf(m, 0, 0, 0, 1))
}

type jobKey struct {
	operation types.UID
	cronJob   string
}

func (m *model) Schedule(_ context.Context, action Schedule) ([]string, error) {
	if err := m.act(); err != nil {
		return nil, err
	}
	maps.DeleteFunc(m.jobs, func(key jobKey, state JobState) bool { return state == JobRunning && key.operation != action.Operation })
	return nil, nil
}

func (m *model) ReadJob(_ context.Context, op *v1.DisasterOperation, action ReadJob) (JobState, error) {
	return max(JobDue, m.jobs[jobKey{op.UID, action.CronJob}]), nil
}

func (m *model) StartJob(_ context.Context, op *v1.DisasterOperation, action StartJob) error {
	cronJob := action.CronJob
	if err := m.act(); err != nil {
		return err
	}
	m.syncStarts(v1.ClusterName(cronJob))
	m.seen[string(op.Status.CurrentStep)]++
	m.jobs[jobKey{op.UID, cronJob}] = JobRunning
	source := m.clusters[v1.ClusterName(cronJob)]
	m.synced[op.UID] = source.lost || source.pods == [3]int32{}
	return nil
}

// syncStarts is told the side that is copied from, after which each CronJob is named.
func (m *model) syncStarts(from v1.ClusterName) {
	target := m.clusters[m.instance.Other(from)]
	m.require(from == m.instance.PrimaryCluster, "sync starts from %s, the secondary", from)
	m.require(!target.running(), "sync starts toward a running side")
	m.require(target.pods == [3]int32{}, "sync starts toward a side whose pods are still stopping")
	m.require(!target.dirty, "sync starts over unsynced writes")
	m.require(!m.clusters[from].replaced, "sync starts from a primary that has lost its data")
}
