package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/remember"
	"driftguard.io/driftguard/internal/workload"
)

const (
	// overrideLag covers an API server that has yet to see the new label, and still calls the dead webhook.
	overrideLag = 10 * time.Second
	// lastLook is for a promotion whose turn to wait comes when the time is up.
	lastLook = 2 * time.Second
)

// promotion is the start of one instance in a member, with no hub.
type promotion struct {
	key        types.NamespacedName
	supersedes int64
	// primary is the one in the member's record, if it has a record.
	primary v1.ClusterName
	scope   drift.Scope
	// runs are the remembered workloads that the member has, and raises those of them that are at zero.
	runs   []v1.WorkloadRef
	raises []v1.Workload
	// resting are the triggers that stay stopped.
	resting []v1.Workload
	// inService is set if the member does a primary's job already.
	inService bool

	notStarted []notStarted
	// unrecorded says why the member has no record of the promotion.
	unrecorded error
}

// notStarted is a remembered workload that does not serve, and the cause.
type notStarted struct {
	v1.WorkloadRef `json:",inline"`

	Cause string `json:"cause"`
}

func (n notStarted) String() string { return n.WorkloadRef.String() + ": " + n.Cause }

// planPromotion reads what to raise from the member's own copy of the remembered replicas.
func (s *session) planPromotion(ctx context.Context, c *cluster, name string) (*promotion, error) {
	stored, err := remember.Read(ctx, c.clientset, s.key(name))
	if err = errors.Join(err, stored.Damage); err != nil {
		return nil, err
	}
	counts := stored.Counts.Replicas()
	if len(counts) == 0 {
		return nil, fmt.Errorf("this member remembers no replicas of %s. See which it has with: kubectl --context %s get configmaps -n %s -L %s",
			name, workload.ShellWord(*s.flags.Context), s.namespace(), v1.LabelInstance)
	}
	p := &promotion{key: s.key(name), supersedes: stored.Record().Generation, primary: stored.Record().Primary}
	if p.scope, err = stored.Counts.Scope(); err != nil {
		return nil, fmt.Errorf("the remembered scope of %s is damaged: %w", name, err)
	}
	sample := member.Read(ctx, c.clientset, p.scope)
	all := member.Read(ctx, c.clientset, drift.Scope{Namespaces: p.scope.Namespaces, Selector: labels.Everything(), Kinds: p.scope.Kinds})
	if err := errors.Join(sample.Err, all.Err); err != nil {
		return nil, fmt.Errorf("reading the workloads of %s: %w", name, err)
	}
	// What has left the scope is left alone, since no fence would stop it on the other side.
	covered, present := drift.Counts(sample.Workloads), drift.Counts(all.Workloads)
	for _, w := range stored.Counts.Workloads {
		_, inScope := covered[w.WorkloadRef]
		_, exists := present[w.WorkloadRef]
		_, owned := all.Owners[w.WorkloadRef]
		if inScope {
			p.runs = append(p.runs, w.WorkloadRef)
		} else if !exists && !owned && !w.Removed && slices.Contains(p.scope.Namespaces, w.Namespace) {
			p.fail(w.WorkloadRef, "it does not exist here")
		}
	}
	if len(p.runs) == 0 {
		return nil, fmt.Errorf("none of the %d remembered workloads of %s exists in this member", len(counts), name)
	}
	p.raises, p.inService = sample.Starts(counts), sample.InService()
	p.raises = slices.Concat(drift.Proper(p.raises), drift.Triggers(p.raises))
	p.resting = sample.After(p.raises).Resting()
	return p, nil
}

func (p *promotion) fail(ref v1.WorkloadRef, cause string) {
	p.notStarted = append(p.notStarted, notStarted{ref, cause})
}

func (p *promotion) failed(ref v1.WorkloadRef) bool {
	return slices.ContainsFunc(p.notStarted, func(n notStarted) bool { return n.WorkloadRef == ref })
}

