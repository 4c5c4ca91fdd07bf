// Package memory is what a member keeps of an instance, so that the roles and
// the counts outlive the hub. It holds only the types; internal/remember stores them.
package memory

import (
	"time"

	v1 "driftguard.io/driftguard/api/v1"
)

// Record is the part of an instance's status that cannot be derived again from the clusters.
type Record struct {
	v1.Lineage `json:",inline"`

	Primary         v1.ClusterName `json:"primary"`
	Secondary       v1.ClusterName `json:"secondary"`
	Base            v1.ClusterName `json:"base"`
	Fenced          v1.ClusterName `json:"fenced,omitempty"`
	Paused          bool           `json:"paused,omitempty"`
	SecondaryHasRun bool           `json:"secondaryHasRun,omitempty"`
	PrimaryReplaced bool           `json:"primaryReplaced,omitempty"`
	Unstarted       []v1.Workload  `json:"unstarted,omitempty"`
}

// Counts are the primary's last replica counts above zero.
type Counts struct {
	// Updated tells the newer of two members' copies.
	Updated   time.Time
	Workloads []v1.Workload
	// Removed are those of them that neither member had, when both were last seen.
	Removed []v1.WorkloadRef
}

// Promotion says that somebody started a member without the hub.
type Promotion struct {
	// Supersedes is the generation of the member's record at the time.
	Supersedes int64     `json:"supersedes"`
	Time       time.Time `json:"time"`
	// Workloads are those that were to run.
	Workloads []v1.WorkloadRef `json:"workloads"`
	// Spent is set by the hub once the promotion must have no further effect.
	Spent bool `json:"spent,omitempty"`
}

// Copy is what one member holds.
type Copy struct {
	// Record is nil if there is none, or if it is that of another pair or application.
	Record *Record
	// Promotion is nil if there is none, or if it is spent.
	Promotion *Promotion
	// Damaged is set if there is a record or a promotion that does not parse.
	Damaged bool
	// Err says why the copy could not be read.
	Err error
}
