package engine

import (
	"cmp"
	"fmt"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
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

func (s Scale) batch() batch { return batch{s.Cluster, s.Workloads[0].Trigger} }

// scale returns the next of the actions that has yet to be carried out, or once all have been, how they ended.
// One that is refused does not hold back the next.
func (o Observation) scale(actions ...Scale) (_ Action, refusal error) {
	for _, action := range actions {
		if len(action.Workloads) == 0 {
			continue
		}
		err, tried := o.Scaled[action.batch()]
		if !tried {
			return action, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

// stops returns the actions that stop workloads, in order: a trigger could start again what has been stopped.
func stops(cluster v1.ClusterName, workloads []v1.Workload) []Scale {
	zeroes := drift.Zeroes(workloads)
	return []Scale{{Cluster: cluster, Workloads: drift.Triggers(zeroes)}, {Cluster: cluster, Workloads: drift.Proper(zeroes)}}
}
