package readiness

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// checkStartable asks whether the standby would take each scale, and is in a state to start any pod at all.
func checkStartable(s *snapshot, f *findings) {
	if len(s.starts) == 0 {
		return
	}
	for _, r := range s.starts {
		checkScale(s, r, f)
	}
	silent, _ := want(f, s.standby.silent)
	for _, name := range silent {
		f.fail(name+" of "+string(s.standby.name), "mend the control plane", "has not renewed its Lease for over 5 minutes, so no pod would start")
	}
	nodes, ok := want(f, s.standby.nodes)
	// Where neither side shows a node, they are hidden or made on demand.
	if ok && len(nodes)+len(s.primary.nodes.value) > 0 && !slices.ContainsFunc(nodes, takesPods) {
		noNode(s, f)("", "add a node, or bring one back", "%s has no node that is ready and not cordoned, so no pod would start", s.standby.name)
	}
}

func checkScale(s *snapshot, r raise, f *findings) {
	err := r.scale.err
	switch {
	case err == nil:
	case r.scale.own && (strings.Contains(err.Error(), "cannot patch resource") || strings.Contains(err.Error(), "driftguard.io")):
		// That is about the caller, whom driftguard's own webhook judges too, and says nothing of the manager.
		f.skip("the scales on %s cannot be tried with your credentials", s.standby.name)
	case member.Unanswered(err) || apierrors.IsTimeout(err) || apierrors.IsTooManyRequests(err):
		_, _ = need(f, r.scale)
	case r.Value != "":
		f.fail(r.Ref().String(), "let driftguard patch it there", "cannot be started on %s: %s", s.standby.name, err)
	default:
		f.fail(r.Ref().String(), "let driftguard scale it there", "cannot be scaled to %d on %s: %s", r.count, s.standby.name, err)
	}
}

func takesPods(node corev1.Node) bool {
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// checkHazards names what a move's Preflight would.
func checkHazards(s *snapshot, f *findings) {
	wanted := drift.Counts(s.wanted.value)
	report := func(side site, h workload.Hazard) {
		f.failUnless(h.Risk)(h.String(), h.Remedy(side.name), "on %s %s", side.name, h.Why)
	}
	for _, tried := range s.stops {
		// Any other refusal is about the caller or the moment, and not about the WorkloadKind.
		if apierrors.IsBadRequest(tried.err) || apierrors.IsInvalid(tried.err) {
			f.fail(tried.String(), fmt.Sprintf("take %s out of spec.kinds, correct the WorkloadKind, and list it again", tried.kind), "cannot be stopped on %s: %s", s.primary.name, tried.err)
		}
	}
	for _, h := range s.primary.sample.Hazards {
		if h.OnStop {
			report(s.primary, h)
		}
	}
	for _, h := range s.standby.sample.Hazards {
		if h.OnStart && wanted[h.WorkloadRef] > 0 {
			report(s.standby, h)
		}
	}
}
