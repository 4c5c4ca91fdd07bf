package drift

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

func TestRootsTraceWhatRunsToItsTopmostOwner(t *testing.T) {
	id := func(group string, kind v1.Kind, name string) workload.ID {
		return workload.ID{Group: group, WorkloadRef: v1.WorkloadRef{Kind: kind, Namespace: "shop", Name: name}}
	}
	pod, job, cron := id("", "Pod", "p"), id("batch", "Job", "j"), id("batch", "CronJob", "c")
	set, db, lookalike := id("apps", "StatefulSet", "s"), id("example.com", "Postgres", "d"), id("example.com", "StatefulSet", "s")
	scope := func(kinds ...v1.KindName) Scope {
		s, _ := NewScope([]string{"shop"}, nil)
		s.Kinds = workload.Choose(append(kinds, "deployment", "statefulset"), workload.Unknown)
		return s
	}
	run := []Thing{{ID: pod, Owner: job, Runs: true}, {ID: job, Owner: cron, Runs: true}, {ID: cron}}

	for name, c := range map[string]struct {
		things []Thing
		scope  Scope
		others []Scope
		want   []string
	}{
		"a suspended CronJob with a Job":      {run, scope(), nil, []string{"CronJob covered=false owns="}},
		"the same, covered":                   {run, scope("cronjob"), nil, []string{"CronJob covered=true owns="}},
		"the same, another instance's":        {run, scope(), []Scope{scope("cronjob")}, nil},
		"a Job whose CronJob is gone":         {run[:2], scope("cronjob"), nil, []string{"Job covered=false owns="}},
		"a live CronJob of a covered owner":   {[]Thing{{ID: cron, Owner: set, Runs: true}, {ID: set, Runs: true}}, scope(), nil, []string{"CronJob covered=false owns=", "StatefulSet covered=true owns="}},
		"the same, listed, its owner stopped": {[]Thing{{ID: cron, Owner: set, Runs: true}, {ID: set}}, scope("cronjob"), nil, []string{"CronJob covered=true owns="}},
		"nothing that runs":                   {run[2:], scope(), nil, nil},
		"an owner of a workload at zero":      {[]Thing{{ID: set, Owner: db}}, scope(), nil, []string{"Postgres covered=false owns=s"}},
		"a kind of that name, in a group":     {[]Thing{{ID: pod, Owner: lookalike, Runs: true}}, scope(), nil, []string{"StatefulSet covered=false owns="}},
		"owners that own each other, once":    {[]Thing{{ID: job, Owner: db, Runs: true}, {ID: db, Owner: job}}, scope(), nil, []string{"Postgres covered=false owns="}},
	} {
		var got []string
		for _, root := range Roots(c.things, c.scope, c.others) {
			got = append(got, fmt.Sprintf("%s covered=%t owns=%s", root.Kind, root.Covered, root.Owns.Name))
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}
