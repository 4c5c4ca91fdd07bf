package webhook

import (
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/intercept"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "150")
	os.Exit(m.Run())
}

var (
	queue        = workload.Compile("queue", v1.WorkloadKindSpec{Group: "example.com", Version: "v1", Kind: "Queue", Field: []string{"spec", `si"ze <instance>`}})
	scaledObject = workload.BuiltIn.Aliased("scaledobject")
	kindSets     = []workload.Set{nil, nil, {workload.BuiltIn.Aliased("cronjob"), workload.Deployment}, {workload.Deployment, queue, scaledObject, workload.StatefulSet}}
	someKinds    = []*workload.Kind{workload.Deployment, workload.Deployment, workload.StatefulSet, kindSets[2][0], queue, scaledObject}
)

// thing is a workload in the namespace shop. A ScaledObject wakes the Deployment of its name, and a Queue may own what has its name.
type thing struct {
	kind          *workload.Kind
	name          string
	replicas      int32
	labels        labels.Set
	owned, claims bool
}

func (o thing) ref() v1.WorkloadRef { return o.kind.ID("shop", o.name).WorkloadRef }

func (o thing) raw(scale bool) []byte {
	u := &unstructured.Unstructured{}
	if scale {
		// A Scale leaves a zero out.
		u.Object = map[string]any{"spec": map[string]any{}}
		if o.replicas > 0 {
			u.Object["spec"] = map[string]any{"replicas": o.replicas}
		}
	} else {
		_ = json.Unmarshal(o.kind.Stop.Patch(v1.Workload{Replicas: o.replicas}), &u.Object)
		dropNulls(u.Object)
		if len(o.labels) > 0 {
			u.SetLabels(o.labels)
		}
	}
	if o.claims && !scale {
		_ = unstructured.SetNestedField(u.Object, "Delete", "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	}
	if o.owned && !scale {
		u.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "other"}, {APIVersion: "example.com/v1", Kind: "Queue", Name: o.name, Controller: new(true)}})
	}
	u.SetGroupVersionKind(o.kind.GroupKind().WithVersion(o.kind.Resource.Version))
	u.SetNamespace("shop")
	u.SetName(o.name)
	raw, _ := json.Marshal(u.Object)
	return raw
}

