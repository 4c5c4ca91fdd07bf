package webhook

import (
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	v1 "driftguard.io/driftguard/api/v1"
)

// object is as much of any kind as the oracle reads.
type object struct {
	Metadata struct {
		Labels          map[string]string       `json:"labels"`
		Annotations     map[string]string       `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		Replicas *int32 `json:"replicas"`
	} `json:"spec"`
}

func objectOf(raw runtime.RawExtension) (o object) {
	_ = json.Unmarshal(raw.Raw, &o)
	return o
}

// mustRefuse restates, apart from the code under test, what the fuzzer's locked instance may never let through.
// It returns what the request is, or nothing if it may be admitted.
func mustRefuse(route int, body []byte) string {
	var review admissionv1.AdmissionReview
	if json.Unmarshal(body, &review) != nil || review.Request == nil {
		return ""
	}
	req := review.Request
	after := objectOf(req.Object)
	_, restored := after.Metadata.Annotations[v1.AnnotationAcceptedUID]
	ofSync := func(owner metav1.OwnerReference) bool { return owner.Kind == "CronJob" && owner.Name == "copy" }
	covered := req.Resource.Group == "apps" && (req.Resource.Resource == "deployments" || req.Resource.Resource == "statefulsets")
	switch {
	case route == 0 && req.Namespace == "shop" && covered && changesCount(req):
		return "a change of count under a lock"
	case route == 1 && req.Operation != admissionv1.Delete && !restored:
		return "an operation, with no hub to ask"
	case route == 3 && req.UserInfo.Username != "manager":
		return "a stranger's status"
	case route == 5 && req.Namespace == v1.DefaultNamespace && slices.ContainsFunc(after.Metadata.OwnerReferences, ofSync):
		return "a sync under a lock"
	}
	return ""
}

func changesCount(req *admissionv1.AdmissionRequest) bool {
	scale := req.SubResource == "scale"
	side := func(raw runtime.RawExtension, exists bool) (replicas int32, inScope bool) {
		o := objectOf(raw)
		if labels := o.Metadata.Labels; !exists || !scale && (labels["a"] == "b" || labels[v1.LabelIgnore] == "true") {
			return 0, false
		}
		if o.Spec.Replicas != nil {
			return *o.Spec.Replicas, true
		}
		if scale {
			return 0, true
		}
		return 1, true
	}
	before, wasIn := side(req.OldObject, req.Operation != admissionv1.Create)
	after, _ := side(req.Object, req.Operation != admissionv1.Delete)
	return before != after || wasIn && req.Operation == admissionv1.Delete
}
