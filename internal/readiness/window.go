package readiness

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// checkSyncWindow asks whether the standby is being kept up to date, and if not, what is likeliest to be why.
func checkSyncWindow(s *snapshot, f *findings) {
	watched := false
	workloads := slices.Concat(s.primary.workloads.value, s.standby.workloads.value)
	var failures []string
	for _, c := range []*cluster{s.primary.cluster, s.standby.cluster, s.hub} {
		objects, _ := need(f, c.gitOps)
		for _, o := range objects {
			if !slices.ContainsFunc(workloads, o.deploys) {
				continue
			}
			watched = true
			if o.failure != "" {
				failures = append(failures, o.failure)
				cause, fix := likelyCause(s, o.failure)
				f.warn(o.name, fix, "on %s is failing, %s: %s", c.name, cause, o.failure)
			}
		}
	}

	if s.sync.Window == nil {
		if !watched {
			f.skip("spec.sync.window is not set, and no Application or Kustomization deploys these workloads")
		}
		return
	}
	if last, ok := need(f, s.lastSync); ok && s.now.Sub(last) > s.sync.Window.Duration {
		when := "has never succeeded"
		if !last.IsZero() {
			when = "last succeeded at " + last.UTC().Format(time.RFC3339)
		}
		cause, fix := likelyCause(s, strings.Join(failures, "\n"))
		f.warn("sync from "+string(s.primary.name), fix, "%s, outside its window of %s, %s", when, s.sync.Window.Duration, cause)
	}
}

var conflict = regexp.MustCompile(`(?i)conflict|immutable|already exists|another operation`)

// likelyCause goes through the usual causes in order. evidence is what the failing tools have said.
func likelyCause(s *snapshot, evidence string) (cause, fix string) {
	for _, r := range s.raises {
		evidence += "\n" + rejection(r.onStandby)
	}
	sides := []site{s.primary, s.standby}
	for _, side := range sides {
		if s.sync.Window != nil && side.latency > s.sync.Window.Duration/5 {
			return fmt.Sprintf("likely from network latency: a round trip to %s takes over 20%% of the window", side.name), "mend the link, or widen the window"
		}
	}
	if conflict.MatchString(evidence) {
		return "likely from a configuration conflict", "settle which tool owns the field"
	}
	if strings.Contains(evidence, "failed calling webhook") {
		return "likely from a webhook that is down", "bring the webhook back"
	}
	for _, side := range sides {
		for _, operator := range side.operators.value {
			if operator.Ready == 0 {
				return fmt.Sprintf("likely from an operator that is down: %s on %s", operator.Ref(), side.name), "bring the operator back"
			}
		}
	}
	for _, quota := range s.standby.quotas.value {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			if used, ok := quota.Status.Used[name]; ok && !used.IsZero() && used.Cmp(quota.Spec.Hard[name]) >= 0 {
				return fmt.Sprintf("likely from an exhausted quota: %s in %s/%s", name, quota.Namespace, quota.Name), "raise the quota"
			}
		}
	}
	if strings.Contains(evidence, "exceeded quota") {
		return "likely from an exhausted quota", "raise the quota"
	}
	return "for no cause seen from here", "read its logs, and see whether sync is paused or held"
}