func dropNulls(fields map[string]any) {
	for key, value := range fields {
		if inner, ok := value.(map[string]any); ok {
			dropNulls(inner)
		} else if value == nil {
			delete(fields, key)
		}
	}
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func anyLabels(t *rapid.T) labels.Set {
	return oneOf(t, "labels", labels.Set{"tier": "front"}, labels.Set{"tier": "front"}, labels.Set{"tier": "back", "x": "y"}, nil, labels.Set{"tier": "front", v1.LabelIgnore: "true"})
}

func anyCount(t *rapid.T, kind *workload.Kind) int32 {
	if kind.Stop.Counts() {
		return oneOf[int32](t, "count", 0, 0, 1, 3)
	}
	return oneOf[int32](t, "runs", 0, 1)
}

func anyThing(t *rapid.T) thing {
	o := thing{kind: oneOf(t, "kind", someKinds...), name: oneOf(t, "name", "web", "db"), labels: anyLabels(t)}
	o.replicas, o.claims = anyCount(t, o.kind), o.kind == workload.StatefulSet && rapid.Bool().Draw(t, "claims")
	o.owned = workload.Defaults.Has(o.kind) && rapid.Bool().Draw(t, "owned")
	return o
}

type cluster []thing

func (c cluster) find(ref v1.WorkloadRef) int {
	return slices.IndexFunc(c, func(o thing) bool { return o.ref() == ref })
}

func (c cluster) sample(scope drift.Scope) drift.Sample {
	sample := drift.Sample{Owners: map[v1.WorkloadRef]v1.WorkloadRef{}, Wakers: map[v1.WorkloadRef]v1.WorkloadRef{}}
	covered := func(o thing) bool { return scope.Kinds.Has(o.kind) && scope.Selector.Matches(o.labels) }
	for _, o := range c {
		switch at := c.find(queue.ID("shop", o.name).WorkloadRef); {
		case o.owned && at >= 0 && covered(c[at]):
			sample.Owners[o.ref()] = c[at].ref()
		case covered(o):
			sample.Workloads = append(sample.Workloads, v1.Workload{WorkloadRef: o.ref(), Replicas: o.replicas, Trigger: o.kind.Trigger})
		default:
			continue
		}
		if o.claims {
			sample.DeletesClaims = append(sample.DeletesClaims, o.ref())
		}
		if o.kind == scaledObject {
			sample.Wakers[workload.Deployment.ID("shop", o.name).WorkloadRef] = o.ref()
		}
	}
	return sample
}

func (c cluster) labelled(kind *workload.Kind, _ string) iter.Seq2[v1.WorkloadRef, labels.Labels] {
	all := map[v1.WorkloadRef]labels.Labels{}
	for _, o := range c {
		if o.kind == kind {
			all[o.ref()] = o.labels
		}
	}
	return maps.All(all)
}

func anyCluster(t *rapid.T) cluster {
	return rapid.SliceOfNDistinct(rapid.Custom(anyThing), 1, 5, thing.ref).Draw(t, "workloads")
}

// anyInstance is in a state that the hub could have recorded for these clusters.
func anyInstance(t *rapid.T, name string, here, there cluster) intercept.Instance {
	scope, _ := drift.NewScope(oneOf(t, "namespaces", []string{"shop"}, []string{"blog", "shop"}, nil), oneOf(t, "selector", nil, nil,
		&metav1.LabelSelector{MatchLabels: map[string]string{"tier": "front"}},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}, {Key: "tier", Operator: "NotIn", Values: []string{"front", "side"}}}},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "x", Operator: "DoesNotExist"}}},
	))
	scope.Kinds = oneOf(t, "kinds", kindSets...)
	i := rules.Instance{Namespace: v1.DefaultNamespace, Name: name, Kinds: scope.Kinds, Mode: oneOf(t, "mode", v1.ModeEnforce, v1.ModeEnforce, v1.ModeStrict, v1.ModeWarn)}
	i = i.Seed(oneOf(t, "pair", v1.DisasterConfigSpec{SourceCluster: "east", TargetCluster: "west"}, v1.DisasterConfigSpec{SourceCluster: "west", TargetCluster: "east"}))
	i.FSMState, i.BaseCluster = v1.StateProtected, oneOf(t, "base", i.Clusters()...)
	i.LockedBy = oneOf(t, "lock", "", "", v1.ReasonBothStandby, v1.ReasonRoleReversed)
	switch oneOf(t, "state", "rest", "rest", "rest", "rest", "moving", "broken", "invalid") {
	case "moving":
		i.FSMState, i.ActiveOperation = v1.StateFailingOver, &v1.ActiveOperation{Name: name + "-failover-1", Type: v1.OperationFailover, ToCluster: oneOf(t, "to", i.Clusters()...)}
	case "broken":
		i.FSMState, i.Reason = v1.StateFailed, v1.ReasonOperationFailed
	case "invalid":
		i = i.Flag(v1.ReasonScopeConflict, "overlaps")
	}
	samples := drift.Samples{"east": here.sample(scope), "west": there.sample(scope)}
	if oneOf(t, "west lost", false, false, true) {
		samples["west"] = drift.Sample{Err: fmt.Errorf("no \"answer\" from <instance> or <less>\tfor %s", name)}
	}
	i = i.Observe(samples)
	return intercept.Instance{
		Rules: i, Scope: scope, Sample: func() drift.Samples { return samples },
		Advise: func(_ drift.Samples, d rules.Decision) string { return rules.Advise(i, d.Remedies) },
	}
}

// request is a write to a workload. before or after is nil as in a write.
type request struct {
	before, after *thing
	scale         bool
}

