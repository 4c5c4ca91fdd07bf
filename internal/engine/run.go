package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

// World carries actions out, for one instance. It is the real clusters in internal/operation, and a model in the tests.
type World interface {
	Now() time.Time

	Sample(context.Context, Sample) drift.Samples
	Scale(context.Context, Scale) error
	HandOver(context.Context, HandOver) error
	Survey(context.Context, Survey) (Leftovers, error)
	Persist(context.Context, Persist)
	AwaitEnforced(context.Context, *v1.DisasterOperation, AwaitEnforced)
	CheckReadiness(context.Context, CheckReadiness) []v1.Finding

	Schedule(context.Context, Schedule) ([]string, error)
	ReadJob(context.Context, *v1.DisasterOperation, ReadJob) (JobState, error)
	StartJob(context.Context, *v1.DisasterOperation, StartJob) error

	// Save stores an operation's status.
	Save(context.Context, *v1.DisasterOperation) error
	ReportFence(context.Context, ReportFence)
}

// Run makes one pass over an instance: it has the world carry out every action that needs no waiting.
// Passes over one instance must not overlap.
func Run(ctx context.Context, world World, state State) error {
	// The schedule comes first, so that an operation is Completed only once its effect on sync shows.
	_, err := world.Schedule(ctx, state.schedule())

	report := play[ReportFence](ctx, world, nil, func(seen Observation) Action { return NextFence(state, seen) })
	world.ReportFence(ctx, report)
	err = errors.Join(err, report.Refusal)

	// A cancel goes first, so that it finds what it is to stop still waiting.
	for _, cancels := range []bool{true, false} {
		for _, op := range state.Operations {
			if isCancel(op) == cancels {
				err = errors.Join(err, drive(ctx, world, state, op))
			}
		}
	}
	return err
}

func drive(ctx context.Context, world World, state State, op *v1.DisasterOperation) error {
	for again := true; again && !op.Status.Finished(); {
		save := play[Save](ctx, world, op, func(seen Observation) Action { return Next(state, op, seen) })
		again = save.Again
		if equality.Semantic.DeepEqual(op.Status, save.Status) {
			continue
		}
		before := op.Status
		op.Status = save.Status
		if err := world.Save(ctx, op); err != nil {
			// What could not be saved has not happened, also for the rest of this pass.
			op.Status = before
			return err
		}
	}
	return nil
}

// play runs one turn, up to the action that ends it.
func play[End Action](ctx context.Context, world World, op *v1.DisasterOperation, next func(Observation) Action) End {
	seen := Observation{Began: world.Now(), Scaled: map[batch]error{}, Jobs: map[string]Answer[JobState]{}, Started: map[string]error{}}
	for {
		seen.Now = world.Now()
		switch action := next(seen).(type) {
		case Sample:
			seen.Samples = world.Sample(ctx, action)
		case Scale:
			seen.Scaled[action.batch()] = world.Scale(ctx, action)
		case HandOver:
			seen.HandedOver = &Answer[struct{}]{Err: world.HandOver(ctx, action)}
		case Survey:
			seen.Leftovers = answer(world.Survey(ctx, action))
		case Persist:
			world.Persist(ctx, action)
			seen.Persisted = true
		case AwaitEnforced:
			world.AwaitEnforced(ctx, op, action)
			seen.Enforced = true
		case CheckReadiness:
			seen.Obstacles = answer(world.CheckReadiness(ctx, action), nil)
		case Schedule:
			seen.Schedule = answer(world.Schedule(ctx, action))
		case ReadJob:
			seen.Jobs[action.CronJob] = *answer(world.ReadJob(ctx, op, action))
		case StartJob:
			seen.Started[action.CronJob] = world.StartJob(ctx, op, action)
		case End:
			return action
		default:
			panic(fmt.Sprintf("engine: nothing carries out %T", action))
		}
	}
}

func answer[T any](value T, err error) *Answer[T] { return &Answer[T]{value, err} }
