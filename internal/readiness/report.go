// Package readiness tells whether a failover would work, by comparing the
// standby with what the primary is running. A Gatherer reads a snapshot, and
// each check is a pure function over it, listed in checks.go.
package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
)

// Report is the outcome of every check.
type Report struct {
	Primary v1.ClusterName `json:"primary"`
	Standby v1.ClusterName `json:"standby"`
	Checks  []Outcome      `json:"checks"`
	// Findings are sorted worst first.
	Findings []v1.Finding `json:"findings"`
	// Incomplete is set if a check was skipped for an error, and not for having nothing to look at.
	Incomplete bool `json:"incomplete"`
}

// Outcome is a check and the worst of its findings.
type Outcome struct {
	Check  v1.Check  `json:"check"`
	Result v1.Result `json:"result"`
}

func rank(r v1.Result) int {
	return slices.Index([]v1.Result{v1.ResultPass, v1.ResultSkipped, v1.ResultWarn, v1.ResultFail}, r)
}

func evaluate(s *snapshot) Report {
	report := Report{Primary: s.primary.name, Standby: s.standby.name, Findings: []v1.Finding{}}
	for _, check := range checks {
		f := findings{check: check.name}
		check.run(s, &f)
		outcome := Outcome{check.name, v1.ResultPass}
		for _, finding := range f.list {
			if rank(finding.Result) > rank(outcome.Result) {
				outcome.Result = finding.Result
			}
		}
		report.Checks, report.Findings = append(report.Checks, outcome), append(report.Findings, f.list...)
		report.Incomplete = report.Incomplete || f.blind
	}
	slices.SortStableFunc(report.Findings, func(a, b v1.Finding) int { return cmp.Compare(rank(b.Result), rank(a.Result)) })
	return report
}

// With returns the findings that have a result.
func (r Report) With(result v1.Result) []v1.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f v1.Finding) bool { return f.Result != result })
}

// Summary is what the manager keeps of a report.
type Summary struct {
	Condition metav1.Condition
	Checks    []Outcome
	// Findings are the worst few.
	Findings []v1.Finding
	// Time is when the run began.
	Time time.Time
}

// Worst returns as many findings as a status holds.
func (r Report) Worst() []v1.Finding {
	return slices.Clone(r.Findings[:min(len(r.Findings), maxFindings)])
}

// condition is FailoverReady. What could not be looked at makes it Unknown, never True.
func (r Report) condition() metav1.Condition {
	c := metav1.Condition{Type: v1.ConditionFailoverReady, Status: metav1.ConditionTrue, Reason: string(v1.ReasonChecksPassed), Message: "no check found a fault"}
	fails, warns := r.With(v1.ResultFail), r.With(v1.ResultWarn)
	switch {
	case len(fails) > 0:
		c.Status, c.Reason = metav1.ConditionFalse, string(v1.ReasonChecksFailed)
		c.Message = fmt.Sprintf("%d finding(s) would break a failover to %s, first %s", len(fails), r.Standby, fails[0])
	case r.Incomplete:
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, string(v1.ReasonChecksSkipped), "some checks lack a right or a reachable cluster"
	case len(warns) > 0:
		c.Reason, c.Message = string(v1.ReasonChecksWarn), fmt.Sprintf("%d risk(s), first %s", len(warns), warns[0])
	}
	return c
}

// findings collects what one check finds. Messages hold no figure that changes
// by itself, or a steady instance would have its status rewritten.
type findings struct {
	check v1.Check
	list  []v1.Finding
	seen  sets.Set[v1.Finding]
	blind bool
}

func (f *findings) add(result v1.Result, object, fix, format string, args ...any) {
	finding := v1.Finding{Check: f.check, Result: result, Object: object, Message: fmt.Sprintf("%.400s", fmt.Sprintf(format, args...)), Fix: fix}
	if f.seen == nil {
		f.seen = sets.New[v1.Finding]()
	}
	if !f.seen.Has(finding) {
		f.seen.Insert(finding)
		f.list = append(f.list, finding)
	}
}

func (f *findings) fail(object, fix, format string, args ...any) {
	f.add(v1.ResultFail, object, fix, format, args...)
}

func (f *findings) warn(object, fix, format string, args ...any) {
	f.add(v1.ResultWarn, object, fix, format, args...)
}

type reporter func(object, fix, format string, args ...any)

func (f *findings) failUnless(onlyARisk bool) reporter {
	if onlyARisk {
		return f.warn
	}
	return f.fail
}

// skip says that there is nothing to look at.
func (f *findings) skip(format string, args ...any) { f.add(v1.ResultSkipped, "", "", format, args...) }

// need returns what was read, or else records why it was not, which makes the report incomplete.
func need[T any](f *findings, r read[T]) (T, bool) {
	value, ok := want(f, r)
	f.blind = f.blind || !ok
	return value, ok
}

// want is need for a right that the role of an earlier release lacks. That alone leaves the report complete.
func want[T any](f *findings, r read[T]) (T, bool) {
	switch {
	case r.err == nil:
		return r.value, true
	case apierrors.IsForbidden(r.err) && r.own:
		f.add(v1.ResultSkipped, "", "use credentials that have it, or have the manager look: that needs the role driftguard-operator, and no --member-context",
			"you have no right to read %s on %s", r.what, r.cluster)
	case apierrors.IsForbidden(r.err):
		f.add(v1.ResultSkipped, "", "run kubectl driftguard join again with --readiness", "no right to read %s on %s", r.what, r.cluster)
	default:
		f.add(v1.ResultSkipped, "", "see whether the cluster is Connected", "%s cannot be read", r.cluster)
		f.blind = true
	}
	return r.value, false
}
