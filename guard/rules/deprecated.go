package rules

import (
	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// This is released API that driftguard itself no longer uses.

// Way is a remedy in words.
//
// Deprecated: Use v1.Remedy.
type Way struct {
	Purpose string `json:"purpose"`
	Command string `json:"command,omitempty"`
}

// Way words the remedy.
//
// Deprecated: Use Remedy.Worded.
func (r Remedy) Way(i Instance) Way { return Way(r.Worded(i)) }

// Lines starts a line for each way.
//
// Deprecated: Use RemedyLines.
func Lines(ways []Way) (text string) {
	for _, way := range ways {
		text += RemedyLines(v1.Remedy(way))
	}
	return text
}

// Ways returns what leads out of the instance's present state.
//
// Deprecated: Use Instance.Remedies.
func (i Instance) Ways(samples drift.Samples) []Remedy { return i.Remedies(samples) }

// NextSteps is Ways, or the choices of a steady instance.
//
// Deprecated: Use Instance.RemediesToShow.
func (i Instance) NextSteps(samples drift.Samples) []Remedy { return i.RemediesToShow(samples) }

// Plan returns an operation's steps, in order. It does not know of steps that were added after it was deprecated.
//
// Deprecated: An operation's status lists its steps.
func Plan(i Instance, spec v1.DisasterOperationSpec) []v1.StepName {
	t := spec.OperationType
	switch {
	case t == v1.OperationCancel:
		return []v1.StepName{v1.StepCancel}
	case t.IsSync():
		return []v1.StepName{v1.StepPreflight, v1.StepSync}
	case !t.IsMove():
		return []v1.StepName{v1.StepPreflight}
	}

	finalSync := t == v1.OperationFailover && !spec.SkipFinalSync && !spec.Force && len(i.CronJobs(t)) > 0
	early := i.Sync.FinalSync == v1.FinalSyncBeforeStop
	var steps []v1.StepName
	add := func(name v1.StepName, wanted bool) {
		if wanted {
			steps = append(steps, name)
		}
	}
	add(v1.StepPreflight, true)
	add(v1.StepSuspendSync, len(i.Sync.CronJobs) > 0)
	add(v1.StepFinalSync, finalSync && early)
	add(v1.StepScaleDown, !spec.SkipScaleDownSource)
	add(v1.StepWaitStopped, !spec.SkipScaleDownSource && !spec.Force)
	add(v1.StepFinalSync, finalSync && !early)
	add(v1.StepScaleUp, true)
	add(v1.StepSwapRoles, true)
	add(v1.StepWaitReady, !spec.SkipPodReadyCheck)
	return steps
}
