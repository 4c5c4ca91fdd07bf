package plugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// request is an operation as the flags describe it.
type request struct {
	spec    v1.DisasterOperationSpec
	timeout time.Duration
}

func (s *session) operations() []*cobra.Command {
	failover, ofFailover := s.operation(v1.OperationFailover, "failover NAME", "Stop the primary and start the secondary")
	failover.Flags().BoolVar(&ofFailover.spec.SkipFinalSync, "skip-final-sync", false, "run no final sync")
	failover.Flags().BoolVar(&ofFailover.spec.SkipPreflight, "skip-preflight", false, "go ahead although a readiness check fails")
	s.addSiteFailover(failover, ofFailover)

	repair, _ := s.operation(v1.OperationRepair, "repair NAME --to CLUSTER", "End a drift: stop one cluster and run on the other")
	_ = repair.MarkFlagRequired("to")

	sync, ofSync := s.operation(v1.OperationSyncOnce, "sync NAME", "Run the sync CronJobs once")
	only := sync.Flags().String("type", "", "only those of this type: data or resource")
	sync.PreRunE = func(*cobra.Command, []string) error {
		t, ok := map[string]v1.OperationType{"": v1.OperationSyncOnce, "data": v1.OperationSyncData, "resource": v1.OperationSyncResource}[*only]
		ofSync.spec.OperationType = t
		if !ok {
			return fmt.Errorf("--type is %q, but must be data or resource", *only)
		}
		return nil
	}

	simple := func(t v1.OperationType, short string) *cobra.Command {
		cmd, _ := s.operation(t, string(t)+" NAME", short)
		return cmd
	}
	return []*cobra.Command{
		failover, repair, sync,
		simple(v1.OperationUndo, "Move back after a failover, with no sync"),
		simple(v1.OperationReprotect, "Keep the new primary, and sync from it"),
		simple(v1.OperationCancel, "Stop the running operation, and any that is waiting"),
		simple(v1.OperationPause, "Suspend sync"),
		simple(v1.OperationResume, "Resume sync, or lift its hold"),
	}
}

func (s *session) operation(t v1.OperationType, use, short string) (*cobra.Command, *request) {
	r := &request{spec: v1.DisasterOperationSpec{OperationType: t}}
	cmd := s.asks(s.onInstance(use, short, func(ctx context.Context, di *v1.DisasterInstance) error { return s.operate(ctx, di, r) }))
	flags := cmd.Flags()
	flags.DurationVar(&r.timeout, "timeout", time.Hour, "fail after this long")
	if t == v1.OperationResume || t == v1.OperationReprotect {
		flags.BoolVar(&r.spec.Force, "force", false, "sync although the primary was replaced, and overwrite the secondary")
	}
	if t.IsMove() {
		flags.StringVar((*string)(&r.spec.ToCluster), "to", "", "the cluster that must be primary afterwards")
		flags.BoolVar(&r.spec.Force, "force", false, "do not wait for the cluster being left")
		flags.BoolVar(&r.spec.SkipScaleDownSource, "skip-scale-down-source", false, "leave the other cluster running")
		flags.BoolVar(&r.spec.SkipPodReadyCheck, "skip-pod-ready-check", false, "do not wait for pods to be ready")
	}
	return cmd, r
}

// propose returns the operation once the webhook has admitted a dry run of it.
func (s *session) propose(ctx context.Context, di *v1.DisasterInstance, r *request) (*v1.DisasterOperation, error) {
	if r.timeout <= 0 {
		return nil, errors.New("--timeout must be above zero")
	}
	op := &v1.DisasterOperation{Spec: r.spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: di.Namespace, GenerateName: fmt.Sprintf("%s-%s-", di.Name, r.spec.OperationType),
	}}
	op.Spec.InstanceName, op.Spec.TimeoutMinutes = di.Name, int32(math.Ceil(r.timeout.Minutes()))
	// The plan that the user confirms names a direction, which must still hold when it runs.
	if op.Spec.OperationType.IsMove() && op.Spec.ToCluster == "" {
		op.Spec.ToCluster = rules.Of(di).Target(op.Spec)
	}
	op.SetGroupVersionKind(v1.GroupVersion.WithKind("DisasterOperation"))
	return op, s.current.Create(ctx, op.DeepCopy(), client.DryRunAll)
}

func (s *session) operate(ctx context.Context, di *v1.DisasterInstance, r *request) error {
	if _, err := s.managed(); err != nil {
		return err
	}
	op, err := s.propose(ctx, di, r)
	if err != nil {
		return err
	}
	s.showPlan(rules.Of(di), op.Spec)
	planned := op.DeepCopy()
	if op.Spec.OperationType.IsMove() {
		rehearsed, err := s.rehearse(ctx, op)
		s.showMove(di, op.Spec, rehearsed)
		if err != nil && s.dryRun {
			return err
		}
		// Nothing that goes wrong with a rehearsal may hold up a real move.
		if err != nil {
			s.write(s.ErrOut, "Warning: "+plainly(err))
		}
		planned.Status.Move = rehearsed.Move
	}
	if ok, err := s.confirm(ctx); !ok {
		return unchanged(s.console, err, planned)
	}
	err = s.execute(ctx, op, func(step v1.Step) { s.say("  %-12s %-9s %s", step.Name, step.State, step.Message) })
	if err == nil {
		s.say("%s is done: %s.", op.Name, op.Status.Message)
	}
	return errors.Join(err, emit(s.console, op))
}

// execute creates an operation and follows it to its end, passing on each change of a step.
func (s *session) execute(ctx context.Context, op *v1.DisasterOperation, report func(v1.Step)) error {
	if err := s.current.Create(quietly(ctx), op); err != nil {
		return err
	}
	reported, gone := map[v1.StepName]string{}, false
	// The manager enforces the timeout. The extra time is for a rollback.
	err := await(ctx, time.Duration(op.Spec.TimeoutMinutes+5)*time.Minute, func(ctx context.Context) (bool, error) {
		var now v1.DisasterOperation
		if err := s.current.Get(ctx, client.ObjectKeyFromObject(op), &now); err != nil {
			gone = apierrors.IsNotFound(err)
			if gone {
				return true, nil
			}
			return false, err
		}
		*op = now
		for _, step := range op.Status.Steps {
			if state := string(step.State) + step.Message; step.Message != "" && reported[step.Name] != state {
				reported[step.Name] = state
				report(step)
			}
		}
		return op.Status.Finished(), nil
	})
	op.SetGroupVersionKind(v1.GroupVersion.WithKind("DisasterOperation"))
	switch {
	case gone:
		return fmt.Errorf("%s was deleted", op.Name)
	case err != nil:
		return fmt.Errorf("no longer following %s (%w), which goes on. Stop it with: %s", op.Name, err,
			rules.Remedy{Operation: &v1.DisasterOperationSpec{OperationType: v1.OperationCancel}}.Command(rules.Instance{Namespace: op.Namespace, Name: op.Spec.InstanceName}))
	case op.Status.State == v1.Failed:
		return fmt.Errorf("%s failed (%s): %s", op.Name, op.Status.Reason, op.Status.Message)
	}
	return nil
}
