package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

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
	counts := drift.Counts(target.Workloads)
	if zeroed := slices.DeleteFunc(toRun(move), func(ref v1.WorkloadRef) bool { return counts[ref] > 0 }); len(zeroed) > 0 {
		return failed(v1.ReasonWorkloadsGone, "%s was to run on %s, but is at zero", rules.List(zeroed), move.To)
	}
	if target.Role() != drift.Active {
		return failed(v1.ReasonWorkloadsGone, "nothing is running on %s any more", move.To)
	}
	if len(target.Unready) > 0 {
		return waiting("waiting for %d workload(s) on %s to be ready: %s", len(target.Unready), move.To, rules.List(progress(target)))
	}
	return done("%d workload(s) are ready on %s", len(target.Running()), move.To)
}

// progress words how far each unready workload has got, and what holds it up.
func progress(target drift.Sample) (lines []string) {
	counts, troubles := drift.Counts(target.Workloads), target.Troubles(target.Unready)
	for _, ref := range target.Unready {
		p := target.Progress[ref]
		line := fmt.Sprintf("%s %d/%d", ref, p.Ready, counts[ref])
		if cause := cmp.Or(p.Failure, troubles[ref]); cause != "" {
			line += fmt.Sprintf(" (%.300s)", strings.Join(strings.Fields(cause), " "))
		}
		lines = append(lines, line)
	}
	return lines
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
	if target.Err != nil {
		t.accountUnseen()
		return
	}
	counts := drift.Counts(target.Workloads)
	status.Unstarted = slices.DeleteFunc(drift.Refs(move.Raise), func(ref v1.WorkloadRef) bool { return counts[ref] > 0 })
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
	if stopped := toRaise(move, target); len(stopped) > 0 {
		status.Message += fmt.Sprintf("; not started, and at zero on %s: %s", move.To, rules.List(drift.Refs(stopped)))
	}
	status.Message += ". The next move starts them. To start them now, see: " + rules.Remedy{}.Command(t.Instance)
}

// accountUnseen goes by the steps, for a target that does not answer.
func (t *turn) accountUnseen() {
	status, move := &t.op.Status, t.move()
	raised := slices.ContainsFunc(status.Steps, func(s v1.Step) bool { return s.Name == v1.StepScaleUp && s.State == v1.Completed })
	if !raised {
		status.Unstarted = drift.Refs(move.Raise)
	} else if move.Found != nil {
		status.Unstarted = move.Found.Absent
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
	refs.Insert(drift.Refs(instance.Inventory(samples))...).Delete(drift.Refs(slices.Concat(move.Raise, target.Running()))...)
	return slices.SortedFunc(maps.Keys(refs), drift.Compare)
}