// start goes on past every failure, since some of the application is better than none.
func (p *promotion) start(ctx context.Context, c *cluster) {
	p.unrecorded = remember.Promote(ctx, c.clientset, p.key, p.supersedes, p.runs)
	var unlabelled error
	for _, namespace := range p.scope.Namespaces {
		unlabelled = errors.Join(unlabelled, c.labelOverride(ctx, namespace, new("true")))
	}
	p.raise(ctx, c, drift.Proper(p.raises), unlabelled)
	// A hub that is alive after all may have found this side still stopped, and spent the first record.
	if err := remember.Promote(ctx, c.clientset, p.key, p.supersedes, p.runs); err == nil {
		p.unrecorded = nil
	}
}

// raise leaves out the runs that triggers have missed, as the other side may have made them.
func (p *promotion) raise(ctx context.Context, c *cluster, workloads []v1.Workload, unlabelled error) {
	scaler, settled := member.Scaler{Kinds: p.scope.Kinds, MadeUntil: time.Now()}, time.Now().Add(overrideLag)
	for _, w := range workloads {
		err := scaler.Scale(ctx, c.clientset, w)
		if err != nil && time.Now().Before(settled) {
			err = await(ctx, time.Until(settled), func(ctx context.Context) (bool, error) { return true, scaler.Scale(ctx, c.clientset, w) })
		}
		if err != nil {
			p.fail(w.WorkloadRef, plainly(errors.Join(err, unlabelled)))
		}
	}
}

// handOver does the same for the triggers that stay stopped, for when the user resumes them.
func (p *promotion) handOver(ctx context.Context, c *cluster) {
	scaler := member.Scaler{Kinds: p.scope.Kinds, MadeUntil: time.Now()}
	for _, w := range p.resting {
		if err := scaler.HandOver(ctx, c.clientset, w); err != nil {
			p.fail(w.WorkloadRef, "it stays stopped, and may repeat the other side's last run when it is resumed: "+plainly(err))
		}
	}
}

func (p *promotion) awaitReady(ctx context.Context, c *cluster, deadline time.Time) {
	waiting := slices.DeleteFunc(slices.Clone(p.runs), p.failed)
	started := slices.Clone(waiting)
	var sample drift.Sample
	_ = await(ctx, max(time.Until(deadline), lastLook), func(ctx context.Context) (bool, error) {
		now := member.Inspection{Scope: p.scope}.Read(ctx, c.clientset)
		if now.Err != nil {
			return false, now.Err
		}
		// The triggers are still to come.
		up := now.After(drift.Triggers(p.raises)).Started()
		sample, waiting = now, slices.DeleteFunc(slices.Clone(started), func(ref v1.WorkloadRef) bool {
			return up.Has(ref) && !slices.Contains(now.Unready, ref)
		})
		return len(waiting) == 0, nil
	})
	for _, ref := range waiting {
		if slices.Contains(sample.Paused, ref) {
			p.fail(ref, "it is raised, but its rollout is paused")
		} else {
			p.fail(ref, "it is raised, but was not seen ready in time")
		}
	}
}

// adoptable reports whether a returning hub would find the record, and all its workloads ready.
func (p *promotion) adoptable() bool {
	return p.unrecorded == nil && !slices.ContainsFunc(p.runs, p.failed)
}

func (p *promotion) failure() (err error) {
	if p.unrecorded != nil {
		err = fmt.Errorf("the promotion of %s could not be recorded: %w", p.key.Name, p.unrecorded)
	}
	for _, n := range p.notStarted {
		err = errors.Join(err, fmt.Errorf("%s could not start %s", p.key.Name, n))
	}
	return err
}

// labelOverride sets the local override on a namespace, or with nil removes it.
func (c *cluster) labelOverride(ctx context.Context, namespace string, value *string) error {
	body, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": {v1.LabelOverride: value}}})
	return client.IgnoreNotFound(c.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, client.RawPatch(types.MergePatchType, body)))
}
