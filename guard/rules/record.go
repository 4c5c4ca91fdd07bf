package rules

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/memory"
)

// Kept returns the record that the members keep of the instance.
func (i Instance) Kept() memory.Record {
	return memory.Record{
		Lineage: i.Lineage, Primary: i.PrimaryCluster, Secondary: i.SecondaryCluster, Base: i.BaseCluster, Fenced: i.FencedCluster,
		Paused: i.Paused, SecondaryHasRun: i.SecondaryHasRun, PrimaryReplaced: i.PrimaryReplaced, Unstarted: i.Unstarted,
	}
}

// tentative reports whether the roles may be a guess: those of the config, or of one member's copy.
func (i Instance) tentative() bool { return i.Unclaimed().FSMState == v1.StatePending }

// Supersedes reports whether the instance's record is to be written over a member's copy, which may be nil.
func (i Instance) Supersedes(kept *memory.Record) bool {
	switch {
	case i.Invalid() || i.Lineage.Generation == 0:
		return false
	case kept == nil || kept.Generation < i.Lineage.Generation:
		return true
	default:
		return kept.Generation == i.Lineage.Generation && !i.tentative() && !equality.Semantic.DeepEqual(*kept, i.Kept())
	}
}

// newer returns the highest of the members' records, if it is higher than the instance's.
func (i Instance) newer(samples drift.Samples) (holder v1.ClusterName, newest *memory.Record) {
	highest := i.Lineage.Generation
	for _, cluster := range i.Clusters() {
		if kept := samples.Of(cluster).Memory; kept != nil && kept.Record != nil && kept.Record.Generation > highest {
			holder, newest, highest = cluster, kept.Record, kept.Record.Generation
		}
	}
	return holder, newest
}

// Behind reports whether a member knows of a later change than the instance does, as after a restore of the hub.
func (i Instance) Behind(samples drift.Samples) bool {
	_, newest := i.newer(samples)
	return newest != nil
}

// checkRecord guards what overwrites or stops a side unasked. That needs the word of both members.
func (i Instance) checkRecord(samples drift.Samples) Decision {
	if holder, newest := i.newer(samples); newest != nil {
		return reject(v1.ReasonRecordBehind, fmt.Sprintf("%s holds a newer record of %s, which the hub has yet to take in", holder, i), inspect)
	}
	for _, cluster := range i.Clusters() {
		if kept := samples.Of(cluster).Memory; kept != nil && kept.Err != nil {
			return reject(v1.ReasonMemberUnreadable, fmt.Sprintf("the record of %s on %s cannot be read: %.300s", i, cluster, kept.Err), inspect)
		}
	}
	return Decision{}
}

// recall takes on the members' record if it is newer.
func (i Instance) recall(samples drift.Samples) Instance {
	if i.Invalid() {
		return i
	}
	_, newest := i.newer(samples)
	if newest == nil {
		for _, sample := range samples {
			// What cannot be read may have been a hold.
			if i.Lineage.Generation == 0 && sample.Memory != nil && sample.Memory.Damaged {
				i.SecondaryHasRun = true
			}
		}
		return i
	}

	// An operation that was running belongs to the history that has lost.
	i = i.Unclaimed()
	sameRoles := i.PrimaryCluster == newest.Primary
	i.Lineage, i.BaseCluster, i.FencedCluster, i.Paused = newest.Lineage, newest.Base, newest.Fenced, newest.Paused
	i.PrimaryCluster, i.SecondaryCluster, i.Unstarted = newest.Primary, newest.Secondary, newest.Unstarted
	// The hub may have seen what the copy has not, and a hold too many costs only a resume.
	i.SecondaryHasRun = newest.SecondaryHasRun || sameRoles && i.SecondaryHasRun
	i.PrimaryReplaced = newest.PrimaryReplaced || sameRoles && i.PrimaryReplaced
	if !sameRoles {
		i.LockedBy, i.PromotedCluster = "", ""
	}
	if i.Steady() || !sameRoles && i.FSMState != v1.StatePending {
		i.Standing = i.atRest()
	}
	return i
}

// numbered gives the record a new generation if a turn has changed it. A guess
// gets none, so that it cannot outrank the copy in a member that is yet to be read.
func (i Instance) numbered(before Instance) Instance {
	changed := before.tentative() || before.Lineage.Generation == 0 || !equality.Semantic.DeepEqual(before.Kept(), i.Kept())
	if changed && !i.tentative() && i.Lineage.Generation == before.Lineage.Generation {
		i.Lineage.Generation++
	}
	return i
}

// moved marks a decision on the roles. Its generation is its time, if that is higher,
// so that of two histories that never saw each other the later decision wins.
func (i Instance) moved(at time.Time) Instance {
	i.Lineage.Generation = max(i.Lineage.Generation+1, at.UnixMilli())
	i.Lineage.LastMove = i.Lineage.Generation
	return i
}

// swapped makes the secondary the primary. The side that is left has been running, or may have been.
func (i Instance) swapped(at time.Time) Instance {
	i.PrimaryCluster, i.SecondaryCluster, i.SecondaryHasRun = i.SecondaryCluster, i.PrimaryCluster, true
	i.Paused, i.LockedBy, i.PromotedCluster = false, "", ""
	i.PrimaryReplaced, i.Lineage.Footprint = false, nil
	return i.moved(at)
}
