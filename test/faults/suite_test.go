// Package faults holds the four promises against real processes and broken links.
// Only the specs labelled quick run unless FAULTS=all, which make test-faults sets. ENFORCEMENT=Policy runs them with that form.
package faults

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

var (
	ctx = context.Background()
	env Env

	byPolicy = os.Getenv("ENFORCEMENT") == string(v1.EnforcementPolicy)

	replicas []*sandbox.Manager
	// toMember carries the manager's calls to a member, through its watchProxy. fromMembers carries the members' calls back.
	toMember     = map[string]*link{}
	watchProxies = map[string]*watchProxy{}
	fromMembers  *link
)

func TestFaults(t *testing.T) {
	if os.Getenv("FAULTS") != "all" {
		_ = flag.Set("ginkgo.label-filter", "quick")
	}
	Run(t, "faults")
}

var _ = BeforeSuite(func() {
	env = Start(sandbox.Options{NoNodes: true, Enforcement: v1.Enforcement(os.Getenv("ENFORCEMENT"))})
	Expect(env.Install(ctx, "config/default")).To(Succeed())
	for _, c := range []*sandbox.Cluster{env.East, env.West} {
		proxy := newWatchProxy(c)
		watchProxies[c.Name] = proxy
		toMember[c.Name] = newLink(sandbox.FreeAddress(), func() []string { return []string{proxy.address} })
		join(c)
	}
	Expect(env.Pair(ctx, "east", "west")).To(Succeed())

	for n := range 2 {
		replicas = append(replicas, Must(env.NewManager(ctx, fmt.Sprint("driftguard-", n), sandbox.FreeAddress(), sandbox.FreeAddress(), "--shutdown-delay=2s")))
	}
	newLink(env.HubWebhook, endpoints(func(m *sandbox.Manager) string { return m.HubWebhook }))
	fromMembers = newLink(env.MemberWebhook, endpoints(func(m *sandbox.Manager) string { return m.MemberWebhook }))
	for _, m := range replicas {
		Expect(m.Run(ctx)).To(Succeed())
	}
	Expect(env.AwaitEnforcing(ctx, "east", "west")).To(Succeed())
})

var _ = JustAfterEach(func() { env.ReportLogs() })

func join(c *sandbox.Cluster) {
	Expect(env.Join(ctx, c, "https://"+toMember[c.Name].address)).To(Succeed())
}

func ready(m *sandbox.Manager) bool {
	_, err := sandbox.Get(ctx, &http.Client{Timeout: 5 * time.Second}, "http://"+m.Health+"/readyz")
	return err == nil
}

// endpoints stands in for a Service: it lists the replicas whose readiness probe passed a moment ago.
func endpoints(address func(*sandbox.Manager) string) func() []string {
	var mu sync.Mutex
	var list []string
	var probed time.Time
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		if len(list) < len(replicas) || time.Since(probed) > 200*time.Millisecond {
			list, probed = nil, time.Now()
			for _, m := range replicas {
				if ready(m) {
					list = append(list, address(m))
				}
			}
		}
		return list
	}
}

func leader() *sandbox.Manager {
	var at int
	Eventually(func() int {
		at = slices.IndexFunc(replicas, func(m *sandbox.Manager) bool { return ready(m) && Sum(ManagerMetrics(m), "driftguard_leader") == 1 })
		return at
	}).Should(BeNumerically(">=", 0))
	return replicas[at]
}

// restartExited stands in for the kubelet.
func restartExited() {
	for _, m := range replicas {
		select {
		case <-m.Exited():
			Expect(m.Run(ctx)).To(Succeed())
		default:
		}
	}
}
