package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

// These hold the end of a move to its plan.

func (t *turn) waitReady() result {
	move, target := t.move(), t.target()
	if r := t.checkTarget(); !r.passed() {
		return r
	}
	// The triggers are still to come.
	final := target.After(drift.Triggers(move.Raise))
	if zeroed := slices.DeleteFunc(toRun(move), final.Started().Has); len(zeroed) > 0 {
		return failed(v1.ReasonWorkloadsGone, "%s was to run on %s, but is at zero", rules.List(zeroed), move.To)
	}
	if !final.InService() {
		return failed(v1.ReasonWorkloadsGone, "nothing is running on %s any more", move.To)
	}
	if len(target.Unready) > 0 {
		return waiting("waiting for %d workload(s) on %s to be ready: %s", len(target.Unready), move.To, rules.List(progress(target)))
	}
	return done("%d workload(s) are ready on %s", len(drift.Proper(target.Running())), move.To)
}

// progress words how far each unready workload has got, and what holds it up.
func progress(target drift.Sample) (lines []string) {
	counts, troubles := drift.Counts(target.Workloads), target.Troubles(target.Unready)
	for _, ref := range target.Unready {
		p := target.Progress[ref]
		lines = append(lines, fmt.Sprintf("%s %d/%d%s", ref, p.Ready, counts[ref], aside(cmp.Or(p.Failure, troubles[ref]))))
	}
	return lines
}

func withCauses(sample drift.Sample, refs []v1.WorkloadRef) (lines []string) {
	for _, ref := range refs {
		lines = append(lines, ref.String()+aside(sample.Progress[ref].Failure))
	}
	return lines
}

func aside(cause string) string {
	if cause == "" {
		return ""
	}
	return fmt.Sprintf(" (%.300s)", strings.Join(strings.Fields(cause), " "))
}

// nameLeftovers says what still runs on the side that was left. A fence speaks for one that cannot be read.
func (t *turn) nameLeftovers() {
	status, from, found := &t.op.Status, t.move().From, t.seen.Leftovers
	if found == nil {
		return
	}
	if found.Err != nil {
		status.Message += fmt.Sprintf("; what else runs on %s is not known%s", from, aside(found.Err.Error()))
	}
	if running := found.Value.Running; len(running) > 0 {
		status.Message += fmt.Sprintf("; still running on %s: %s", from, rules.List(running))
	}
	if unseen := found.Value.Unseen; len(unseen) > 0 {
		status.Message += fmt.Sprintf("; these kinds could not be listed on %s: %s", from, rules.List(unseen))
	}
}

// account names what a move that has taken effect leaves not running.
func (t *turn) account() {
	status, move, target := &t.op.Status, t.move(), t.target()
	if move.Fence {
		// The fence may have stopped more than Preflight saw.
		move.Raise = append(move.Raise, unplanned(move, t.Instance.Unstarted)...)
	}
	if left := idle(t.Instance, move, t.seen.Samples); len(left) > 0 {
		status.Message += "; left stopped, as the primary was not seen running them: " + rules.List(left)
	}
	if t.leaving().Empty() {
		status.Message += fmt.Sprintf("; %s has no workloads, so there is no standby", move.From)
	}
	t.nameLeftovers()
	if target.Err != nil {
		t.accountUnseen()
		return
	}
	status.Unstarted = slices.DeleteFunc(drift.Refs(move.Raise), target.Started().Has)
	if len(status.Unstarted) == 0 {
		return
	}
	// Why the move ended early is in the message, and matters less than what it has left undone.
	if status.Reason == "" || status.Reason == v1.ReasonCancelled || status.Reason == v1.ReasonTimedOut {
		status.Reason = v1.ReasonPartial
	}
	if absent := missing(slices.Clone(status.Unstarted), target); len(absent) > 0 {
		status.Message += fmt.Sprintf("; not started, as %s lacks them: %s", move.To, rules.List(absent))
	}
	if stopped := slices.DeleteFunc(drift.Refs(toRaise(move, target)), target.Started().Has); len(stopped) > 0 {
		status.Message += fmt.Sprintf("; not started, and at zero on %s: %s", move.To, rules.List(stopped))
	}
	status.Message += ". The next move starts them. To start them now, see: " + rules.Remedy{}.Command(t.Instance)
}

// accountUnseen goes by the steps, for a target that does not answer.
func (t *turn) accountUnseen() {
	status, move := &t.op.Status, t.move()
	completed := func(name v1.StepName) bool {
		return slices.ContainsFunc(status.Steps, func(s v1.Step) bool { return s.Name == name && s.State == v1.Completed })
	}
	absent := sets.New(ptr.Deref(move.Found, v1.Found{}).Absent...)
	status.Unstarted = nil
	for _, w := range move.Raise {
		if !completed(v1.StepScaleUp) || w.Trigger && !completed(v1.StepStartTriggers) || absent.Has(w.WorkloadRef) {
			status.Unstarted = append(status.Unstarted, w.WorkloadRef)
		}
	}
	if len(status.Unstarted) > 0 {
		status.Reason = cmp.Or(status.Reason, v1.ReasonPartial)
		status.Message += fmt.Sprintf("; not seen started on %s: %s", move.To, rules.List(status.Unstarted))
	}
}

// idle returns the workloads that are neither in the plan nor running on the target: those of the inventory,
// and those of the target that the other side is not seen to have.
func idle(instance rules.Instance, move *v1.Move, samples drift.Samples) []v1.WorkloadRef {
	target := samples.Of(move.To)
	refs := sets.New(drift.Refs(target.Workloads)...).Delete(drift.Refs(samples.Of(move.From).Workloads)...)
	refs.Insert(drift.Refs(slices.Concat(instance.Inventory(samples), move.Restore))...).Delete(drift.Refs(move.Raise)...)
	refs = refs.Difference(target.After(move.Raise).Started())
	return slices.SortedFunc(maps.Keys(refs), drift.Compare)
}
