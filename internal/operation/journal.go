package operation

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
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

func (j *journal) Announce(reason v1.Reason, message string) {
	j.events.Event(j.entry.Object, corev1.EventTypeWarning, string(reason), message)
}

func (j *journal) ShowFence(refusal error) {
	var note string
	if refusal != nil {
		note = fmt.Sprintf("%.1000s", refusal)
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
			j.events.Event(op, eventType(step.State), string(step.Name), step.Message)
		}
	}
	if now.State != was.State && now.State != v1.Pending {
		reason, message := "Operation"+string(now.State), string(op.Spec.OperationType)+" "+op.Name
		if now.Finished() {
			message += ": " + now.Message
		}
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
