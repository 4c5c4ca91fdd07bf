package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
)

// labelKind marks the role and the binding that join made for one kind.
const labelKind = "driftguard.io/kind"

func kindNames(words []string) (names []v1.KindName) {
	for _, word := range words {
		names = append(names, v1.KindName(word))
	}
	return names
}

// chooseKinds asks the hub only about the names that are not built in.
func (s *session) chooseKinds(ctx context.Context, names []v1.KindName) (workload.Set, error) {
	kinds := workload.Choose(names, workload.Unknown)
	if kinds.Find(func(k *workload.Kind) bool { return k.Err != nil }) == nil {
		return kinds, nil
	}
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	known, err := from.KnownKinds(ctx)
	if err != nil {
		return nil, err
	}
	kinds = workload.Choose(names, func(name v1.KindName) *workload.Kind { return cmp.Or(known.Aliased(name), workload.Unknown(name)) })
	if unknown := kinds.Find(func(k *workload.Kind) bool { return k.Err != nil }); unknown != nil {
		return nil, unknown.Err
	}
	return kinds, nil
}

// kindRoles returns a role and a binding for each kind, so that a later join adds to them and takes none away.
// c is nil if the member is not to be asked what it calls a WorkloadKind's objects.
func (s *session) kindRoles(ctx context.Context, c kubernetes.Interface, kinds workload.Set, account string) (objects []*unstructured.Unstructured, _ error) {
	for _, kind := range kinds.Extra() {
		resource, err := s.resourceOf(ctx, c, kind)
		if err != nil {
			return nil, fmt.Errorf("the kind %s: %w", kind.Alias, err)
		}
		name := metav1.ObjectMeta{Name: "driftguard-kind-" + string(kind.Alias), Labels: map[string]string{labelJoined: "true", labelKind: string(kind.Alias)}}
		typeOf := func(kind string) metav1.TypeMeta {
			return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
		}
		for _, object := range []runtime.Object{
			&rbacv1.ClusterRole{TypeMeta: typeOf("ClusterRole"), ObjectMeta: name, Rules: kind.Rights(resource)},
			&rbacv1.ClusterRoleBinding{
				TypeMeta: typeOf("ClusterRoleBinding"), ObjectMeta: name,
				RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name.Name},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.namespace(), Name: account}},
			},
		} {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
			if err != nil {
				return nil, err
			}
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
	return objects, nil
}

func (s *session) resourceOf(ctx context.Context, c kubernetes.Interface, kind *workload.Kind) (string, error) {
	if kind.Spec == nil {
		return kind.Resource.Resource, nil
	}
	if c != nil {
		if at, err := member.Locate(ctx, c, kind); err != nil || at.Resource != "" {
			return at.Resource, err
		}
	}
	guess, _ := meta.UnsafeGuessKindToResource(kind.GroupKind().WithVersion(kind.Resource.Version))
	s.write(s.ErrOut, fmt.Sprintf("Warning: the member was not seen to serve %s, so its rights are for the guess %s.", kind.Name, guess.GroupResource()))
	return guess.Resource, nil
}

// kindsInUse returns the default kinds, and the others that have objects in the scope on either side.
func (s *session) kindsInUse(ctx context.Context, scope drift.Scope, contexts memberContexts, clusters ...v1.ClusterName) (workload.Set, error) {
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	known, err := from.KnownKinds(ctx)
	if err != nil {
		s.complain(fmt.Errorf("only the built-in kinds are looked for: %w", err))
	}
	known = workload.Defaults.Among(known)
	var kinds workload.Set
	for _, name := range clusters {
		// The preview goes on to say why a member cannot be read.
		c, err := s.reach(ctx, name, contexts)
		if err != nil {
			continue
		}
		survey, err := member.Survey(ctx, c, known, scope.Namespaces)
		if err != nil {
			continue
		}
		if len(survey.Unseen) > 0 {
			s.say("These kinds cannot be listed on %s, so they are found only by their pods: %s.", name, rules.List(survey.Unseen))
		}
		for _, t := range survey.In(scope) {
			for _, id := range []workload.ID{t.ID, t.Owner} {
				if kind := known.Of(id); kind != nil && kinds.Named(kind.Name) == nil && scope.Contains(t.Namespace, t.Labels) {
					kinds = kinds.With(kind)
				}
			}
		}
	}
	return kinds, nil
}

// uncovered returns the findings of the last readiness checks that name something which no move would stop.
func uncovered(findings []v1.Finding) []v1.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f v1.Finding) bool { return f.Check != v1.CheckCoverage || f.Result != v1.ResultWarn })
}
