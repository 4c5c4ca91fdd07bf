package member

import (
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// row is all that is kept of a watched object.
type row struct {
	namespace, name string
	labels          labelList
	details
	traits
}

// details are the part of a row that changes in everyday life, and cannot change a verdict unless the count crosses zero.
type details struct {
	replicas int32
	// ready is set if it has a ready pod.
	ready   bool
	lingers bool
	// template is a hash of the pod template.
	template uint64
}

// traits are the part of a row that seldom changes.
type traits struct {
	// uid is empty for a namespace that is being deleted.
	uid types.UID
	// version is set only where any change to the object matters.
	version                           string
	deletesClaims, ownsClaims, paused bool
	// rare is zero for most, and so takes one word.
	rare unique.Handle[rarities]
}

// rarities are what few workloads have.
type rarities struct {
	owner, drives, wakes workload.ID
	value                string
}

func (t traits) rarities() rarities {
	if t.rare == (unique.Handle[rarities]{}) {
		return rarities{}
	}
	return t.rare.Value()
}

var seed = maphash.MakeSeed()

func trimWorkload(w *workload.Workload) row {
	// An object that has just been decoded encodes again.
	template, _ := w.Template.Marshal()
	r := row{
		w.Namespace, w.Name, intern(w.Labels), details{w.Replicas, w.Ready > 0, w.Lingers, maphash.Bytes(seed, template)},
		traits{uid: w.UID, deletesClaims: w.DeletesClaims, ownsClaims: w.OwnsClaims, paused: w.Paused},
	}
	if rare := (rarities{workload.Owner(w), w.Drives, w.Wakes, w.Value}); rare != (rarities{}) {
		r.rare = unique.Make(rare)
	}
	return r
}

func trim(object runtime.Object) row {
	switch o := object.(type) {
	case *corev1.Namespace:
		r := row{namespace: o.Name, name: o.Name, labels: intern(o.Labels)}
		if o.DeletionTimestamp == nil {
			r.uid = o.UID
		}
		return r
	case *corev1.ConfigMap:
		// They all share one namespace, so they are filed by instance.
		return row{namespace: o.Labels[v1.LabelInstance], name: o.Name, traits: traits{version: o.ResourceVersion}}
	case metav1.Object:
		return row{name: o.GetName(), traits: traits{version: strconv.FormatInt(o.GetGeneration(), 10)}}
	}
	return row{}
}

func (r row) equal(other row) bool { return r.details == other.details && r.sameButForDetails(other) }

func (r row) sameButForDetails(other row) bool {
	return r.traits == other.traits && slices.Equal(r.labels, other.labels)
}

// labelList is a labels.Labels that takes two words a label, as workloads share most of theirs.
type labelList []label

type label struct{ key, value unique.Handle[string] }

func intern(set map[string]string) labelList {
	list := make(labelList, 0, len(set))
	for _, key := range slices.Sorted(maps.Keys(set)) {
		list = append(list, label{unique.Make(key), unique.Make(set[key])})
	}
	return list
}

func (l labelList) Lookup(key string) (string, bool) {
	for _, pair := range l {
		if pair.key.Value() == key {
			return pair.value.Value(), true
		}
	}
	return "", false
}

func (l labelList) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

func (l labelList) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// table holds the rows of one resource by namespace, in the order of their names. A namespace's slice is
// replaced and never changed, so readers need no lock once they have it.
type table struct {
	mu   sync.RWMutex
	rows map[string][]row
}

func (t *table) in(namespace string) []row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[namespace]
}

// within is in, with metav1.NamespaceAll for every namespace.
func (t *table) within(namespace string) []row {
	if namespace != metav1.NamespaceAll {
		return t.in(namespace)
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Concat(slices.Collect(maps.Values(t.rows))...)
}

// replace returns the namespaces that changed.
func (t *table) replace(rows []row) []string {
	next := map[string][]row{}
	for _, r := range rows {
		next[r.namespace] = append(next[r.namespace], r)
	}
	// The rows are most of the manager's memory, so they get no spare capacity, and share their namespace's name.
	for namespace, rows := range next {
		for n := range rows {
			rows[n].namespace = namespace
		}
		slices.SortFunc(rows, func(a, b row) int { return byName(a, b.name) })
		next[namespace] = slices.Clone(rows)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var changed []string
	for namespace := range t.rows {
		if next[namespace] == nil {
			changed = append(changed, namespace)
		}
	}
	for namespace, rows := range next {
		if !slices.EqualFunc(rows, t.rows[namespace], func(a, b row) bool { return a.name == b.name && a.equal(b) }) {
			changed = append(changed, namespace)
		}
	}
	t.rows = next
	return changed
}

// apply reports whether anything changed, and if that is only in the details.
// Most events are status updates, and change nothing.
func (t *table) apply(r row, deleted bool) (changed, minor bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := t.rows[r.namespace]
	at, found := slices.BinarySearchFunc(rows, r.name, byName)
	if !found && deleted || found && !deleted && rows[at].equal(r) {
		return false, false
	}
	minor = found && !deleted && (rows[at].replicas > 0) == (r.replicas > 0) && rows[at].sameButForDetails(r)
	before, with, after := rows[:at], []row{r}, rows[at:]
	if found {
		after = after[1:]
	}
	if deleted {
		with = nil
	}
	if t.rows[r.namespace] = slices.Concat(before, with, after); len(t.rows[r.namespace]) == 0 {
		delete(t.rows, r.namespace)
	}
	return true, minor
}

func byName(r row, name string) int { return strings.Compare(r.name, name) }
