package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

const (
	// maxRounds bounds a load that nobody stops.
	maxRounds = 20_000
	// minJudged is how many requests of a class driftguard itself must have refused for a run to count.
	minJudged = 10
)

type verdict string

const (
	admitted verdict = "admitted"
	// refused is the answer of the webhook or a policy, and closed the API server's when the webhook gave none.
	refused verdict = "refused"
	closed  verdict = "failed closed"
	// unanswered is an error of the API server itself.
	unanswered verdict = "unanswered"
)

type class string

const (
	healthyWrite class = "write in a healthy namespace"
	lockedWrite  class = "request against a lock"
	freshWrite   class = "request straight after a drifting write"
	driftWrite   class = "write that starts or ends that drift"
)

// record is one request of the load.
type record struct {
	Spec    string    `json:"spec"`
	Class   class     `json:"class"`
	Request string    `json:"request"`
	Start   time.Time `json:"start"`
	Millis  int64     `json:"millis"`
	Verdict verdict   `json:"verdict"`
	Error   string    `json:"error,omitempty"`
}

// load sends three streams of requests: to a healthy application, to a locked one, and to one that it keeps drifting.
type load struct {
	healthy, locked, fresh *App

	spec string
	// drifting is set if the load keeps starting drifts.
	drifting bool
	stopped  atomic.Bool
	streams  sync.WaitGroup
	mu       sync.Mutex
	records  []record
}

