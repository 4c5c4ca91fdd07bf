package intercept

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/workload"
)

// A member that decides alone holds no copy of the rules. They are asked here, once for each class
// of write that they can tell apart. The member only finds a write's class, and looks the answer up.

// Class is a set of writes to one workload that all get the same ruling.
type Class string

// classes has one write of each.
var classes = map[Class]rules.Transition{
	"create":             {New: 1, Create: true},
	"wake":               {New: 1},
	"grow":               {Old: 1, New: 2},
	"shrink":             {Old: 2, New: 1},
	"stop":               {Old: 1},
	"stop-losing-claims": {Old: 1, DeletesClaims: true},
	"delete":             {Old: 1, Delete: true},
	"delete-stopped":     {Delete: true},
}

// Ruling is an answer in words. Text is all that follows the description of the write.
type Ruling struct {
	Answer rules.Answer
	Text   string
}

// Table has the ruling for each class that is not simply admitted.
type Table map[Class]Ruling

// Rulings are one instance's answers on a member.
type Rulings struct {
	Instance rules.Instance
	Scope    drift.Scope
	// Usual has the table of each kind, and Special that of each workload for which it differs.
	Usual   map[*workload.Kind]Table
	Special map[v1.WorkloadRef]Table
	// Owners may create what they own, because they are started.
	Owners []workload.ID
	// DeletesClaims is what a Scale does not show of its StatefulSet.
	DeletesClaims []v1.WorkloadRef
}

// Gives reports whether any write gets an answer.
func (r Rulings) Gives(answer rules.Answer) bool {
	for _, table := range slices.AppendSeq(slices.Collect(maps.Values(r.Usual)), maps.Values(r.Special)) {
		for _, ruling := range table {
			if ruling.Answer == answer {
				return true
			}
		}
	}
	return false
}

// Rule returns the rulings of a member's instances, in the order of their names.
func Rule(m Member) []Rulings {
	all := make([]Rulings, len(m.Instances))
	for n, i := range m.Instances {
		all[n] = i.rule(m.Name)
	}
	slices.SortFunc(all, func(a, b Rulings) int {
		return cmp.Or(cmp.Compare(a.Instance.Name, b.Instance.Name), cmp.Compare(a.Instance.Namespace, b.Instance.Namespace))
	})
	return all
}

func (i Instance) rule(cluster v1.ClusterName) Rulings {
	samples := i.Sample()
	if i.Rules.FSMState == v1.StatePending && !i.Rules.Locked() {
		// A hub that was restored without status must not lift a lock for the moment until it has judged again.
		i.Rules = i.Rules.Observe(samples)
	}
	sample := samples.Of(cluster)
	r := Rulings{Instance: i.Rules, Scope: i.Scope, Usual: map[*workload.Kind]Table{}, Special: map[v1.WorkloadRef]Table{}, DeletesClaims: sample.DeletesClaims}
	tabulate := func(kind *workload.Kind, ref, owner v1.WorkloadRef) Table {
		return i.tabulate(rules.Transition{Cluster: cluster, Workload: ref, Owner: owner, Trigger: kind.Trigger}, samples)
	}
	for _, kind := range i.Scope.Kinds.All() {
		if kind.Err == nil {
			r.Usual[kind] = tabulate(kind, v1.WorkloadRef{Kind: kind.Name}, v1.WorkloadRef{})
		}
	}

	// Workloads that stand alike share a table, or this would take quadratic time.
	type standing struct {
		kind                *workload.Kind
		owned, ownerStarted bool
	}
	shared, started := map[standing]Table{}, sample.Started()
	for _, ref := range slices.AppendSeq(lastOnes(sample), maps.Keys(sample.Owners)) {
		owner, owned := sample.Owners[ref]
		as := standing{i.Scope.Kinds.Named(ref.Kind), owned, started.Has(owner)}
		if r.Usual[as.kind] == nil {
			continue
		}
		if shared[as] == nil {
			shared[as] = tabulate(as.kind, ref, owner)
		}
		if !maps.Equal(shared[as], r.Usual[as.kind]) {
			r.Special[ref] = shared[as]
		}
	}

	// Listing every Deployment, which in practice owns no workload, would fill the policy.
	for _, ref := range slices.AppendSeq(drift.Refs(sample.Workloads), maps.Keys(sample.Owners)) {
		if kind := i.Scope.Kinds.Named(ref.Kind); kind != nil && !workload.Defaults.Has(kind) && started.Has(sample.Top(ref)) {
			r.Owners = append(r.Owners, kind.ID(ref.Namespace, ref.Name))
		}
	}
	return r
}

func (i Instance) tabulate(to rules.Transition, samples drift.Samples) Table {
	table := Table{}
	for class, t := range classes {
		t.Cluster, t.Workload, t.Owner, t.Trigger = to.Cluster, to.Workload, to.Owner, to.Trigger
		switch d := rules.WriteAsRecorded(i.Rules, t, samples); d.Answer {
		case rules.Reject:
			table[class] = Ruling{d.Answer, " " + d.Refusal("", i.Advise(samples, d))}
		case rules.Warn:
			table[class] = Ruling{d.Answer, d.Warning("")}
		case rules.Admit:
		}
	}
	return table
}

// lastOnes returns the workloads that may be the last running one. Where two keep a cluster in service, neither is.
func lastOnes(sample drift.Sample) []v1.WorkloadRef {
	serving := sets.New(drift.Refs(drift.Proper(sample.Running()))...)
	for _, idle := range sample.Idle() {
		serving.Insert(sample.Wakers[idle])
	}
	switch serving.Len() {
	case 0:
		return slices.Collect(maps.Values(sample.Wakers))
	case 1:
		return serving.UnsortedList()
	default:
		return nil
	}
}

// Covering returns the places in rulings of the instances that select a workload, which its Scale does not show.
// It leaves out a workload that all the instances of its namespace select. One that is not known counts as such.
func (m Member) Covering(rulings []Rulings) map[v1.WorkloadRef][]int {
	covering, partly := map[v1.WorkloadRef][]int{}, sets.New[v1.WorkloadRef]()
	for n, r := range rulings {
		for kind := range r.Usual {
			if !kind.Stop.Counts() {
				continue
			}
			for _, namespace := range r.Scope.Keys() {
				for ref, labels := range m.Labelled(kind, namespace) {
					if r.Scope.Selector.Matches(labels) {
						covering[ref] = append(covering[ref], n)
					} else {
						partly.Insert(ref)
					}
				}
			}
		}
	}
	result := make(map[v1.WorkloadRef][]int, len(partly))
	for ref := range partly {
		result[ref] = covering[ref]
	}
	return result
}
