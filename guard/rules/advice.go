package rules

import (
	"fmt"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// Refusal says what was refused, why, and what to run.
func (d Decision) Refusal(what, advice string) string {
	return strings.TrimSpace(fmt.Sprintf("%s is refused: %s. %s", what, d.Why, advice))
}

// Warning says what was admitted, and why it may be a mistake.
func (d Decision) Warning(what string) string { return what + ": " + d.Why }

// Advise words remedies as the plugin's commands. A command always ends
// its line, so that it can be copied.
func Advise(i Instance, remedies []Remedy) string {
	var lead string
	if len(remedies) > 0 && remedies[0].Command(i) == "" {
		lead, remedies = remedies[0].purpose(i), remedies[1:]
		if len(remedies) > 0 {
			lead += ", or "
		}
	}
	switch len(remedies) {
	case 0:
	case 1:
		lead += remedies[0].purpose(i) + " with: " + remedies[0].Command(i)
	default:
		lead += "run one of:" + RemedyLines(Worded(i, remedies)...)
	}
	if lead == "" {
		return ""
	}
	return strings.ToUpper(lead[:1]) + lead[1:]
}

// RemedyLines starts a line for each remedy, which a shell takes as it stands.
func RemedyLines(remedies ...v1.Remedy) (text string) {
	for _, r := range remedies {
		text += "\n  " + strings.TrimSpace(r.Command+"  # "+r.Purpose)
	}
	return text
}

// Worded puts remedies in words.
func Worded(i Instance, remedies []Remedy) (worded []v1.Remedy) {
	for _, r := range remedies {
		worded = append(worded, r.Worded(i))
	}
	return worded
}

// Worded puts the remedy in words.
func (r Remedy) Worded(i Instance) v1.Remedy {
	return v1.Remedy{Purpose: r.purpose(i), Command: r.Command(i)}
}

// purpose says in a few words what the remedy achieves.
func (r Remedy) purpose(i Instance) string {
	switch {
	case r.Override:
		return "scale by hand"
	case r.RaiseOn != "":
		return fmt.Sprintf("scale it up on %s, the expected primary", r.RaiseOn)
	case r.Start != nil:
		return fmt.Sprintf("start %s, unless meant to be stopped", List(drift.Refs(r.Start.Workloads)))
	case r.Stop != nil:
		return fmt.Sprintf("stop %s on %s", List(drift.Refs(r.Stop.Workloads)), i.SecondaryCluster)
	case r.Create != nil && r.Create.Value != "":
		return fmt.Sprintf("create %s on %s, or delete it on %s too if it is obsolete", r.Create.WorkloadRef, i.PrimaryCluster, i.SecondaryCluster)
	case r.Create != nil:
		return fmt.Sprintf("create %s on %s with %d replica(s), or delete it on %s too if it is obsolete", r.Create.WorkloadRef, i.PrimaryCluster, r.Create.Replicas, i.SecondaryCluster)
	case r.BuildOn != "":
		return fmt.Sprintf("build the standby: create the workloads on %s with replicas: 0", r.BuildOn)
	case r.Reach != "":
		return fmt.Sprintf("see why %s cannot be read", r.Reach)
	case r.DryRun:
		return fmt.Sprintf("see what a move would stop and start, as only %s may be serving some workloads", i.Other(i.Target(*r.Operation)))
	case r.Operation == nil:
		return "see where it stands"
	case r.Operation.OperationType.IsMove():
		return movePurpose(i, *r.Operation)
	case r.Operation.OperationType == v1.OperationCancel:
		return "stop the running operation"
	case r.Operation.Force:
		return fmt.Sprintf("overwrite the data on %s with what %s has now", i.SecondaryCluster, i.PrimaryCluster)
	case i.OneWay() || len(i.Sync.CronJobs) == 0:
		return fmt.Sprintf("stay on %s", i.PrimaryCluster)
	case i.SyncHeld():
		return fmt.Sprintf("sync from %s to %s, which overwrites whatever only %[2]s holds", i.PrimaryCluster, i.SecondaryCluster)
	default:
		return fmt.Sprintf("sync from %s to %s", i.PrimaryCluster, i.SecondaryCluster)
	}
}

func movePurpose(i Instance, spec v1.DisasterOperationSpec) string {
	to := i.Target(spec)
	purpose := fmt.Sprintf("make %s primary", to)
	if to == i.PrimaryCluster {
		purpose = fmt.Sprintf("run on %s alone", to)
	}
	if to == i.PrimaryCluster && i.LockedBy == v1.ReasonBothStandby {
		purpose = fmt.Sprintf("bring the remembered counts back on %s", to)
	}
	if spec.Force {
		purpose += " (" + CostOfForce(i.Other(to)) + ")"
	} else if spec.SkipFinalSync {
		purpose += fmt.Sprintf(" (writes on %s since the last sync are left behind)", i.Other(to))
	}
	return purpose
}

// CostOfForce goes with any advice to force a move away from a cluster.
func CostOfForce(from v1.ClusterName) string {
	return fmt.Sprintf("writes on %s since the last sync are left behind, and its pods may write on until it is fenced", from)
}

// defaultTimeoutMinutes is the CRD's and the plugin's.
const defaultTimeoutMinutes = 60

// arguments are the plugin's for an operation, with only the flags that its verb has.
func arguments(instance string, op v1.DisasterOperationSpec) string {
	t := op.OperationType
	words := []string{string(t), instance}
	add := func(applies bool, flag string) {
		if applies {
			words = append(words, flag)
		}
	}
	if t.IsSync() {
		words[0] = "sync"
	}
	add(t == v1.OperationSyncData, "--type data")
	add(t == v1.OperationSyncResource, "--type resource")
	add(t == v1.OperationRepair, "--to "+string(op.ToCluster))
	add(op.Force && (t.IsMove() || t == v1.OperationResume || t == v1.OperationReprotect), "--force")
	add(op.SkipFinalSync && t == v1.OperationFailover, "--skip-final-sync")
	add(op.SkipPreflight && t == v1.OperationFailover, "--skip-preflight")
	add(op.SkipScaleDownSource && t.IsMove(), "--skip-scale-down-source")
	add(op.SkipPodReadyCheck && t.IsMove(), "--skip-pod-ready-check")
	add(op.ToCluster != "" && t.IsMove() && t != v1.OperationRepair, "--to "+string(op.ToCluster))
	add(op.TimeoutMinutes != 0 && op.TimeoutMinutes != defaultTimeoutMinutes, fmt.Sprintf("--timeout %dm", op.TimeoutMinutes))
	return strings.Join(words, " ")
}

// Command is the command line for the remedy, if it has one. An instance's name and
// a cluster's are validated, so they need no quoting.
func (r Remedy) Command(i Instance) string {
	command := "kubectl driftguard "
	switch op := r.Operation; {
	case r.RaiseOn != "" || r.BuildOn != "" || r.Create != nil:
		return ""
	case r.Start != nil:
		return strings.Join(r.Start.Commands(i.Kinds, i.PrimaryCluster), " && ")
	case r.Stop != nil:
		return strings.Join(r.Stop.Commands(i.Kinds, i.SecondaryCluster), " && ")
	case r.Reach != "":
		return "kubectl describe membercluster " + string(r.Reach)
	case r.Override:
		command += "override " + i.Name + " --for 30m --reason WHY"
	case op == nil:
		command += "explain " + i.Name
	default:
		command += arguments(i.Name, *op)
	}
	if r.DryRun {
		command += " --dry-run"
	}
	if i.Namespace != v1.DefaultNamespace {
		command += " -n " + i.Namespace
	}
	return command
}

// List names the first few of many.
func List[T any](items []T) string {
	const most = 5
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(names, ", ")
}
