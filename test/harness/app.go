package harness

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/workload"
	"driftguard.io/driftguard/test/sandbox"
)

// App is an application whose namespace and instance share its name.
type App struct {
	Env

	Name string
	// Kind is the kind of the workloads that its methods make and scale.
	Kind v1.Kind
}

var apps atomic.Int32

// NewApp makes the workload web, with 3 replicas on east and 0 on west. It has no instance yet.
func (e Env) NewApp(kind v1.Kind) *App {
	GinkgoHelper()
	a := &App{Env: e, Name: fmt.Sprint("shop-", apps.Add(1)), Kind: kind}
	for _, c := range []*sandbox.Cluster{e.East, e.West} {
		Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Name}})).To(Succeed())
		// Workloads that stayed would all get pods in a later spec with real controllers.
		DeferCleanup(func() {
			controller := Must(c.As("system:kube-controller-manager"))
			for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}} {
				Expect(controller.DeleteAllOf(ctx, kind, client.InNamespace(a.Name))).To(Succeed())
			}
		})
	}
	a.Add("web", 3)
	return a
}

// Protected makes an application of Deployments, and protects it.
func (e Env) Protected(edits ...func(*v1.DisasterInstance)) *App {
	GinkgoHelper()
	return e.NewApp(v1.KindDeployment).Protect(edits...)
}

// Add makes a workload that runs on east and waits on west.
func (a *App) Add(name string, replicas int32) *App {
	GinkgoHelper()
	Expect(a.East.Create(ctx, a.Workload(name, replicas))).To(Succeed())
	Expect(a.West.Create(ctx, a.Workload(name, 0))).To(Succeed())
	return a
}

// Workload returns a workload with the label tier=front.
func (a *App) Workload(name string, replicas int32) client.Object {
	typeMeta := metav1.TypeMeta{APIVersion: "apps/v1", Kind: string(a.Kind)}
	objectMeta := metav1.ObjectMeta{Namespace: a.Name, Name: name, Labels: map[string]string{"tier": "front"}}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "shop:1"}}},
	}
	if a.Kind == v1.KindStatefulSet {
		return &appsv1.StatefulSet{TypeMeta: typeMeta, ObjectMeta: objectMeta, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Selector: selector, Template: template, ServiceName: name}}
	}
	return &appsv1.Deployment{TypeMeta: typeMeta, ObjectMeta: objectMeta, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template}}
}

// NewInstance returns the application's instance, which is not yet created.
func (a *App) NewInstance(edits ...func(*v1.DisasterInstance)) *v1.DisasterInstance {
	di := &v1.DisasterInstance{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, Name: a.Name},
		Spec:       v1.DisasterInstanceSpec{Config: "east-west", Namespaces: []string{a.Name}},
	}
	for _, edit := range edits {
		edit(di)
	}
	return di
}

// InMode sets an instance's mode.
func InMode(mode v1.Mode) func(*v1.DisasterInstance) {
	return func(di *v1.DisasterInstance) { di.Spec.Mode = mode }
}

// Create creates the instance, which is deleted when the spec ends, and waits until it is enforced.
func (a *App) Create(edits ...func(*v1.DisasterInstance)) *App {
	GinkgoHelper()
	di := a.NewInstance(edits...)
	Expect(a.Hub.Create(ctx, di)).To(Succeed())
	// As the garbage collector, which may delete it even in mid-move.
	DeferCleanup(func() {
		Expect(client.IgnoreNotFound(Must(a.Hub.As("system:kube-controller-manager")).Delete(ctx, di))).To(Succeed())
	})
	Eventually(a.Condition(v1.ConditionEnforcing)).Should(HavePrefix("True"))
	return a
}

// Protect is Create, and waits for Protected.
func (a *App) Protect(edits ...func(*v1.DisasterInstance)) *App {
	GinkgoHelper()
	a.Create(edits...).Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
	return a
}

// Instance reads the instance.
func (a *App) Instance() *v1.DisasterInstance {
	GinkgoHelper()
	var di v1.DisasterInstance
	Expect(a.Hub.Get(ctx, client.ObjectKey{Namespace: v1.DefaultNamespace, Name: a.Name}, &di)).To(Succeed())
	return &di
}

// Status reads the instance's status.
func (a *App) Status() v1.DisasterInstanceStatus { return a.Instance().Status }

// Condition returns a getter for a condition of the instance, as "status/reason: message".
func (a *App) Condition(conditionType string) func() string {
	return func() string { return describe(a.Status().Conditions, conditionType) }
}

// Await waits for a state and a reason of RoleDrift, in one status.
func (a *App) Await(state v1.State, reason v1.Reason) v1.DisasterInstanceStatus {
	GinkgoHelper()
	var status v1.DisasterInstanceStatus
	Eventually(func() string {
		status = a.Status()
		return fmt.Sprintf("%s %s", status.FSMState, describe(status.Conditions, v1.ConditionRoleDrift))
	}).Should(MatchRegexp(`^%s \w+/%s:`, state, reason))
	return status
}

