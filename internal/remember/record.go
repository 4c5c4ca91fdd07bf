package remember

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/memory"
)

// maxGeneration is far beyond any clock, and leaves room to count on.
const maxGeneration = 1 << 53

// subject says which application, in which clusters, a record is about. The instance's name alone can be used again.
type subject struct {
	// Pair has the UID of kube-system in each of the two members, where it is known.
	Pair       map[v1.ClusterName]types.UID `json:"pair"`
	Namespaces []string                     `json:"namespaces"`
}

// record is the stored form of a memory.Record.
type record struct {
	Version int `json:"version"`
	subject
	memory.Record
}

// promotion is the stored form of a memory.Promotion.
type promotion struct {
	Version int `json:"version"`
	memory.Promotion
}

func (r *record) sound() bool {
	inPair := func(name v1.ClusterName) bool { return name == r.Primary || name == r.Secondary }
	names := slices.Collect(maps.Keys(r.Pair))
	return r.Generation > 0 && r.Generation < maxGeneration && len(names) == 2 && inPair(names[0]) && inPair(names[1]) &&
		inPair(r.Base) && (r.Fenced == "" || inPair(r.Fenced))
}

// about returns the record under the names that its clusters have now, or nil if it is about something else.
func (r *record) about(s subject) *memory.Record {
	if !slices.ContainsFunc(r.Namespaces, func(namespace string) bool { return slices.Contains(s.Namespaces, namespace) }) {
		return nil
	}
	names, rebuilt := map[v1.ClusterName]v1.ClusterName{}, 0
	for was, uid := range r.Pair {
		name, same := s.find(was, uid)
		names[was] = name
		if !same {
			rebuilt++
		}
	}
	kept := r.Record
	kept.Primary, kept.Secondary, kept.Base, kept.Fenced = names[r.Primary], names[r.Secondary], names[r.Base], names[r.Fenced]
	if kept.Primary == "" || kept.Secondary == "" || kept.Primary == kept.Secondary || rebuilt == 2 {
		return nil
	}
	// The side that is left keeps its role and its hold. A fence was decided for other clusters than these.
	if rebuilt > 0 {
		kept.Fenced = ""
	}
	return &kept
}

// find looks for a cluster by its UID, and else by its name. same is false if that name now means another cluster.
func (s subject) find(name v1.ClusterName, uid types.UID) (found v1.ClusterName, same bool) {
	for other, otherUID := range s.Pair {
		if uid != "" && uid == otherUID {
			return other, true
		}
	}
	if now, ok := s.Pair[name]; ok {
		return name, uid == "" || now == ""
	}
	return "", false
}

// memory returns what the copy says about a subject.
func (c *Copy) memory(s subject) *memory.Copy {
	kept := &memory.Copy{Damaged: c.damaged}
	if c.record != nil {
		kept.Record = c.record.about(s)
		if kept.Record == nil {
			return kept
		}
	}
	if c.promotion != nil && !c.promotion.Spent {
		kept.Promotion = &c.promotion.Promotion
	}
	return kept
}

// keep makes the copy hold a record.
func (c *Copy) keep(s subject, kept memory.Record) {
	s.Pair = maps.Clone(s.Pair)
	if c.record != nil && c.record.about(s) == nil {
		// A promotion goes with the record that it superseded.
		c.spend()
	} else if c.record != nil {
		for name, uid := range s.Pair {
			s.Pair[name] = cmp.Or(uid, c.record.Pair[name])
		}
	}
	c.setRecord(record{Version: formatVersion, subject: s, Record: kept})
}

func (c *Copy) spend() {
	if c.promotion != nil && !c.promotion.Spent {
		spent := *c.promotion
		spent.Spent = true
		c.setPromotion(spent)
	}
}

// Record returns the copy's record under the names that it was written with. It is zero if there is none.
func (c *Copy) Record() memory.Record {
	if c.record == nil {
		return memory.Record{}
	}
	return c.record.Record
}

// Promote records in a member that its workloads are being started without the hub.
func Promote(ctx context.Context, client kubernetes.Interface, instance types.NamespacedName, supersedes int64, workloads []v1.WorkloadRef) error {
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		c, err := Read(ctx, client, instance)
		if err != nil {
			return err
		}
		c.setPromotion(promotion{formatVersion, memory.Promotion{Supersedes: supersedes, Time: time.Now().UTC(), Workloads: workloads}})
		return c.write(ctx, client)
	})
}
