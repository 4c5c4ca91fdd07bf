package operation

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/fleet"
)

// +kubebuilder:rbac:groups=driftguard.io,resources=disasteroperations/status,verbs=update,namespace=disaster-system

// journal saves operations' statuses, and tells of each saved change in an event.
type journal struct {
	client   client.Client
	events   record.EventRecorder
	refusals *fleet.Board
	key      types.NamespacedName
	// entry is nil if the instance does not exist.
	entry *fleet.Entry
	// saved holds each operation's status as it is stored, by name.
	saved map[string]*v1.DisasterOperationStatus
}

func (*journal) Now() time.Time { return time.Now() }

func (j *journal) ReportFence(ctx context.Context, report engine.ReportFence) {
	if report.Done != "" {
		log.FromContext(ctx).Info(report.Done, "reason", v1.ReasonFenced, "cluster", j.entry.Instance.FencedCluster)
		j.events.Event(j.entry.Object, corev1.EventTypeWarning, string(v1.ReasonFenced), report.Done)
	}
	var note string
	if report.Refusal != nil {
		note = fmt.Sprintf("%.1000s", report.Refusal)
	}
	j.refusals.Post(j.key, j.entry, note)
}

func (j *journal) Save(ctx context.Context, op *v1.DisasterOperation) error {
	if err := j.client.Status().Update(ctx, op); err != nil {
		return err
	}
	was, now := j.saved[op.Name], op.Status.DeepCopy()
	j.saved[op.Name] = now

	for n, step := range now.Steps {
		if (step.State == v1.Completed || step.State == v1.Failed) && (n >= len(was.Steps) || was.Steps[n].State != step.State) {
			log.FromContext(ctx).Info("a step has ended", "operation", op.Name, "step", step.Name, "state", step.State, "message", step.Message)
			j.events.Event(op, eventType(step.State), string(step.Name), step.Message)
		}
	}
	if now.State != was.State && now.State != v1.Pending {
		reason, message := "Operation"+string(now.State), string(op.Spec.OperationType)+" "+op.Name
		if now.Finished() {
			message += ": " + now.Message
		}
		log.FromContext(ctx).Info("an operation is "+string(now.State), "operation", op.Name, "type", op.Spec.OperationType, "reason", now.Reason, "message", now.Message)
		j.events.Event(op, eventType(now.State), reason, message)
		if j.entry != nil {
			j.events.Event(j.entry.Object, eventType(now.State), reason, message)
		}
	}
	return nil
}

func eventType(state v1.Progress) string {
	if state == v1.Failed {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}