func anyRequest(t *rapid.T, here cluster) request {
	o := anyThing(t)
	if here.find(o.ref()) < 0 && rapid.Bool().Draw(t, "create") {
		return request{after: &o}
	}
	before := oneOf(t, "workload", here...)
	after := before
	after.replicas = anyCount(t, before.kind)
	switch how := oneOf(t, "how", "scale", "scale", "update", "relabel", "delete"); {
	case how == "delete":
		return request{before: &before}
	case how == "relabel":
		after.labels = anyLabels(t)
	case how == "scale" && before.kind.Stop.Counts():
		return request{&before, &after, true}
	}
	return request{before: &before, after: &after}
}

func (r request) subject() *thing {
	if r.before == nil {
		return r.after
	}
	return r.before
}

func resourceOf(kind *workload.Kind) string { return strings.ToLower(string(kind.Name)) + "s" }

func (r request) admission() admission.Request {
	kind := r.subject().kind
	req := admissionv1.AdmissionRequest{
		Operation: admissionv1.Update, Namespace: "shop", Name: r.subject().name, Kind: metav1.GroupVersionKind{Version: kind.Resource.Version, Kind: string(kind.Name)},
		Resource: metav1.GroupVersionResource{Group: kind.Resource.Group, Version: kind.Resource.Version, Resource: resourceOf(kind)},
	}
	req.UserInfo.Username = "somebody"
	if r.scale {
		req.SubResource, req.Kind.Kind = "scale", "Scale"
	}
	if r.before == nil {
		req.Operation = admissionv1.Create
	} else {
		req.OldObject = runtime.RawExtension{Raw: r.before.raw(r.scale)}
	}
	if r.after == nil {
		req.Operation = admissionv1.Delete
	} else {
		req.Object = runtime.RawExtension{Raw: r.after.raw(r.scale)}
	}
	return admission.Request{AdmissionRequest: req}
}

func (r request) input() map[string]any {
	var fields map[string]any
	raw, _ := json.Marshal(r.admission().AdmissionRequest)
	_ = utiljson.Unmarshal(raw, &fields)
	return map[string]any{"request": fields, "object": fields["object"], "oldObject": fields["oldObject"]}
}

// byWebhook is what the webhook's own code answers for the first of the firmest instances.
func byWebhook(t *rapid.T, m intercept.Member, r request) (answer rules.Answer, text string) {
	o := r.subject()
	w, err := decodeWrite(m.Name, o.kind, r.admission())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if r.scale {
		w = w.withParent(&member.Parent{Labels: o.labels, DeletesClaims: o.claims})
	}
	for _, i := range m.Instances {
		if d := w.decide(i.Rules, i.Scope, i.Sample(), nil); i.Scope.Kinds.Has(o.kind) && d.Answer > answer {
			answer, text = d.Answer, d.Warning(w.describe(i.Scope))
			if answer == rules.Reject {
				text = d.Refusal(w.describe(i.Scope), i.Advise(nil, d)) + "  # if the hub is down: kubectl --context east label namespace shop driftguard.io/override=true"
			}
		}
	}
	return answer, text
}

// byPolicy returns a function that answers as the member's two policies do.
func byPolicy(g *WithT, m intercept.Member) func(request) (rules.Answer, string) {
	policies, rulings := enforce.Policies{Member: m, Exempt: enforce.Exempt{Identity: "manager"}, Scalable: resourceOf}, intercept.Rule(m)
	refusing, _, refusingErr := policies.Spec(rulings, rules.Reject)
	warning, _, warningErr := policies.Spec(rulings, rules.Warn)
	g.Expect([]error{refusingErr, warningErr}).To(HaveEach(Succeed()))
	return func(r request) (rules.Answer, string) {
		refusal, refusalErr := failure(refusing, r.input())
		warned, warnedErr := failure(warning, r.input())
		g.Expect([]error{refusalErr, warnedErr}).To(HaveEach(Succeed()))
		g.Expect(refusal + warned).NotTo(ContainSubstring("\n"))
		switch {
		case refusal != "":
			return rules.Reject, refusal
		case warned != "":
			return rules.Warn, warned
		}
		return rules.Admit, ""
	}
}