// Edit changes the instance.
func (a *App) Edit(edit func(*v1.DisasterInstance)) error {
	di := a.Instance()
	patch := client.MergeFrom(di.DeepCopy())
	edit(di)
	return a.Hub.Patch(ctx, di, patch)
}

// Override sets the override annotations.
func (a *App) Override(d time.Duration) error {
	return a.Edit(func(di *v1.DisasterInstance) {
		metav1.SetMetaDataAnnotation(&di.ObjectMeta, v1.AnnotationOverrideUntil, time.Now().Add(d).Format(time.RFC3339))
		metav1.SetMetaDataAnnotation(&di.ObjectMeta, v1.AnnotationOverrideReason, "incident 7")
	})
}

// Rewrite writes the status under the manager's identity, as a restore of etcd would.
func (a *App) Rewrite(edit func(*v1.DisasterInstanceStatus)) {
	GinkgoHelper()
	manager := Must(a.Hub.As(ManagerUser))
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		di := a.Instance()
		edit(&di.Status)
		return manager.Status().Update(ctx, di)
	})).To(Succeed())
}

// Scale scales web through its scale subresource.
func (a *App) Scale(c client.Client, replicas int32, options ...client.SubResourcePatchOption) error {
	_, err := a.ScaleNamed(c, "web", replicas, options...)
	return err
}

// ScaleNamed scales a workload, and returns the server's warnings.
func (a *App) ScaleNamed(c client.Client, name string, replicas int32, options ...client.SubResourcePatchOption) (warnings []string, err error) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	options = append(options, client.WithSubResourceBody(&autoscalingv1.Scale{}))
	err = c.SubResource("scale").Patch(sandbox.WithWarnings(ctx, &warnings), a.Workload(name, 0), patch, options...)
	return warnings, err
}

// Get reads a workload.
func (a *App) Get(c *sandbox.Cluster, name string) member.Workload {
	GinkgoHelper()
	return Must(member.GetWorkload(ctx, c.Clientset, workload.Defaults.Named(a.Kind), v1.WorkloadRef{Kind: a.Kind, Namespace: a.Name, Name: name}))
}

// Counts returns the replicas of web as "east/west".
func (a *App) Counts() string {
	return fmt.Sprintf("%d/%d", a.Get(a.East, "web").Replicas, a.Get(a.West, "web").Replicas)
}

// Drift scales web by hand until the verdict has the given reason, and waits for the status.
func (a *App) Drift(reason v1.Reason) *App {
	GinkgoHelper()
	state := v1.StateProtected
	if reason != v1.ReasonBothStandby {
		Expect(a.Scale(a.West, 3)).To(Succeed())
	}
	if reason != v1.ReasonBothActiveObserved {
		Expect(a.Scale(a.East, 0)).To(Succeed())
		state = v1.StateFailed
	}
	a.Await(state, reason)
	return a
}

// Events returns a getter for the messages of the instance's events with a reason, repeats included.
func (a *App) Events(reason v1.Reason) func() []string {
	return func() (messages []string) {
		var events corev1.EventList
		Expect(a.Hub.List(ctx, &events, client.InNamespace(v1.DefaultNamespace),
			client.MatchingFields{"involvedObject.name": a.Name, "reason": string(reason)})).To(Succeed())
		for _, event := range events.Items {
			for range event.Count {
				messages = append(messages, event.Message)
			}
		}
		return messages
	}
}

// NewOperation returns an operation on the instance, which is not yet created.
func (a *App) NewOperation(spec v1.DisasterOperationSpec) *v1.DisasterOperation {
	spec.InstanceName = a.Name
	return &v1.DisasterOperation{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultNamespace, GenerateName: a.Name + "-" + string(spec.OperationType) + "-"},
		Spec:       spec,
	}
}

// Ask sends an operation as a dry run, and returns the server's warnings but those of the readiness checks.
func (a *App) Ask(spec v1.DisasterOperationSpec) (warnings []string, err error) {
	err = a.Hub.Create(sandbox.WithWarnings(ctx, &warnings), a.NewOperation(spec), client.DryRunAll)
	return slices.DeleteFunc(warnings, func(w string) bool { return strings.HasPrefix(w, "readiness ") }), err
}

// Try is Ask without the warnings.
func (a *App) Try(spec v1.DisasterOperationSpec) error {
	_, err := a.Ask(spec)
	return err
}

// Op is the spec of an operation with no options.
func Op(t v1.OperationType) v1.DisasterOperationSpec {
	return v1.DisasterOperationSpec{OperationType: t}
}

// RepairTo is the spec of a repair.
func RepairTo(cluster v1.ClusterName) v1.DisasterOperationSpec {
	return v1.DisasterOperationSpec{OperationType: v1.OperationRepair, ToCluster: cluster}
}

// Forced adds force to a spec.
func Forced(spec v1.DisasterOperationSpec) v1.DisasterOperationSpec {
	spec.Force = true
	return spec
}

// Settled waits for the last of the status writes that follow a creation, and returns its resourceVersion.
func (a *App) Settled() string {
	GinkgoHelper()
	Eventually(a.Condition(v1.ConditionFailoverReady)).ShouldNot(BeEmpty())
	return a.Instance().ResourceVersion
}
