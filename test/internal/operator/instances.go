package operator

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/internal/testudo"
)

const configError v1.State = "ConfigError"

type instance struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Config        string                `json:"config"`
		Namespaces    []string              `json:"namespaces"`
		LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	} `json:"spec"`
	Status struct {
		State        v1.State           `json:"fsmState"`
		Reason       v1.Reason          `json:"reason"`
		LastStable   v1.State           `json:"lastStableFsmState"`
		Primary      v1.ClusterName     `json:"primaryCluster"`
		Secondary    v1.ClusterName     `json:"secondaryCluster"`
		DataSync     string             `json:"dataSyncName"`
		ResourceSync string             `json:"resourceSyncName"`
		Conditions   []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type config struct {
	Spec   v1.DisasterConfigSpec `json:"spec"`
	Status struct {
		Status string `json:"status"`
	} `json:"status"`
}

func (o *Operator) become(ctx context.Context, i *instance, state v1.State, reason v1.Reason) {
	i.Status.State, i.Status.Reason = state, reason
	o.setStatus(ctx, testudo.KindInstance, i.Name, i.Status)
}

// reconcile is the instance's state machine.
func (o *Operator) reconcile(ctx context.Context, i *instance) {
	c, err := get[config](ctx, o, testudo.KindConfig, i.Spec.Config)
	healthy, status := err == nil && c.Status.Status != "NotReady" && c.Status.Status != "Error", &i.Status
	polled := status.State == v1.StateProtected || status.State == v1.StateActive
	recovered := v1.StateProtected
	if status.Primary == c.Spec.TargetCluster {
		recovered = v1.StateActive
	}

	switch {
	case status.State == "" && healthy:
		status.Primary, status.Secondary, status.DataSync, status.ResourceSync = c.Spec.SourceCluster, c.Spec.TargetCluster, "dr-ds-"+i.Name, "dr-rs-"+i.Name
		if i.eachSync(func(kind testudo.Kind, name string) error {
			return client.IgnoreAlreadyExists(o.create(ctx, kind, metav1.ObjectMeta{Name: name}, map[string]any{"instance": i.Name}))
		}) == nil {
			o.become(ctx, i, v1.StateProtected, "")
		}
	case status.State == configError && healthy:
		before := status.LastStable
		status.LastStable = ""
		o.become(ctx, i, before, "")
	case !healthy && (polled || status.State == v1.StatePaused):
		status.LastStable = status.State
		o.become(ctx, i, configError, "ConfigNotReady")
	case polled && o.syncHasFailed(ctx, i):
		o.become(ctx, i, v1.StateFailed, "DataSyncFailed")
	case status.Reason == "DataSyncFailed" && !o.syncHasFailed(ctx, i):
		o.become(ctx, i, recovered, "")
	case i.Annotations[AnnotationBetweenPolls] != "":
	case polled || status.Reason == v1.ReasonRoleDriftDetected:
		o.poll(ctx, i, recovered)
	}
}

func (o *Operator) poll(ctx context.Context, i *instance, recovered v1.State) {
	samples := drift.Samples{}
	for name := range o.members {
		workloads, err := o.workloads(ctx, name, i.Spec.Namespaces, i.Spec.LabelSelector)
		samples[name] = drift.Sample{Workloads: counts(workloads), Err: err}
	}
	verdict := drift.Judge(i.Status.Primary, i.Status.Secondary, samples)
	changed := meta.SetStatusCondition(&i.Status.Conditions, metav1.Condition{Type: v1.ConditionRoleDrift, Status: verdict.Status, Reason: string(verdict.Reason)})
	switch failed := i.Status.State == v1.StateFailed; {
	case verdict.Status == metav1.ConditionTrue && !failed:
		o.become(ctx, i, v1.StateFailed, v1.ReasonRoleDriftDetected)
	case verdict.Status == metav1.ConditionFalse && failed:
		o.become(ctx, i, recovered, "")
	case changed:
		o.become(ctx, i, i.Status.State, i.Status.Reason)
	}
}

type sync struct {
	Spec struct {
		Paused  bool `json:"paused"`
		Trigger struct {
			Manual string `json:"manual"`
		} `json:"trigger"`
	} `json:"spec"`
	Status struct {
		State   string `json:"state"`
		Trigger string `json:"lastTrigger"`
		// Overwrote is the cluster that the last run restored into. Testudo has no such field.
		Overwrote v1.ClusterName `json:"overwrote"`
	} `json:"status"`
}

func (i *instance) eachSync(do func(testudo.Kind, string) error) error {
	return errors.Join(do("DataSync", i.Status.DataSync), do("ResourceSync", i.Status.ResourceSync))
}

// runSyncs runs each sync whose trigger is new, paused or not, and whatever the instance's state.
func (o *Operator) runSyncs(ctx context.Context, i *instance) {
	_ = i.eachSync(func(kind testudo.Kind, name string) error {
		s, err := get[sync](ctx, o, kind, name)
		if err == nil && s.Spec.Trigger.Manual != s.Status.Trigger {
			s.Status.State, s.Status.Trigger, s.Status.Overwrote = "Ready", s.Spec.Trigger.Manual, i.Status.Secondary
			o.setStatus(ctx, kind, name, s.Status)
		}
		return err
	})
}

func (o *Operator) syncHasFailed(ctx context.Context, i *instance) bool {
	s, _ := get[sync](ctx, o, "DataSync", i.Status.DataSync)
	return s.Status.State == "Failed"
}

func (o *Operator) trigger(ctx context.Context, kind testudo.Kind, name string) error {
	return o.hub.Patch(ctx, named(kind, name), merge("spec", map[string]any{"trigger": map[string]string{"manual": time.Now().Format(time.RFC3339Nano)}}))
}

func (o *Operator) syncNow(ctx context.Context, i *instance) error {
	defer o.runSyncs(ctx, i)
	return i.eachSync(func(kind testudo.Kind, name string) error { return o.trigger(ctx, kind, name) })
}

func (o *Operator) pause(ctx context.Context, i *instance, paused bool) error {
	return i.eachSync(func(kind testudo.Kind, name string) error {
		return o.hub.Patch(ctx, named(kind, name), merge("spec", map[string]bool{"paused": paused}))
	})
}

// Schedule is the moment at which the cron of an instance's DataSync fires.
func (o *Operator) Schedule(ctx context.Context, instance string) error {
	s, err := get[sync](ctx, o, "DataSync", "dr-ds-"+instance)
	if err != nil || s.Spec.Paused {
		return err
	}
	return o.trigger(ctx, "DataSync", "dr-ds-"+instance)
}
