package engine

import (
	"fmt"

	v1 "driftguard.io/driftguard/api/v1"
)

// result is what an attempt at a step, or at a part of one, came to.
type result struct {
	// state is Running if the step is to be tried again.
	state   v1.Progress
	reason  v1.Reason
	message string
	// needs is an action without which the attempt can go no further.
	needs Action
}

// passed is the result of a part that lets the attempt go on.
var passed = result{state: v1.Completed}

func (r result) passed() bool { return r.state == v1.Completed }

func done(format string, args ...any) result {
	return result{state: v1.Completed, message: fmt.Sprintf(format, args...)}
}

func waiting(format string, args ...any) result {
	return result{state: v1.Running, message: fmt.Sprintf(format, args...)}
}

func failed(reason v1.Reason, format string, args ...any) result {
	return result{state: v1.Failed, reason: reason, message: fmt.Sprintf(format, args...)}
}

func retrying(err error) result { return waiting("retrying after: %.500s", err) }

func need(action Action) result { return result{state: v1.Running, needs: action} }

// scale returns the action that sets the counts, or once that has been carried out, how it ended.
func (o Observation) scale(cluster v1.ClusterName, workloads []v1.Workload) (Action, error) {
	if err, tried := o.Scaled[cluster]; tried || len(workloads) == 0 {
		return nil, err
	}
	return Scale{cluster, workloads}, nil
}

func zeroes(refs []v1.WorkloadRef) []v1.Workload {
	workloads := make([]v1.Workload, len(refs))
	for n, ref := range refs {
		workloads[n].WorkloadRef = ref
	}
	return workloads
}
