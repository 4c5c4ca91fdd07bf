package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

const historyLength = 8

// explanation is the JSON of explain.
type explanation struct {
	instanceStatus

	History []happening `json:"history"`
	// WaysOut has the remedies, whichever source they are from.
	WaysOut []v1.Remedy `json:"waysOut"`
}

type happening struct {
	Time    metav1.Time `json:"time"`
	Reason  v1.Reason   `json:"reason"`
	Message string      `json:"message"`
}

func (s *session) explain() *cobra.Command {
	return s.onInstance("explain NAME", "Show what differs from the roles, who did it, and the ways out", func(ctx context.Context, di *v1.DisasterInstance) error {
		from, err := s.source()
		if err != nil {
			return err
		}
		found := from.Explain(ctx, di, func(ctx context.Context, scope drift.Scope, clusters ...v1.ClusterName) drift.Samples {
			return s.sample(ctx, scope, nil, clusters...)
		})
		if found.Gap != nil {
			s.complain(found.Gap)
		}
		if found.Preface != "" {
			s.say("%s", found.Preface)
		}
		e := explanation{instanceStatus: statusOf(di), WaysOut: append([]v1.Remedy{}, found.Remedies...)}
		e.History, err = s.history(ctx, di)
		if err != nil {
			s.complain(fmt.Errorf("the history is left out: %w", err))
		}
		if s.format != "" {
			return emit(s.console, e)
		}
		s.showExplanation(di, e, found.Samples)
		return nil
	})
}

// history returns the latest events. Refusals come in floods, and must not push out the write that caused them.
func (s *session) history(ctx context.Context, di *v1.DisasterInstance) ([]happening, error) {
	var events corev1.EventList
	err := s.current.List(ctx, &events, client.InNamespace(di.Namespace), client.MatchingFields{"involvedObject.uid": string(di.UID)})
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	history, refusals := []happening{}, 0
	for _, e := range slices.Backward(events.Items) {
		reason := v1.Reason(e.Reason)
		if reason == v1.ReasonWriteRefused || reason == v1.ReasonOperationRefused {
			refusals++
			if refusals > 2 {
				continue
			}
		}
		if len(history) < historyLength {
			history = slices.Insert(history, 0, happening{e.LastTimestamp, reason, e.Message})
		}
	}
	return history, err
}

func age(t metav1.Time) string { return duration.HumanDuration(time.Since(t.Time)) }

// cause is the last clause of a verdict's message. The table shows the counts before it.
func cause(message string) string {
	if parts := strings.SplitN(message, "; ", 3); len(parts) == 3 && strings.Contains(parts[0], "expectedPrimary=") {
		return parts[2]
	}
	return message
}

func (s *session) showExplanation(di *v1.DisasterInstance, e explanation, samples drift.Samples) {
	if e.FSMState == "" {
		s.say("%s has no status yet. Is the manager running?", e.Name)
		return
	}
	headline := strings.Join(append([]string{e.state(time.Now())}, e.notes()...), ", ")
	if strings.HasPrefix(headline, string(e.FSMState)) {
		s.say("%s is %s.", e.Name, headline)
	} else {
		s.say("%s: %s.", e.Name, headline)
	}
	if e.overridden() {
		s.say("  An override stands until %s, so this counts as planned work: %s", e.OverrideUntil, di.Annotations[v1.AnnotationOverrideReason])
	}
	if e.Reason != "" && e.Reason != v1.ReasonRoleDriftDetected {
		s.say("  %s", e.Message)
	}
	for _, c := range e.Conditions {
		bad := c.Type != v1.ConditionReady && (c.Status == metav1.ConditionTrue) == (c.Type == v1.ConditionSyncHeld || c.Type == v1.ConditionFencePending)
		if bad || c.Type == v1.ConditionRoleDrift {
			s.say("  %s=%s (%s) for %s: %s", c.Type, c.Status, c.Reason, age(c.LastTransitionTime), cause(c.Message))
		}
	}
	for _, finding := range uncovered(e.Findings) {
		s.say("  %s %s. Fix: %s", finding.Object, finding.Message, finding.Fix)
	}
	if di.Spec.Sync != nil {
		s.say("  %s", describeLastSync(di))
	}
	if e.LastCheckTime != nil {
		s.say("  Readiness was checked %s ago.", age(*e.LastCheckTime))
	}
	if e.PromotedCluster != "" {
		s.say("  %s was promoted without the hub. It becomes the primary once the promoted workloads are ready.", e.PromotedCluster)
	}
	s.say("")
	s.showWorkloads(e.PrimaryCluster, e.SecondaryCluster, samples)
	if e.WorkloadsOmitted > 0 {
		s.say("and %d more", e.WorkloadsOmitted)
	}
	if len(e.History) > 0 {
		s.say("\nWhat happened:")
	}
	for _, h := range e.History {
		s.say("  %s ago: %s\n    %s", age(h.Time), h.Reason, cause(h.Message))
	}
	if len(e.WaysOut) > 0 {
		s.say("\nWhat you can do:")
	}
	for _, remedy := range e.WaysOut {
		s.say("  # %s", remedy.Purpose)
		if remedy.Command != "" {
			s.say("  %s", remedy.Command)
		}
	}
}

// showWorkloads sets the counts of both sides against the roles.
func (s *session) showWorkloads(primary, secondary v1.ClusterName, samples drift.Samples) {
	rows := []row{{plain, []string{"expected", "running", "0"}}}
	workloads := drift.Compared(samples.Of(primary), samples.Of(secondary))
	for _, w := range workloads {
		cell := func(cluster v1.ClusterName, replicas *int32, expected bool) string {
			switch {
			case samples.Of(cluster).Err != nil:
				return "unreadable"
			case replicas == nil:
				return "absent"
			case !expected:
				return fmt.Sprint(*replicas, " (!)")
			}
			return fmt.Sprint(*replicas)
		}
		running, waiting := ptr.Deref(w.Primary, 0) > 0, ptr.Deref(w.Secondary, 1) == 0
		r := row{yellow, []string{w.String(), cell(primary, w.Primary, running), cell(secondary, w.Secondary, waiting)}}
		if running && waiting {
			r.colour = plain
		}
		rows = append(rows, r)
	}
	s.table("", []string{"WORKLOAD", fmt.Sprintf("%s (primary)", primary), fmt.Sprintf("%s (secondary)", secondary)}, rows)
}
