package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// idleWindow is a whole number of heartbeats, probes, watch rounds and lease renewals.
const idleWindow = 30 * time.Second

var _ = It("measures", func() {
	env = Start(sandbox.Options{NoNodes: true})
	Expect(sandbox.Steps(
		func() error { return env.Install(ctx, "config/default") },
		func() error { return env.Join(ctx, env.East, env.East.Config.Host) },
		func() error { return env.Join(ctx, env.West, env.West.Config.Host) },
		func() error { return env.Pair(ctx, "east", "west") },
		func() error {
			return env.StartManager(ctx, "--leader-elect", "--pprof-bind-address="+os.Getenv("BENCH_PPROF"))
		},
	)).To(Succeed())

	Expect(env.AwaitEnforcing(ctx, "east", "west")).To(Succeed())
	note("resident memory with no instance", fmt.Sprint(memory("VmRSS"), " MiB"), "")

	By("10 instances")
	grow(10)
	measureAdmission()
	By("detection")
	bare := newShop("floor")
	record := bare.NewOperation(Op(v1.OperationPause))
	record.Annotations = map[string]string{v1.AnnotationAcceptedUID: "a record, for its status alone"}
	bare.SubmitObject(record).Ends()
	small, floor := measureDetection(bare, record)
	compare("drifting write to Failed against its floor, median", small, floor, 2)
	refusedSmall := measurePolicy()
	restartWith("--readiness-interval=0")
	idleSmall, _ := measureIdle()
	restartWith("--readiness-interval=5m")

	By("a third member hung")
	remove := hangThirdMember()
	hung, _ := measureDetection(bare, record)
	compare("the same with a third member hung, against none", hung, small, 1.2)
	remove()

	By("100 instances")
	grow(100)
	startSmall, stormSmall := measureStart(), measureStorm()

	By("1,000 instances")
	grow(1000)
	compare("start-up, 1,000 instances against 100", measureStart(), startSmall, 12)
	large, _ := measureDetection(bare, record)
	compare("drifting write to Failed, 1,000 against 10", large, small, 1.5)
	compare("all drifting at once, 1,000 against 100", measureStorm(), stormSmall, 12)
	note("peak resident memory, that included", fmt.Sprint(memory("VmHWM"), " MiB"), "")

	// So far the readiness checks were on. Their own cost is shown apart.
	restartWith("--readiness-interval=0")
	idle, writes := measureIdle()
	require("requests in 30 s idle, 1,000 against 10", fmt.Sprint(idle), fmt.Sprint(idleSmall), "the same, give or take 10%", idle <= idleSmall*1.1)
	require("writes among them but the lease and probes", fmt.Sprint(writes), "", "0", writes == 0)
	without := memory("VmRSS")
	note("resident memory, 1,000 instances, readiness checks off", fmt.Sprint(without, " MiB"), "")

	restartWith("--readiness-interval=5m")
	awaitRest()
	note("requests for a start and a round of checks, an instance", fmt.Sprintf("%.1f", requestsSent()/1000), "")
	resident := memory("VmRSS")
	require("resident memory after that round", fmt.Sprint(resident, " MiB"), "", "64 MiB", resident <= 64)
	note("of which the executable's own pages", fmt.Sprint(memory("RssFile"), " MiB"), "")
	note("and the heap's goal, which is twice what is live", fmt.Sprintf("%.0f MiB", Sum(ManagerMetrics(env.Manager), "go_memstats_next_gc_bytes")/(1<<20)), "")
	rechecked := measureRechecks()
	require("instances checked again after one workload changed, of 1,000", fmt.Sprint(len(rechecked)), "", "1, its own", slices.Equal(rechecked, []string{shops[0].Name}))

	compare("refused scale under Policy, 1,000 instances against 10", measurePolicy(), refusedSmall, 1.5)
})

// measureRechecks changes one workload, and returns the instances whose checks have run again.
func measureRechecks() (names []string) {
	// With this interval no periodic run falls into the measurement.
	restartWith("--readiness-interval=100000h")
	checked := func() map[string]int64 {
		var list v1.DisasterInstanceList
		Expect(env.Hub.List(ctx, &list)).To(Succeed())
		times := map[string]int64{}
		for _, di := range list.Items {
			times[di.Name] = di.Status.LastCheckTime.Unix()
		}
		return times
	}
	before := checked()
	Must(env.Kubectl("", "--context=east", "-n", shops[0].Name, "set", "image", "deployment/web", "app=shop:2"))
	Eventually(func() int64 { return shops[0].Status().LastCheckTime.Unix() }).ShouldNot(Equal(before[shops[0].Name]))
	time.Sleep(5 * time.Second)
	for name, at := range checked() {
		if at != before[name] {
			names = append(names, name)
		}
	}
	return names
}

func restartWith(flag string) {
	env.Manager.Args = append(env.Manager.Args, flag)
	measureStart()
}

// hangThirdMember pairs north with east in ten more instances, and hangs it.
func hangThirdMember() (remove func()) {
	north := Must(env.AddClusters(ctx, "north"))[0]
	Expect(env.Join(ctx, north, north.Config.Host)).To(Succeed())
	Expect(env.Pair(ctx, "east", "north")).To(Succeed())
	var others []*App
	for n := range 10 {
		app := &App{Env: env, Name: fmt.Sprint("other-", n), Kind: v1.KindDeployment}
		Expect(populate(app, map[*sandbox.Cluster]int32{env.East: 3, north: 0})).To(Succeed())
		others = append(others, app.Protect(func(di *v1.DisasterInstance) { di.Spec.Config = "east-north" }))
	}
	awaitIdle()
	north.APIServer.Hang()
	return func() {
		for _, app := range others {
			Expect(env.Hub.Delete(ctx, app.Instance())).To(Succeed())
		}
		north.APIServer.Kill()
		Must(env.Kubectl("", "delete", "membercluster", "north"))
	}
}

// measureStart returns the time from starting the process until it is ready and has judged every instance once.
func measureStart() time.Duration {
	env.Manager.Terminate()
	start := time.Now()
	Expect(env.Manager.Run(ctx)).To(Succeed())
	Eventually(func() bool {
		metrics := ManagerMetrics(env.Manager)
		return Sum(metrics, "controller_runtime_reconcile_total", "controller=instance", "result=success") >= float64(len(shops)) &&
			Sum(metrics, "workqueue_depth", "controller=instance") == 0
	}, "5m", "50ms").Should(BeTrue())
	took := time.Since(start)
	awaitIdle()
	return took
}

// measureIdle counts the manager's requests, and the writes that any API server stored or refused for anything but a Lease.
func measureIdle() (requests, writes float64) {
	written := func() (writes float64) {
		for _, c := range []*sandbox.Cluster{env.Hub, env.East, env.West} {
			metrics := ServerMetrics(c)
			for _, verb := range []string{"verb=POST", "verb=PUT", "verb=PATCH", "verb=APPLY", "verb=DELETE"} {
				writes += Sum(metrics, "apiserver_request_total", verb) - Sum(metrics, "apiserver_request_total", verb, "resource=leases")
			}
		}
		return writes
	}

	awaitIdle()
	// Reading the API servers' metrics takes seconds, so it stays outside the window of the requests.
	writesBefore := written()
	requestsBefore := requestsSent()
	time.Sleep(idleWindow)
	requests = requestsSent() - requestsBefore
	return requests, written() - writesBefore
}

// memory reads a line of the manager's status in /proc, in MiB.
func memory(field string) int {
	status := Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", env.Manager.PID())))
	return Must(strconv.Atoi(string(regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]))) / 1024
}
