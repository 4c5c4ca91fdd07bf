package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// The kinds beyond the default ones are watched only while an instance lists them. Each has a
// health of its own, so that a missing right or a broken CRD costs only those instances.

// extraInterval is the wait before a kind that is unreadable, or not served, is tried again.
const extraInterval = 2 * time.Second

var errNotWatched = Faultf(v1.ReasonConnecting, "its watch is starting")

// extras are a member's watches of those kinds, by their keys.
type extras struct {
	mu      sync.Mutex
	wanted  map[string]*workload.Kind
	watched map[string]*extra
	// session ends the watches when the member is lost. It is nil before the first.
	session context.Context
}

type extra struct {
	kind  *workload.Kind
	table table
	state atomic.Pointer[extraState]
	stop  context.CancelFunc
	// tried is closed when the first attempt has ended, either way.
	tried chan struct{}
}

type extraState struct {
	at  Location
	err error
}

// want has the member watch exactly these kinds.
func (m *Member) want(kinds map[string]*workload.Kind) {
	m.extras.mu.Lock()
	defer m.extras.mu.Unlock()
	m.extras.wanted = kinds
	m.alignExtras()
}

// startExtras begins a session's watches, and returns when each is loaded or has failed.
func (m *Member) startExtras(session context.Context) {
	m.extras.mu.Lock()
	m.extras.session, m.extras.watched = session, map[string]*extra{}
	m.alignExtras()
	started := maps.Clone(m.extras.watched)
	m.extras.mu.Unlock()
	// A kind whose conversion webhook hangs must not keep the member from counting as connected.
	patience, cancel := context.WithTimeout(session, callTimeout)
	defer cancel()
	for _, e := range started {
		select {
		case <-e.tried:
		case <-patience.Done():
		}
	}
}

func (m *Member) alignExtras() {
	x := &m.extras
	if x.session == nil {
		return
	}
	for key, e := range x.watched {
		if x.wanted[key] == nil {
			e.stop()
			delete(x.watched, key)
		}
	}
	for key, kind := range x.wanted {
		if x.watched[key] != nil {
			continue
		}
		ctx, stop := context.WithCancel(x.session)
		e := &extra{kind: kind, stop: stop, tried: make(chan struct{})}
		x.watched[key] = e
		go wait.UntilWithContext(ctx, func(ctx context.Context) { m.watchExtra(ctx, e) }, extraInterval)
	}
}

// watchExtra keeps a kind's table current for as long as it can.
func (m *Member) watchExtra(ctx context.Context, e *extra) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	at, err := Locate(call, m.Client, e.kind)
	if err == nil && at.Resource != "" {
		at, err = forWriting(call, m.Client, e.kind)
	}
	if err != nil || at.Resource == "" {
		e.table.replace(nil)
		m.setExtra(e, extraState{err: err})
		return
	}
	f := &feed{lister: kindLister(m.Client, e.kind, at.GroupVersionResource, metav1.NamespaceAll, metav1.ListOptions{}), table: &e.table, changed: m.namespaceChanged}
	if err = f.load(ctx); err == nil {
		// The right to list does not show the right to watch.
		err = f.tryWatch(ctx)
	}
	if err == nil {
		m.setExtra(e, extraState{at: at})
		err = f.follow(ctx)
	}
	m.setExtra(e, extraState{at, err})
}

func (m *Member) setExtra(e *extra, state extraState) {
	last := e.state.Swap(&state)
	if last == nil {
		close(e.tried)
	}
	// The text of a retry differs in ports and times, which is no news.
	if last == nil || last.at != state.at || reasonOf(last.err) != reasonOf(state.err) {
		m.publish(Change{Cluster: m.Name, Kind: HealthChanged})
	}
}

func reasonOf(err error) v1.Reason {
	if err == nil {
		return ""
	}
	return Classify(err).Reason
}

func (m *Member) extra(kind *workload.Kind) (*table, extraState) {
	m.extras.mu.Lock()
	e := m.extras.watched[kind.Key()]
	m.extras.mu.Unlock()
	if e == nil || e.state.Load() == nil {
		return &table{}, extraState{err: errNotWatched}
	}
	return &e.table, *e.state.Load()
}

// table returns a kind's rows, with an error if they cannot be trusted.
func (m *Member) table(kind *workload.Kind) (*table, error) {
	if t := m.workloads[kind]; t != nil {
		return t, nil
	}
	t, state := m.extra(kind)
	if state.err != nil {
		return t, &KindError{kind, state.err}
	}
	return t, nil
}

// Scalable returns the resource whose /scale sets the count of a kind, as far as is known without a call. It is empty if there is none.
func (m *Member) Scalable(kind *workload.Kind) string {
	at := Location{kind.Resource, kind.Scale}
	if kind.Spec != nil {
		_, state := m.extra(kind)
		at = state.at
	}
	if !at.Scale {
		return ""
	}
	return at.Resource
}

// advise words a kind's error, with the command that grants a missing right.
func (m *Member) advise(cause *KindError) error {
	status, answered := errors.AsType[*apierrors.StatusError](cause.Err)
	if !answered || !apierrors.IsForbidden(status) {
		return &Fault{Classify(cause.Err).Reason, fmt.Sprintf("%.1000s", cause)}
	}
	right := "read it"
	if match := deniedRight.FindStringSubmatch(status.Error()); match != nil {
		right = match[1] + " " + match[2]
	}
	return Faultf(v1.ReasonNoPermission, "for the kind %s, there is no right to %s. Grant it with: %s", cause.Kind.Alias, right, JoinCommand(m.Name, m.Local, cause.Kind.Alias))
}

// deniedRight finds the verb in RBAC's refusal, which is too long to quote whole.
var deniedRight = regexp.MustCompile(`cannot (\w+) resource "([^"]+)"`)

// JoinCommand grants a member's rights for a kind. It takes the member's name for that of its context.
func JoinCommand(name v1.ClusterName, local bool, kind v1.KindName) string {
	if local {
		return fmt.Sprintf("kubectl driftguard join %s --local --kinds %s", name, kind)
	}
	return fmt.Sprintf("kubectl driftguard join %s --member-context %[1]s --kinds %[2]s", name, kind)
}
