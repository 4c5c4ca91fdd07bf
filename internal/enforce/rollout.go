package enforce

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
)

// overlap is how long a member keeps both forms when it changes over. A probe reaches only one of its API servers.
const overlap = 2 * time.Second

var (
	// probing is brief, so that a newer lock is written without waiting for an older one to load.
	probing = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 6}
	// patience is how long probes may fail. One lost call is no outage, and an API server loads policies once a second, and large ones slowly.
	patience = map[v1.Enforcement]time.Duration{v1.EnforcementWebhook: time.Second, v1.EnforcementPolicy: 10 * time.Second}
)

// rollout is how far one connection has got in having its member enforce. Only that member's reconcile touches it.
type rollout struct {
	member *member.Member
	// written ends with the revision that is stored. Any of them may be the one that is loaded.
	written []written
	// firstWrite is when this form went in. doubted is when probes began to fail, and zero while they pass.
	firstWrite, doubted time.Time
	// alone is set once the other form is known to be gone.
	alone bool

	excluded     exclusions
	lastExcluded time.Time
}

type written struct {
	// revisions has one for each object that answers the probe.
	revisions []string
	stamps    stamps
	proven    bool
}

// loaded returns the place of the newest write that every answer has reached, or -1. Two policies need not load together.
func (r *rollout) loaded(answers []string) int {
	at := len(r.written) - 1
	if len(answers) != len(r.written[at].revisions) {
		return -1
	}
	for n, answer := range answers {
		newest := len(r.written) - 1
		for newest >= 0 && r.written[newest].revisions[n] != answer {
			newest--
		}
		at = min(at, newest)
	}
	return at
}

// tolerates has terms that exclude a protected namespace removed once. If they come back, removing them again would only start a fight.
func (r *rollout) tolerates(excluded exclusions) bool {
	if len(excluded) == 0 {
		return true
	}
	cameBack := time.Since(r.lastExcluded) < insistWindow
	r.lastExcluded = time.Now()
	return cameBack
}

// advance writes and probes once. It returns nil while it is too early to tell, and settled once the last write is proven or given up on.
func (e *Enforcer) advance(ctx context.Context, r *rollout, in intercept.Member, now stamps) (_ *proof, settled bool) {
	m := r.member
	// A stalled watch does not keep a lock from being installed or lifted.
	if fault := m.Health().Fault; fault != nil && fault.Reason != v1.ReasonWatchStalled {
		return &proof{result: NotEnforcing(v1.ReasonNotConnected, "%s", fault.Message)}, true
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := e.write(ctx, r, in, now); err != nil {
		return &proof{result: classifyInstall(m, err)}, true
	}

	loaded, failure := e.awaitLoaded(ctx, r)
	switch {
	case loaded == nil && time.Since(r.doubted) < patience[m.Enforcement]:
		return nil, false
	case loaded == nil:
		return &proof{result: failure, excluded: r.excluded}, true
	case !r.alone && time.Since(r.firstWrite) < overlap:
		return nil, false
	case !r.alone:
		if err := remove(ctx, m.Client, otherThan(m.Enforcement)); err != nil {
			return &proof{result: callFailed(err)}, true
		}
		r.alone = true
	}
	return &proof{result: enforcing(proven[m.Enforcement]), form: m.Enforcement, stamps: loaded.stamps, excluded: r.excluded}, len(r.written) == 1
}

func (e *Enforcer) write(ctx context.Context, r *rollout, in intercept.Member, now stamps) error {
	if !r.alone {
		if err := e.keepFormer(ctx, r, in); err != nil {
			return err
		}
	}
	revisions, err := e.install(ctx, r, r.member.Enforcement, in)
	if err != nil {
		return err
	}
	if r.firstWrite.IsZero() {
		r.firstWrite = time.Now()
	}
	if last := len(r.written) - 1; last >= 0 && slices.Equal(r.written[last].revisions, revisions) {
		r.written = r.written[:last]
	}
	// A member that loads none of them must not cost memory without end.
	r.written = append(r.written[max(0, len(r.written)-32):], written{revisions: revisions, stamps: now})
	return nil
}

// keepFormer keeps the other form current for as long as the member has it. It is all that enforces until the new one is proven.
func (e *Enforcer) keepFormer(ctx context.Context, r *rollout, in intercept.Member) error {
	m, former := r.member, otherThan(r.member.Enforcement)
	stored, err := find(ctx, m.Client, former)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if r.alone = stored == nil; r.alone {
		return nil
	}
	if err := e.checkTwin(ctx, m, stored); err != nil {
		return err
	}
	if _, err := e.install(ctx, r, former, in); err != nil {
		log.FromContext(ctx).V(1).Info("the former "+NameOf(former)+" is not updated", "cluster", m.Name, "cause", e.Pool.Redact(err.Error()))
	}
	return nil
}

func (e *Enforcer) install(ctx context.Context, r *rollout, form v1.Enforcement, in intercept.Member) (revisions []string, _ error) {
	if form == v1.EnforcementPolicy {
		r.excluded = nil
		return e.installPolicies(ctx, r.member, in)
	}
	revision, err := e.installWebhooks(ctx, r, in)
	return []string{revision}, err
}

// awaitLoaded probes for the last write. It returns the newest that the member was seen to enforce, and forgets those before it.
func (e *Enforcer) awaitLoaded(ctx context.Context, r *rollout) (loaded *written, failure metav1.Condition) {
	began, last := time.Now(), len(r.written)-1
	at := -1
	failure = callFailed(context.DeadlineExceeded)
	_ = wait.ExponentialBackoffWithContext(ctx, probing, func(ctx context.Context) (bool, error) {
		answers, otherwise := e.probe(ctx, r.member)
		if ctx.Err() == nil {
			failure = otherwise
		}
		at = r.loaded(answers)
		return at == last, nil
	})

	// A revision that was proven before shows no progress.
	if at >= 0 && !r.written[at].proven {
		r.written, r.doubted = r.written[at:], time.Time{}
		r.written[0].proven = true
		return &r.written[0], failure
	}
	if r.doubted.IsZero() {
		r.doubted = began
	}
	return nil, failure
}
