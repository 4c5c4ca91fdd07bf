package hub

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=workloadkinds,verbs=get;list;watch

// Kinds turns the hub's WorkloadKinds into kinds, and compiles each only when it has changed. The zero value is ready.
type Kinds struct {
	mu       sync.Mutex
	compiled map[string]compiledKind
}

type compiledKind struct {
	spec v1.WorkloadKindSpec
	kind *workload.Kind
}

// Choose returns the kinds with some names. One that does not exist is there too, with its Err set.
func (k *Kinds) Choose(ctx context.Context, hub client.Reader, names []v1.KindName) (set workload.Set, failure error) {
	set = workload.Choose(names, func(name v1.KindName) *workload.Kind {
		// The client would turn down such a name, with an error that says nothing of kinds.
		if len(validation.IsDNS1123Label(string(name))) > 0 {
			return workload.Unknown(name)
		}
		var described v1.WorkloadKind
		err := hub.Get(ctx, client.ObjectKey{Name: string(name)}, &described)
		if err == nil {
			return k.compile(&described)
		}
		if !apierrors.IsNotFound(err) {
			failure = errors.Join(failure, err)
		}
		return workload.Unknown(name)
	})
	return set, failure
}

// All returns the built-in kinds and every WorkloadKind that can be used. After an error it has only the former.
func (k *Kinds) All(ctx context.Context, hub client.Reader) (workload.Set, error) {
	var described v1.WorkloadKindList
	err := hub.List(ctx, &described)
	slices.SortFunc(described.Items, func(a, b v1.WorkloadKind) int { return strings.Compare(a.Name, b.Name) })
	all := slices.Clone(workload.BuiltIn)
	for n := range described.Items {
		if kind := k.compile(&described.Items[n]); kind.Err == nil {
			all = append(all, kind)
		}
	}
	return all, err
}

func (k *Kinds) compile(described *v1.WorkloadKind) *workload.Kind {
	k.mu.Lock()
	defer k.mu.Unlock()
	if last, has := k.compiled[described.Name]; has && equality.Semantic.DeepEqual(last.spec, described.Spec) {
		return last.kind
	}
	if k.compiled == nil {
		k.compiled = map[string]compiledKind{}
	}
	kind := workload.Compile(v1.KindName(described.Name), described.Spec)
	k.compiled[described.Name] = compiledKind{described.Spec, kind}
	return kind
}

// KnownKinds implements fleet.Source.
func (s *Source) KnownKinds(ctx context.Context) (workload.Set, error) {
	return s.kinds.All(ctx, s.Client)
}

// Lists reports whether an instance lists a kind.
func Lists(di *v1.DisasterInstance, name string) bool {
	return slices.Contains(workload.Aliases(di.Spec.Kinds), v1.KindName(name))
}
