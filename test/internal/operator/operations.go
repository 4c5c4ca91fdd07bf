package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/testudo"
	"driftguard.io/driftguard/test/sandbox"
)

const labelOwner = "testudo.softcdata.com/owner-operation"

type operation struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		InstanceName        string           `json:"instanceName,omitempty"`
		GroupName           string           `json:"groupName,omitempty"`
		Type                v1.OperationType `json:"operationType"`
		SkipFinalSync       bool             `json:"skipFinalSync"`
		SkipScaleDownSource bool             `json:"skipScaleDownSource"`
		Drill               struct {
			Target  v1.ClusterName    `json:"targetCluster,omitempty"`
			Mapping map[string]string `json:"namespaceMapping,omitempty"`
		} `json:"drillConfig"`
	} `json:"spec"`
	Status struct {
		State   v1.Progress `json:"state"`
		Message string      `json:"message"`
	} `json:"status"`
}

func (o *Operator) end(ctx context.Context, op *operation, err error) {
	op.Status.State = v1.Completed
	if err != nil {
		op.Status.State, op.Status.Message = v1.Failed, err.Error()
	}
	o.setStatus(ctx, testudo.KindOperation, op.Name, op.Status)
}

func (i *instance) mustBe(states ...v1.State) error {
	if !slices.Contains(states, i.Status.State) {
		return fmt.Errorf("InvalidState: the instance is %s", i.Status.State)
	}
	return nil
}

// run carries an operation out from start to end.
func (o *Operator) run(ctx context.Context, op *operation, i *instance) {
	c, _ := get[config](ctx, o, testudo.KindConfig, i.Spec.Config)
	target := cmp.Or(op.Spec.Drill.Target, i.Status.Secondary)
	var err error
	switch kind := op.Spec.Type; {
	case kind == v1.OperationFailover:
		err = o.failover(ctx, op, i, c.Spec)
	case kind == v1.OperationUndo:
		err = o.undo(ctx, i, c.Spec)
	case kind == v1.OperationCancel:
		err = o.cancel(ctx, i, c.Spec)
	case kind == v1.OperationReprotect:
		err = o.reprotect(ctx, i)
	case kind == v1.OperationPause:
		err = o.pause(ctx, i, true)
		o.become(ctx, i, v1.StatePaused, "")
	case kind == v1.OperationResume:
		err = o.pause(ctx, i, false)
		o.become(ctx, i, v1.StateProtected, "")
	case kind.IsSync():
		if o.syncNow(ctx, i) != nil {
			// Testudo retries a refused trigger without end.
			return
		}
	case len(op.Spec.Drill.Mapping) > 0:
		// Mapped namespaces are neither made nor deleted here.
	case kind == testudo.OperationDrill:
		err = o.start(ctx, i, target)
	case kind == testudo.OperationDrillCleanup:
		err = o.stop(ctx, i, target, false)
	}
	o.end(ctx, op, err)
}

func (o *Operator) failover(ctx context.Context, op *operation, i *instance, c v1.DisasterConfigSpec) error {
	if err := i.mustBe(v1.StateProtected, v1.StateFailingOver); err != nil {
		return err
	}
	o.become(ctx, i, v1.StateFailingOver, "")
	steps := []func() error{func() error { return o.pause(ctx, i, true) }}
	if !op.Spec.SkipFinalSync {
		steps = append(steps, func() error { return o.syncNow(ctx, i) })
	}
	if !op.Spec.SkipScaleDownSource {
		steps = append(steps, func() error { return o.stop(ctx, i, i.Status.Primary, true) })
	}
	if err := sandbox.Steps(append(steps, func() error { return o.start(ctx, i, i.Status.Secondary) })...); err != nil {
		// A failed step cancels the failover by itself.
		return errors.Join(err, o.cancel(ctx, i, c))
	}
	i.Status.Primary, i.Status.Secondary = i.Status.Secondary, i.Status.Primary
	o.become(ctx, i, v1.StateActive, "")
	return nil
}

// cancel takes its direction from the config, and changes no role.
func (o *Operator) cancel(ctx context.Context, i *instance, c v1.DisasterConfigSpec) error {
	if i.Status.State == v1.StateProtected {
		return o.pause(ctx, i, false)
	}
	if err := i.mustBe(v1.StateFailingOver, v1.StateFailed); err != nil {
		return err
	}
	err := sandbox.Steps(
		func() error { return o.stop(ctx, i, c.TargetCluster, false) },
		func() error { return o.start(ctx, i, c.SourceCluster) },
		func() error { return o.pause(ctx, i, false) },
	)
	if err == nil {
		o.become(ctx, i, v1.StateProtected, "")
	} else if i.Status.State == v1.StateFailingOver {
		o.become(ctx, i, v1.StateFailed, "StepFailed")
	}
	return err
}

// undo scales by the status, and takes the roles from the config. The instance stays Active until it ends.
func (o *Operator) undo(ctx context.Context, i *instance, c v1.DisasterConfigSpec) error {
	if err := i.mustBe(v1.StateActive, v1.StateFailingOver); err != nil {
		return err
	}
	err := sandbox.Steps(
		func() error { return o.stop(ctx, i, i.Status.Primary, true) },
		func() error { return o.start(ctx, i, i.Status.Secondary) },
		func() error {
			i.Status.Primary, i.Status.Secondary = c.SourceCluster, c.TargetCluster
			o.become(ctx, i, i.Status.State, "")
			return o.pause(ctx, i, false)
		},
	)
	if err != nil {
		o.become(ctx, i, v1.StateFailed, "StepFailed")
	} else {
		o.become(ctx, i, v1.StateProtected, "")
	}
	return err
}

func (o *Operator) reprotect(ctx context.Context, i *instance) error {
	if err := i.mustBe(v1.StateActive); err != nil {
		return err
	}
	o.become(ctx, i, v1.StateFailingBack, "")
	err := o.pause(ctx, i, false)
	// Testudo only logs a trigger that fails here.
	_ = o.syncNow(ctx, i)
	o.become(ctx, i, v1.StateProtected, "")
	return err
}

type group struct {
	Spec struct {
		Levels [][]string `json:"levels"`
		Policy struct {
			FailPolicy string `json:"failPolicy"`
		} `json:"policy"`
	} `json:"spec"`
}

// runGroup makes a child for each instance, level by level. A child that cannot be created is tried again, and holds up all that follow.
func (o *Operator) runGroup(ctx context.Context, op *operation, operated map[string]*instance) {
	g, err := get[group](ctx, o, testudo.KindGroup, op.Spec.GroupName)
	if err != nil || slices.ContainsFunc(slices.Concat(g.Spec.Levels...), func(name string) bool { return operated[name] == nil }) {
		return
	}
	for _, level := range g.Spec.Levels {
		ended := true
		for _, name := range level {
			child, err := get[operation](ctx, o, testudo.KindOperation, op.Name+"-"+name)
			if apierrors.IsNotFound(err) {
				spec := op.Spec
				spec.InstanceName, spec.GroupName = name, ""
				err = o.create(ctx, testudo.KindOperation, metav1.ObjectMeta{Name: op.Name + "-" + name, Labels: map[string]string{labelOwner: op.Name}}, spec)
			}
			if err != nil {
				return
			}
			if child.Status.State == v1.Failed && g.Spec.Policy.FailPolicy != "Continue" {
				o.end(ctx, op, errors.New(child.Status.Message))
				return
			}
			ended = ended && child.Status.State != ""
		}
		if !ended {
			return
		}
	}
	o.end(ctx, op, nil)
}
