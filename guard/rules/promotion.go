package rules

import (
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/memory"
)

func promotionOn(sample drift.Sample) *memory.Promotion {
	if sample.Memory == nil {
		return nil
	}
	return sample.Memory.Promotion
}

// stands reports whether a side's promotion can still be adopted: no move has followed it, and that side runs.
func (i Instance) stands(side drift.Sample) bool {
	promotion := promotionOn(side)
	return promotion != nil && i.Lineage.LastMove <= promotion.Supersedes && side.InService()
}

// adopt makes a promoted secondary the primary once its workloads are ready, and fences the other side.
func (i Instance) adopt(samples drift.Samples) Instance {
	secondary := samples.Of(i.SecondaryCluster)
	if i.Invalid() || secondary.Err != nil || secondary.Memory == nil || secondary.Memory.Err != nil {
		return i
	}
	i.PromotedCluster = ""
	if !i.stands(secondary) {
		return i
	}
	promotion, counts, up := promotionOn(secondary), drift.Counts(secondary.Workloads), secondary.Started().Has
	down := func(ref v1.WorkloadRef) bool {
		_, exists := counts[ref]
		return exists && !up(ref) || slices.Contains(secondary.Unready, ref)
	}
	if slices.ContainsFunc(promotion.Workloads, down) || !slices.ContainsFunc(promotion.Workloads, up) {
		i.PromotedCluster = i.SecondaryCluster
		return i
	}
	i = i.owing(i.Inventory(samples)).swapped(promotion.Time)
	i.FencedCluster, i.Standing = i.SecondaryCluster, i.atRest()
	return i
}

// Spends reports whether the promotion in a cluster is over, and is to be marked so that it can never fence later.
// Until the instance has the hold, the promotion is the only evidence that the side has run.
func (i Instance) Spends(cluster v1.ClusterName, samples drift.Samples) bool {
	sample := samples.Of(cluster)
	if i.Invalid() || sample.Err != nil || promotionOn(sample) == nil || i.Behind(samples) {
		return false
	}
	return cluster == i.PrimaryCluster || i.SecondaryHasRun && !i.stands(sample)
}
