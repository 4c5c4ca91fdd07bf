package member

import (
	"context"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/topic"
	"driftguard.io/driftguard/internal/workload"
)

// ChangeKind says what changed in a member.
type ChangeKind int

// The kinds of change.
const (
	// HealthChanged also covers a member that was added, replaced or removed.
	HealthChanged ChangeKind = iota
	// NamespaceChanged is a change to a namespace, or to what is kept of a workload in it.
	NamespaceChanged
	// ConfigurationChanged is a change to the member's webhook configuration or policies.
	ConfigurationChanged
	// ConfigMapChanged is a change to the ConfigMap of one instance.
	ConfigMapChanged
)

// Change wakes whoever depends on a member.
type Change struct {
	Cluster   v1.ClusterName
	Kind      ChangeKind
	Namespace string
	Instance  string
	// Minor is set for what cannot change a verdict: a template, readiness, or a count that stays above zero.
	Minor bool
}

// Pool holds every member's connection.
type Pool struct {
	Changes topic.Topic[Change]

	connect func(Endpoint) *Member
	setting sync.Mutex
	// needs has an entry for each instance that lists more than the default kinds.
	needs   map[types.NamespacedName]Need
	members atomic.Pointer[map[v1.ClusterName]*Member]
}

// NewPool returns a pool whose connections last until ctx ends. home is driftguard's namespace in members.
func NewPool(ctx context.Context, home string) *Pool {
	p := &Pool{needs: map[types.NamespacedName]Need{}}
	p.connect = func(e Endpoint) *Member { return connect(ctx, e, p.needed(e.Name), home, p.Changes.Publish) }
	return p
}

// Set makes the pool hold exactly these members, and keeps the connections that it can.
func (p *Pool) Set(endpoints []Endpoint) {
	p.setting.Lock()
	defer p.setting.Unlock()
	old, next := p.snapshot(), map[v1.ClusterName]*Member{}
	var changed []v1.ClusterName
	for _, e := range endpoints {
		m := old[e.Name]
		// A member on its way out keeps its connection: its Secret is often deleted with it.
		if m == nil || m.revision != e.Revision && !e.Leaving {
			previous := m
			m = p.connect(e)
			if m.LastClient == nil && previous != nil {
				m.LastClient = previous.LastClient
			}
		}
		if m.leaving.Swap(e.Leaving) != e.Leaving || m != old[e.Name] {
			changed = append(changed, e.Name)
		}
		next[e.Name] = m
	}
	p.members.Store(&next)

	for name, m := range old {
		if next[name] != m {
			m.stop()
		}
		if next[name] == nil {
			changed = append(changed, name)
		}
	}
	for _, name := range changed {
		p.Changes.Publish(Change{Cluster: name, Kind: HealthChanged})
	}
}

// Need is the kinds that an instance covers, and where.
type Need struct {
	Clusters []v1.ClusterName
	Kinds    workload.Set
}

// SetNeed has the members watch an instance's kinds, and no longer those that nobody needs.
func (p *Pool) SetNeed(instance types.NamespacedName, need Need) {
	p.setting.Lock()
	defer p.setting.Unlock()
	old := p.needs[instance]
	if need.Kinds.Equal(old.Kinds) && (need.Kinds == nil || sets.New(need.Clusters...).Equal(sets.New(old.Clusters...))) {
		return
	}
	p.needs[instance] = need
	if need.Kinds == nil {
		delete(p.needs, instance)
	}
	for _, name := range slices.Concat(old.Clusters, need.Clusters) {
		if m := p.Get(name); m != nil {
			m.want(p.needed(name))
		}
	}
}

func (p *Pool) needed(name v1.ClusterName) map[string]*workload.Kind {
	kinds := map[string]*workload.Kind{}
	for _, need := range p.needs {
		if slices.Contains(need.Clusters, name) {
			for _, kind := range need.Kinds.Extra() {
				kinds[kind.Key()] = kind
			}
		}
	}
	return kinds
}

func (p *Pool) snapshot() map[v1.ClusterName]*Member {
	if members := p.members.Load(); members != nil {
		return *members
	}
	return nil
}

// Get returns a member, or nil.
func (p *Pool) Get(name v1.ClusterName) *Member { return p.snapshot()[name] }

// All returns every member.
func (p *Pool) All() []*Member { return slices.Collect(maps.Values(p.snapshot())) }

// ByToken returns the member that calls with this token, or nil.
func (p *Pool) ByToken(token string) *Member {
	for _, m := range p.snapshot() {
		if subtle.ConstantTimeCompare([]byte(m.Token), []byte(token)) == 1 {
			return m
		}
	}
	return nil
}

// Redact takes the members' tokens out of a text. An API server quotes a webhook's URL when a call fails.
func (p *Pool) Redact(text string) string {
	for _, m := range p.snapshot() {
		text = strings.ReplaceAll(text, m.Token, "TOKEN")
	}
	return text
}

// Loaded reports whether Set has been called.
func (p *Pool) Loaded() bool { return p.members.Load() != nil }

// Connecting reports whether it is too early to say if these members can be read.
func (p *Pool) Connecting(names ...v1.ClusterName) bool {
	return !p.Loaded() || slices.ContainsFunc(names, func(name v1.ClusterName) bool {
		m := p.Get(name)
		return m != nil && m.Health().Connecting()
	})
}