func TestThePoliciesAnswerAsTheWebhookDoes(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		g, here, there := NewWithT(t), anyCluster(t), anyCluster(t)
		m := intercept.Member{Name: "east", Labelled: here.labelled}
		// The names stand in the order in which a policy asks them, and are parts of the messages' own words.
		for _, name := range []string{"a", "instance", "shop"}[:oneOf(t, "instances", 1, 1, 2, 3)] {
			m.Instances = append(m.Instances, anyInstance(t, name, here, there))
		}
		// An instance of every namespace is asked after those of this one.
		slices.SortStableFunc(m.Instances, func(a, b intercept.Instance) int {
			return min(len(b.Scope.Namespaces), 1) - min(len(a.Scope.Namespaces), 1)
		})
		ask := byPolicy(g, m)
		for range 60 {
			r := anyRequest(t, here)
			wantAnswer, wantText := byWebhook(t, m, r)
			answer, text := ask(r)
			g.Expect(fmt.Sprint(answer, strings.Fields(text))).To(Equal(fmt.Sprint(wantAnswer, strings.Fields(wantText))), "%s to %s", r.admission().OldObject.Raw, r.admission().Object.Raw)
			for _, part := range []string{"creating", "deleting", "into scope", "out of scope", "starting", "stopping", "scaling", "last running", "its claims", "is running the", "stays locked"} {
				if strings.Contains(text, part) {
					seen[fmt.Sprint(answer, " ", part)]++
				}
			}
		}
	})
	// Only a warning speaks of claims.
	NewWithT(t).Expect(seen).To(HaveLen(21), "some rulings never came up")
}

func crowd(instances int, namespace func(int) string) intercept.Member {
	m := intercept.Member{Name: "east", Labelled: cluster{}.labelled}
	for n := range instances {
		name := fmt.Sprintf("%s-%04d", strings.Repeat("n", 58), n)
		scope, _ := drift.NewScope([]string{namespace(n)}, &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}})
		i := rules.Instance{Namespace: v1.DefaultNamespace, Name: name, Mode: v1.ModeStrict}.Seed(v1.DisasterConfigSpec{SourceCluster: "west", TargetCluster: "east"})
		m.Instances = append(m.Instances, intercept.Instance{
			Rules: i, Scope: scope, Sample: func() drift.Samples { return nil },
			Advise: func(drift.Samples, rules.Decision) string { return strings.Repeat("A long way out. ", n%2*1000) },
		})
	}
	return m
}

func TestAPolicyStillRefusesAtItsLimits(t *testing.T) {
	g := NewWithT(t)
	for name, m := range map[string]intercept.Member{
		"in one namespace": crowd(enforce.MaxPolicyTerms/2, func(int) string { return "shop" }),
		"over many expressions": crowd(1000, func(n int) string {
			return map[bool]string{true: "shop", false: fmt.Sprintf("%s-%d", strings.Repeat("n", 58), n)}[n == 999]
		}),
	} {
		last := m.Instances[len(m.Instances)-1].Rules.Name
		stopped := thing{kind: workload.Deployment, name: "web", labels: labels.Set{"app": last}}
		woken, ask := stopped, byPolicy(g, m)
		woken.replicas = 1
		_, text := ask(request{before: &stopped, after: &woken})
		g.Expect(text).To(And(ContainSubstring("is in Strict mode. See where it stands with: kubectl driftguard explain "+last), Not(ContainSubstring("way out"))), name)
		answer, _ := ask(request{&stopped, &woken, true})
		g.Expect(answer).To(Equal(rules.Reject), name)
	}
}

func TestAMemberPastThoseLimitsIsRefusedByName(t *testing.T) {
	for want, m := range map[string]intercept.Member{
		`the namespace "shop" has 402 instances and selector keys in all, and the limit is 400`: crowd(enforce.MaxPolicyTerms/2+1, func(int) string { return "shop" }),
		"and the limit is 1048576": crowd(3000, func(n int) string { return fmt.Sprint("shop-", n) }),
	} {
		_, _, err := enforce.Policies{Member: m, Scalable: resourceOf}.Spec(intercept.Rule(m), rules.Reject)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
