package fleet

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

func add(x *Index, name string, created int64, secondary v1.ClusterName, namespaces ...string) *Entry {
	scope, _ := drift.NewScope(namespaces, nil)
	e := &Entry{
		Object: &v1.DisasterInstance{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)}}, Scope: scope,
		Instance: rules.Instance{Record: v1.Record{PrimaryCluster: "east", SecondaryCluster: secondary}, Sync: v1.Sync{CronJobs: []v1.SyncCronJob{{Name: "copy"}}}},
	}
	x.Set(e.Key(), e)
	return e
}

func TestAnInstanceIsFoundByClusterAndNamespace(t *testing.T) {
	g, x := NewWithT(t), &Index{}
	shop, everywhere := add(x, "shop", 1, "west", "shop"), add(x, "all", 1, "north")
	g.Expect(x.In("east", "shop")).To(ConsistOf(shop, everywhere))
	g.Expect(x.In("west", "shop")).To(ConsistOf(shop))

	moved := add(x, "shop", 1, "west", "store")
	g.Expect(x.In("west", "shop")).To(BeEmpty())
	x.Set(moved.Key(), nil)
	g.Expect(x.All()).To(ConsistOf(everywhere))
}

func TestTheOldestClaimWins(t *testing.T) {
	g, x := NewWithT(t), &Index{}
	newest, oldest, older := add(x, "a", 3, "west", "shop"), add(x, "c", 1, "north", "shop"), add(x, "b", 2, "west", "shop")
	add(x, "apart", 4, "west", "blog")
	g.Expect(x.Rivals(newest)).To(HaveExactElements(oldest, older))
	owner, _ := x.ByCronJob("copy")
	g.Expect(owner).To(BeIdenticalTo(oldest))
}

func TestAnOverrideLastsUntilItsEnd(t *testing.T) {
	e := &Entry{Instance: rules.Instance{Mode: v1.ModeStrict}, OverrideEnd: time.Unix(10, 0)}
	NewWithT(t).Expect([]v1.Mode{e.At(time.Unix(9, 0)).Mode, e.At(time.Unix(10, 0)).Mode}).To(HaveExactElements(v1.ModeWarn, v1.ModeStrict))
}

func TestWhoIsTheOperator(t *testing.T) {
	g, o := NewWithT(t), Operator{User: "dr", Helpers: []string{"system:serviceaccount:velero:*"}}
	g.Expect([]bool{o.Is("dr"), o.Is("system:serviceaccount:velero:a"), o.Is("admin"), Operator{}.Is("")}).To(HaveExactElements(true, true, false, false))
}
