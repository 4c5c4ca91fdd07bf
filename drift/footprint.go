package drift

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
)

// These bound a footprint. UIDs are random, so the lowest are a fair sample.
const (
	maxWitnesses   = 8
	maxClaimOwners = 256
)

func lowest(uids []types.UID, most int) []types.UID {
	return slices.Clone(slices.Sorted(slices.Values(uids))[:min(len(uids), most)])
}

// Footprint returns what to compare a later sample with.
func (s Sample) Footprint() *v1.Footprint {
	return &v1.Footprint{Namespaces: s.Namespaces, Workloads: lowest(s.UIDs, maxWitnesses), ClaimOwners: lowest(s.ClaimOwners, maxClaimOwners)}
}

// Replaces reports whether a namespace, every workload, or a StatefulSet that takes its claims
// with it has been deleted since the footprint was taken.
func (s Sample) Replaces(was *v1.Footprint) bool {
	for namespace, uid := range s.Namespaces {
		if old := was.Namespaces[namespace]; old != "" && old != uid {
			return true
		}
	}
	for namespace := range was.Namespaces {
		if _, inScope := s.Namespaces[namespace]; !inScope {
			// The scope has been narrowed, and the witnesses may all have been in there.
			return false
		}
	}
	present := sets.New(s.UIDs...)
	return len(was.Workloads) > 0 && !present.HasAny(was.Workloads...) || !present.HasAll(was.ClaimOwners...)
}
