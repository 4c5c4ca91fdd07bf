package member

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

var errClusterScoped = Faultf(v1.ReasonInvalidSpec, "it is cluster-scoped, so no namespace holds it")

// Location is where a member serves a kind. Its Resource is empty if it does not.
type Location struct {
	schema.GroupVersionResource

	// Scale is set if it has the subresource.
	Scale bool
}

// KindError says why one kind cannot be read in a member that may otherwise be well.
type KindError struct {
	Kind *workload.Kind
	Err  error
}

func (e *KindError) Error() string { return fmt.Sprintf("the kind %s: %v", e.Kind.Alias, e.Err) }
func (e *KindError) Unwrap() error { return e.Err }

// known returns a built-in kind's location without a call, and asks about any other.
func known(ctx context.Context, c kubernetes.Interface, kind *workload.Kind) (Location, error) {
	if kind.Resource.Resource != "" {
		return Location{kind.Resource, kind.Scale}, nil
	}
	return Locate(ctx, c, kind)
}

// Locate asks a member's discovery about a kind. One that it serves only in
// another version is an error, since its objects are there and may be running.
func Locate(ctx context.Context, c kubernetes.Interface, kind *workload.Kind) (Location, error) {
	if kind.Err != nil {
		return Location{}, Faultf(v1.ReasonInvalidSpec, "%v", kind.Err)
	}
	wanted := kind.Resource.GroupVersion()
	at, err := locateIn(ctx, c, wanted, kind.Name)
	if err != nil || at.Resource != "" || wanted.Group == "" {
		return at, err
	}
	var group metav1.APIGroup
	if err := c.Discovery().RESTClient().Get().AbsPath("/apis", wanted.Group).Do(ctx).Into(&group); err != nil {
		return Location{}, client.IgnoreNotFound(err)
	}
	for _, version := range group.Versions {
		other, err := locateIn(ctx, c, schema.GroupVersion{Group: wanted.Group, Version: version.Version}, kind.Name)
		if err != nil || other.Version == wanted.Version {
			return other, err
		}
		if other.Resource != "" {
			return Location{}, Faultf(v1.ReasonInvalidSpec, "%s is served as %s, and not as %s", kind.Name, other.Version, wanted.Version)
		}
	}
	return Location{}, nil
}

func locateIn(ctx context.Context, c kubernetes.Interface, version schema.GroupVersion, kind v1.Kind) (Location, error) {
	served, err := c.Discovery().ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if err != nil {
		return Location{}, client.IgnoreNotFound(err)
	}
	for _, r := range served.APIResources {
		switch {
		case strings.Contains(r.Name, "/") || !strings.EqualFold(r.Kind, string(kind)):
		case r.Kind != string(kind):
			return Location{}, Faultf(v1.ReasonInvalidSpec, "the member spells it %s, and not %s", r.Kind, kind)
		case !r.Namespaced:
			return Location{}, errClusterScoped
		default:
			scale := slices.ContainsFunc(served.APIResources, func(sub metav1.APIResource) bool { return sub.Name == path.Join(r.Name, "scale") })
			return Location{version.WithResource(r.Name), scale}, nil
		}
	}
	return Location{}, nil
}

// forWriting is known, with Scale set only if the subresource sets the kind's own field.
// Prometheus' sets its shards, for one. A CRD that cannot be read is taken to agree with the WorkloadKind.
func forWriting(ctx context.Context, c kubernetes.Interface, kind *workload.Kind) (Location, error) {
	at, err := known(ctx, c, kind)
	at.Scale = at.Scale && kind.Stop.Counts()
	if err != nil || !at.Scale || kind.Spec == nil {
		return at, err
	}
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	crd, err := untyped(c).Resource(definitions).Get(ctx, at.GroupResource().String(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return at, nil
	} else if err != nil {
		return Location{}, err
	}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range versions {
		if fields, ok := version.(map[string]any); ok && fields["name"] == at.Version {
			scaled, _, _ := unstructured.NestedString(fields, "subresources", "scale", "specReplicasPath")
			at.Scale = scaled == "."+strings.Join(kind.Stop.Field, ".")
		}
	}
	return at, nil
}
