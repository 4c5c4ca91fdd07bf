package rules

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// CronJobs returns the CronJobs that an operation runs: those of its type that copy from the primary.
func (i Instance) CronJobs(t v1.OperationType) []v1.SyncCronJob {
	var jobs []v1.SyncCronJob
	for _, job := range i.Sync.CronJobs {
		otherType := t == v1.OperationSyncData && job.Type != v1.SyncData || t == v1.OperationSyncResource && job.Type != v1.SyncResource
		if job.FromCluster == i.PrimaryCluster && !otherType {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// OneWay reports whether there are CronJobs, but those from the primary would copy nothing, or none of the data.
func (i Instance) OneWay() bool {
	copiesData := func(job v1.SyncCronJob) bool { return job.Type == v1.SyncData }
	if slices.ContainsFunc(i.Sync.CronJobs, copiesData) {
		return len(i.CronJobs(v1.OperationSyncData)) == 0
	}
	return len(i.Sync.CronJobs) > 0 && len(i.CronJobs(v1.OperationSyncOnce)) == 0
}

// WhyOneWay puts OneWay in words.
func (i Instance) WhyOneWay() string {
	return fmt.Sprintf("no CronJob of %s copies data from %s", i, i.PrimaryCluster)
}

// Scheduled reports whether a CronJob may keep its schedule, and its Jobs keep running.
func Scheduled(i Instance, job v1.SyncCronJob) bool {
	return i.FSMState == v1.StateProtected && !i.SyncHeld() && job.FromCluster == i.PrimaryCluster
}

// Job decides, on live samples, whether a CronJob may start a Job.
func Job(i Instance, job v1.SyncCronJob, samples drift.Samples) Decision {
	i = i.Observe(samples)
	switch {
	case i.Behind(samples):
		return i.checkRecord(samples)
	case job.FromCluster != i.PrimaryCluster:
		return reject(v1.ReasonWrongCluster, fmt.Sprintf("it copies from %s, but the primary of %s is %s", job.FromCluster, i, i.PrimaryCluster), inspect)
	case i.ActiveOperation != nil:
		return reject(v1.ReasonOperationInProgress, i.whyBusy(), cancelIt)
	}
	return Sync(i, samples)
}

// Sync decides whether a scheduled or manual sync may start. Unlike a failover it
// gets no benefit of the doubt, as it overwrites the secondary.
func Sync(i Instance, samples drift.Samples) Decision {
	i = i.Observe(samples)
	switch {
	case i.Locked():
		return reject(v1.ReasonRoleDriftDetected, i.whyLocked(samples), append(i.Remedies(samples), inspect)...)
	case i.FSMState != v1.StateProtected:
		return reject(v1.ReasonNotAvailable, fmt.Sprintf("%s is %s, and sync runs only in Protected", i, i.FSMState), inspect)
	case !samples.Of(i.PrimaryCluster).InService() && !i.SyncHeld():
		return reject(v1.ReasonMemberUnreadable, fmt.Sprintf("%s, the primary of %s, is not known to be running", i.PrimaryCluster, i), inspect)
	}
	return FinalSync(i, samples)
}

// FinalSync decides whether the secondary may be overwritten, whatever the primary is doing.
func FinalSync(i Instance, samples drift.Samples) Decision {
	i = i.Observe(samples)
	for _, d := range []Decision{i.checkSecondaryStopped(samples), i.checkRecord(samples)} {
		if d.Answer == Reject {
			return d
		}
	}
	secondary := samples.Of(i.SecondaryCluster)
	// The primary's workloads stand in for any that were deleted on the secondary and left pods behind.
	pods := secondary.PodsOf(slices.Concat(secondary.PodOwners(), samples.Of(i.PrimaryCluster).PodOwners()))
	switch {
	case i.SyncHeld() && i.PrimaryReplaced:
		return reject(v1.ReasonPrimaryReplaced, i.WhyHeld(), append(i.carefully(i.moveRemedies(samples), samples), inspect)...)
	case i.SyncHeld():
		return reject(v1.ReasonSyncHeld, i.WhyHeld(), inspect)
	case len(pods) > 0 && len(secondary.LiveTriggers()) > 0:
		// No wait would help, as more can follow.
		why := fmt.Sprintf("%s, the secondary of %s, has %s, and the live trigger(s) %s", i.SecondaryCluster, i, List(pods), List(drift.Refs(secondary.LiveTriggers())))
		return reject(v1.ReasonSecondaryNotStopped, why, i.stopRemedies(samples)...)
	case len(pods) > 0:
		return reject(v1.ReasonSecondaryStopping, fmt.Sprintf("%s, the secondary of %s, still has %s", i.SecondaryCluster, i, List(pods)), inspect)
	case len(secondary.Stopping()) > 0:
		// For pods that cannot be traced to it, an object's status is the only evidence.
		return reject(v1.ReasonSecondaryStopping, fmt.Sprintf("%s, the secondary of %s, has yet to stop %s", i.SecondaryCluster, i, List(secondary.Stopping())), inspect)
	}
	return Decision{}
}

func (i Instance) checkSecondaryStopped(samples drift.Samples) Decision {
	subject := fmt.Sprintf("%s, the secondary of %s,", i.SecondaryCluster, i)
	switch secondary := samples.Of(i.SecondaryCluster); {
	case secondary.Err != nil:
		return reject(v1.ReasonMemberUnreadable, subject+" cannot be read, so it may be running", inspect)
	case i.FencedCluster != "":
		return reject(v1.ReasonFencePending, subject+" is still to be fenced", inspect)
	case secondary.Role() == drift.Active:
		return reject(v1.ReasonSecondaryNotStopped, subject+" is running")
	}
	return Decision{}
}

func (i Instance) heldBy() v1.Reason {
	if i.PrimaryReplaced {
		return v1.ReasonPrimaryReplaced
	}
	return v1.ReasonSyncHeld
}

// WhyHeld says why sync is held.
func (i Instance) WhyHeld() string {
	if i.PrimaryReplaced {
		return fmt.Sprintf("sync of %s is held (%s): %s has lost a namespace, its workloads or a StatefulSet with its claims, so %s may hold the only copy of the data",
			i, v1.ReasonPrimaryReplaced, i.PrimaryCluster, i.SecondaryCluster)
	}
	return fmt.Sprintf("sync of %s is held: %s has been running and may hold the only copy of some writes", i, i.SecondaryCluster)
}