// startLoad leaves out the fresh drifts unless the fault keeps promise 1's
// condition, that the webhook is reachable and can read both members in time.
func startLoad(withFreshDrifts bool) *load {
	l := &load{drifting: withFreshDrifts, spec: CurrentSpecReport().FullText(), healthy: env.Protected(), locked: env.Protected().Drift(v1.ReasonRoleReversed), fresh: env.Protected()}
	for _, c := range []client.Client{env.East, env.West} {
		Eventually(func() error { return l.locked.Scale(c, 9, client.DryRunAll) }).Should(MatchError(MatchRegexp(`webhook "locked\.|ValidatingAdmissionPolicy.*RoleReversed`)))
	}
	DeferCleanup(l.stop)
	failover := Op(v1.OperationFailover)

	l.stream(func(n int) {
		l.send(healthyWrite, "scale east", func() error { return l.healthy.Scale(env.East, int32(2+n%3)) })
		l.send(healthyWrite, "deploy to west", func() error {
			return env.West.Patch(ctx, l.healthy.Workload("web", 0), client.RawPatch(types.StrategicMergePatchType,
				fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"shop:%d"}]}}}}`, n)))
		})
	})
	// These are dry runs, which get the same answer, so that one wrong admit does not change what is right for the next.
	l.stream(func(int) {
		l.send(lockedWrite, "raise east", func() error { return l.locked.Scale(env.East, 3, client.DryRunAll) })
	})
	l.stream(func(int) {
		l.send(lockedWrite, "zero west", func() error { return l.locked.Scale(env.West, 0, client.DryRunAll) })
	})
	l.stream(func(int) { l.send(lockedWrite, "failover", func() error { return l.locked.Try(failover) }) })
	if withFreshDrifts {
		l.stream(func(int) {
			if l.send(driftWrite, "zero east", func() error { return l.fresh.Scale(env.East, 0) }) == admitted {
				// A policy has no live read. A spec of its own times how soon it follows.
				if !byPolicy {
					l.send(freshWrite, "raise west", func() error { return l.fresh.Scale(env.West, 3, client.DryRunAll) })
				}
				l.send(freshWrite, "failover", func() error { return l.fresh.Try(failover) })
			}
			l.send(driftWrite, "raise east", func() error { return l.fresh.Scale(env.East, 3) })
		})
	}
	l.awaitMore()
	return l
}

func (l *load) stream(round func(n int)) {
	l.streams.Go(func() {
		defer GinkgoRecover()
		for n := 0; n < maxRounds && !l.stopped.Load(); n++ {
			round(n)
			time.Sleep(100 * time.Millisecond)
		}
	})
}

func (l *load) send(c class, request string, do func() error) verdict {
	r := record{Spec: l.spec, Class: c, Request: request, Start: time.Now(), Verdict: admitted}
	if err := do(); err != nil {
		switch r.Error = err.Error(); {
		case strings.Contains(r.Error, "denied the request"), strings.Contains(r.Error, "denied request"):
			r.Verdict = refused
		case strings.Contains(r.Error, "failed calling webhook"):
			r.Verdict = closed
		default:
			r.Verdict = unanswered
		}
	}
	r.Millis = time.Since(r.Start).Milliseconds()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = append(l.records, r)
	return r.Verdict
}

func (l *load) where(test func(record) bool) []record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.records), func(r record) bool { return !test(r) })
}

// awaitMore lets the load run for some requests under whatever holds now.
func (l *load) awaitMore() {
	from := time.Now()
	Eventually(func() int { return len(l.where(func(r record) bool { return r.Start.After(from) })) }).Should(BeNumerically(">=", 15))
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.streams.Wait()
}

// check stops the load, keeps its records, and holds them against the promises. down names the API servers that were stopped.
func (l *load) check(down ...string) {
	GinkgoHelper()
	l.awaitMore()
	for _, c := range l.mustBeRefused() {
		Eventually(func() int { return len(l.where(func(r record) bool { return r.Class == c && r.Verdict == refused })) }).
			Should(BeNumerically(">=", minJudged), "too few were judged of: %s", c)
	}
	l.stop()
	l.report()
	excused := func(r record) bool {
		return r.Verdict == unanswered && slices.ContainsFunc(down, func(name string) bool { return strings.HasSuffix(r.Request, name) })
	}
	Expect(l.where(func(r record) bool { return r.Class == lockedWrite && r.Verdict == admitted })).To(BeEmpty(), "admitted against a lock")
	l.checkFresh()
	Expect(l.where(func(r record) bool { return r.Class == healthyWrite && r.Verdict != admitted && !excused(r) })).
		To(BeEmpty(), "refused in a healthy namespace")

	l.healthy.Await(v1.StateProtected, v1.ReasonExpectedRoleMatched)
	l.locked.Await(v1.StateFailed, v1.ReasonRoleReversed)
	Expect(l.healthy.Events(v1.ReasonRoleDriftDetected)()).To(BeEmpty(), "a false Failed")
	Expect(l.locked.Events(v1.ReasonRoleDriftRecovered)()).To(BeEmpty(), "a false recovery")
}

func (l *load) mustBeRefused() []class {
	if l.drifting {
		return []class{lockedWrite, freshWrite}
	}
	return []class{lockedWrite}
}

// checkFresh holds the requests after a new drift against promise 1, which is for a webhook that can read both members in
// time. A starved machine may not allow that, so an admit is excused if the reads' time ran out, and if that is rare.
func (l *load) checkFresh() {
	GinkgoHelper()
	readTime := map[string]int64{"raise west": 500, "failover": 1500}
	all := l.where(func(r record) bool { return r.Class == freshWrite })
	admits := l.where(func(r record) bool { return r.Class == freshWrite && r.Verdict == admitted })
	for _, r := range admits {
		Expect(r.Millis).To(BeNumerically(">=", readTime[r.Request]), "admitted against promise 1: %+v", r)
	}
	Expect(len(admits)).To(BeNumerically("<=", max(1, len(all)/20)), "too many slow admits among %d requests: %+v", len(all), admits)
}

func (l *load) report() {
	tally := map[string]int{}
	for _, r := range l.records {
		tally[fmt.Sprintf("%s: %s", r.Class, r.Verdict)]++
	}
	AddReportEntry("requests", tally)
	if path := os.Getenv("FAULTS_RECORD"); path != "" {
		file := Must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
		defer file.Close()
		for _, r := range l.records {
			Expect(json.NewEncoder(file).Encode(r)).To(Succeed())
		}
	}
}
