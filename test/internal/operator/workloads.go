package operator

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/testudo"
)

const annotationReplicas = "testudo.softcdata.com/original-replicas"

type registration struct {
	Spec struct {
		KubeConfig string `json:"kubeConfig"`
	} `json:"spec"`
}

func (o *Operator) workloads(ctx context.Context, cluster v1.ClusterName, namespaces []string, selector *metav1.LabelSelector) (all []unstructured.Unstructured, _ error) {
	// A Cluster whose credentials are gone stands for one that is lost.
	registered, err := get[registration](ctx, o, testudo.KindCluster, string(cluster))
	if err != nil || registered.Spec.KubeConfig == "" {
		return nil, fmt.Errorf("cannot reach %s", cluster)
	}
	compiled, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		for _, kind := range []string{"DeploymentList", "StatefulSetList"} {
			list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "apps/v1", "kind": kind}}
			if err := o.members[cluster].List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: compiled}); err != nil {
				return nil, err
			}
			all = append(all, list.Items...)
		}
	}
	return all, nil
}

func counts(objects []unstructured.Unstructured) (workloads []v1.Workload) {
	for _, object := range objects {
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		ref := v1.WorkloadRef{Kind: v1.Kind(object.GetKind()), Namespace: object.GetNamespace(), Name: object.GetName()}
		workloads = append(workloads, v1.Workload{WorkloadRef: ref, Replicas: int32(replicas)})
	}
	return workloads
}

// stop zeroes every workload in the instance's namespaces, whatever its selector. With record it first keeps their counts.
func (o *Operator) stop(ctx context.Context, i *instance, cluster v1.ClusterName, record bool) error {
	objects, err := o.workloads(ctx, cluster, i.Spec.Namespaces, nil)
	if running := (drift.Sample{Workloads: counts(objects)}).Running(); record && len(running) > 0 {
		o.recorded[i.Name] = drift.Counts(running)
	}
	for n, w := range counts(objects) {
		if err == nil && w.Replicas > 0 {
			if record {
				_ = unstructured.SetNestedField(objects[n].Object, fmt.Sprint(w.Replicas), "metadata", "annotations", annotationReplicas)
			}
			err = o.update(ctx, cluster, &objects[n], 0)
		}
	}
	return err
}

// start raises those that are at zero, and have a count on record or in their annotation.
func (o *Operator) start(ctx context.Context, i *instance, cluster v1.ClusterName) error {
	objects, err := o.workloads(ctx, cluster, i.Spec.Namespaces, nil)
	for n, w := range counts(objects) {
		annotated, _ := strconv.Atoi(objects[n].GetAnnotations()[annotationReplicas])
		if want := cmp.Or(o.recorded[i.Name][w.WorkloadRef], int32(annotated)); err == nil && w.Replicas == 0 && want > 0 {
			err = o.update(ctx, cluster, &objects[n], want)
		}
	}
	return err
}

// update writes the whole workload. It names no version, so that it cannot lose a race with the status.
func (o *Operator) update(ctx context.Context, cluster v1.ClusterName, object *unstructured.Unstructured, replicas int32) error {
	_ = unstructured.SetNestedField(object.Object, int64(replicas), "spec", "replicas")
	object.SetResourceVersion("")
	return o.members[cluster].Update(ctx, object)
}
