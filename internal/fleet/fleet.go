// Package fleet indexes the instances in memory, compiled and by namespace, so
// that admission finds them without a call. It does not know whose objects they
// are: a Source fills it.
package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/topic"
)

// Entry is one instance. It is shared, and never changed once it is in the index.
type Entry struct {
	Object client.Object
	Scope  drift.Scope
	// SpecError is what is wrong with the spec, if anything.
	SpecError *SpecError
	// Instance has the mode of the spec. At applies the override.
	Instance    rules.Instance
	OverrideEnd time.Time
	// Config is set by a source whose operations take their direction from it.
	Config v1.DisasterConfigSpec
}

// SpecError keeps an instance from guarding anything until its spec is corrected.
type SpecError struct {
	Reason  v1.Reason
	Message string
}

func (e *SpecError) Error() string { return e.Message }

// InvalidSpec returns the SpecError for a spec that does not compile.
func InvalidSpec(err error) *SpecError {
	return &SpecError{v1.ReasonInvalidSpec, fmt.Sprintf("%.1000s", err)}
}

// Key names the instance.
func (e *Entry) Key() types.NamespacedName { return client.ObjectKeyFromObject(e.Object) }

// At returns the instance as the rules see it at a moment.
func (e *Entry) At(now time.Time) rules.Instance {
	instance := e.Instance
	if now.Before(e.OverrideEnd) {
		instance.Mode = v1.ModeWarn
	}
	return instance
}

// Uses reports whether the cluster is one of the instance's two.
func (e *Entry) Uses(cluster v1.ClusterName) bool {
	return cluster != "" && (cluster == e.Instance.PrimaryCluster || cluster == e.Instance.SecondaryCluster)
}

// Touch returns a change that wakes the instance.
func (e *Entry) Touch() member.Change {
	change := member.Change{Kind: member.NamespaceChanged, Cluster: e.Instance.PrimaryCluster}
	if keys := e.Scope.Keys(); len(keys) > 0 {
		change.Namespace = keys[0]
	}
	return change
}

// Update is a change to the index. Old is nil for a new instance, and New for a deleted one.
type Update struct{ Old, New *Entry }

// Entries returns those of Old and New that exist.
func (u Update) Entries() []*Entry {
	return slices.DeleteFunc([]*Entry{u.Old, u.New}, func(e *Entry) bool { return e == nil })
}

// Index holds every instance. The zero value is ready.
type Index struct {
	Updates topic.Topic[Update]

	mu          sync.RWMutex
	byKey       map[types.NamespacedName]*Entry
	byNamespace map[string][]*Entry
}

// Set adds or replaces an instance, or with nil removes it.
func (x *Index) Set(key types.NamespacedName, entry *Entry) {
	x.mu.Lock()
	if x.byKey == nil {
		x.byKey, x.byNamespace = map[types.NamespacedName]*Entry{}, map[string][]*Entry{}
	}
	old := x.byKey[key]
	if old != nil {
		delete(x.byKey, key)
		for _, namespace := range old.Scope.Keys() {
			x.byNamespace[namespace] = slices.DeleteFunc(x.byNamespace[namespace], func(e *Entry) bool { return e == old })
			if len(x.byNamespace[namespace]) == 0 {
				delete(x.byNamespace, namespace)
			}
		}
	}
	if entry != nil {
		x.byKey[key] = entry
		for _, namespace := range entry.Scope.Keys() {
			x.byNamespace[namespace] = append(x.byNamespace[namespace], entry)
		}
	}
	x.mu.Unlock()
	x.Updates.Publish(Update{Old: old, New: entry})
}

// Get returns an instance, or nil.
func (x *Index) Get(key types.NamespacedName) *Entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byKey[key]
}

// All returns every instance, in no order.
func (x *Index) All() []*Entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Values(x.byKey))
}

// On returns the instances that use a cluster.
func (x *Index) On(cluster v1.ClusterName) []*Entry { return using(x.All(), cluster) }

// In returns the instances that cover a namespace of a cluster.
func (x *Index) In(cluster v1.ClusterName, namespace string) []*Entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return using(slices.Concat(x.byNamespace[namespace], x.byNamespace[metav1.NamespaceAll]), cluster)
}

func using(entries []*Entry, cluster v1.ClusterName) []*Entry {
	return slices.DeleteFunc(entries, func(e *Entry) bool { return !e.Uses(cluster) })
}

// ByCronJob returns the oldest instance that lists a sync CronJob, or nil.
func (x *Index) ByCronJob(name string) (owner *Entry, job v1.SyncCronJob) {
	for _, e := range x.All() {
		for _, j := range e.Instance.Sync.CronJobs {
			if j.Name == name && (owner == nil || ByAge(e.Object, owner.Object) < 0) {
				owner, job = e, j
			}
		}
	}
	return owner, job
}

// Affected returns the instances that a change in a member may concern.
func (x *Index) Affected(change member.Change) []*Entry {
	switch change.Kind {
	case member.NamespaceChanged:
		return x.In(change.Cluster, change.Namespace)
	case member.HealthChanged:
		return x.On(change.Cluster)
	default:
		return nil
	}
}

// Rivals returns the other instances that could claim one of the entry's workloads, oldest first.
func (x *Index) Rivals(entry *Entry) []*Entry {
	var rivals []*Entry
	for _, cluster := range entry.Instance.Clusters() {
		for _, namespace := range entry.Scope.Namespaces {
			for _, other := range x.In(cluster, namespace) {
				if other.Key() != entry.Key() && !slices.Contains(rivals, other) && other.Scope.Overlaps(entry.Scope) {
					rivals = append(rivals, other)
				}
			}
		}
	}
	slices.SortFunc(rivals, func(a, b *Entry) int { return ByAge(a.Object, b.Object) })
	return rivals
}

// Neighbours returns the scopes of the other instances that have a namespace in common with one, on a cluster.
func (x *Index) Neighbours(key types.NamespacedName, scope drift.Scope, cluster v1.ClusterName) (scopes []drift.Scope) {
	seen := sets.New(key)
	for _, namespace := range scope.Keys() {
		for _, other := range x.In(cluster, namespace) {
			if !seen.Has(other.Key()) {
				seen.Insert(other.Key())
				scopes = append(scopes, other.Scope)
			}
		}
	}
	return scopes
}

// ByAge orders objects oldest first, and by name within one second.
func ByAge(a, b client.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}
