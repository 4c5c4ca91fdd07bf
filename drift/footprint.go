package drift

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
)

// witnesses is how many workloads a footprint names. UIDs are random, so the lowest are a fair sample.
const witnesses = 8

// Footprint returns what to compare a later sample with.
func (s Sample) Footprint() *v1.Footprint {
	lowest := slices.Sorted(slices.Values(s.UIDs))
	return &v1.Footprint{Namespaces: s.Namespaces, Workloads: slices.Clone(lowest[:min(len(lowest), witnesses)])}
}

// Replaces reports whether a namespace, or every workload, has been deleted since the footprint was taken.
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
	survives := func(uid types.UID) bool { return slices.Contains(s.UIDs, uid) }
	return len(was.Workloads) > 0 && !slices.ContainsFunc(was.Workloads, survives)
}
