package bench

import (
	"errors"
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// This has a sandbox of its own, since a move needs the stand-in for the nodes.
var _ = It("measures one large instance", func() {
	env = Start(sandbox.Options{})
	Expect(env.UpWith(ctx, "--pprof-bind-address="+os.Getenv("BENCH_PPROF"))).To(Succeed())
	const many = 2000
	worker := func(n int) string { return fmt.Sprint("worker-", n) }
	newApp := func(workloads int) *App {
		app := env.NewApp(v1.KindDeployment)
		parallel(1, workloads, func(n int) error {
			return errors.Join(env.East.Create(ctx, app.Workload(worker(n), 1)), env.West.Create(ctx, app.Workload(worker(n), 0)))
		})
		return app
	}
	settle := func(app *App) {
		Eventually(func() bool {
			return app.Get(env.East, worker(many-1)).Serving && app.Get(env.West, worker(many-1)).Serving
		}, "5m").Should(BeTrue())
		Eventually(func() float64 { return Sum(ManagerMetrics(env.Manager), "controller_runtime_active_workers") }, "5m", "200ms").MustPassRepeatedly(10).Should(BeZero())
	}
	small, large, bare := newApp(10), newApp(many), newApp(many)
	settle(bare)
	small.Protect()
	large.Create()
	settle(large)

	By("a failover")
	var ours, theirs timings
	theirs.time(func() {
		for replicas, c := range []*sandbox.Cluster{env.East, env.West} {
			parallel(1, many, func(n int) error {
				_, err := bare.ScaleNamed(c, worker(n), int32(replicas))
				return err
			})
		}
	})
	settle(bare)
	ours.time(func() {
		op := large.Submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true})
		// The instance's status is far smaller than the operation's.
		Eventually(large.Status, "4m", "100ms").Should(HaveField("FSMState", v1.StateActive))
		op.Completes()
	})
	compare("failover of 2,000 workloads against its scale writes sent bare", ours[0], theirs[0], 3)
	small.Do(Op(v1.OperationFailover))
	for _, app := range []*App{small, large} {
		app.Do(Op(v1.OperationReprotect))
	}
	settle(large)

	By("writes from and to zero")
	for side, c := range map[string]*sandbox.Cluster{"primary": env.West, "secondary": env.East} {
		ours, theirs := alternate(large, small, 5, func(app *App, n int) error {
			_, err := app.ScaleNamed(c, worker(1), int32(n%2))
			return err
		})
		compare("write from or to zero on the "+side+", 2,000 workloads against 10", ours.median(), theirs.median(), 1.5)
	}
})
