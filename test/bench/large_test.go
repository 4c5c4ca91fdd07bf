package bench

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

// This has a sandbox of its own, since a move needs the stand-in for the nodes.
var _ = It("measures a failover of one large instance", func() {
	env = Start(sandbox.Options{})
	Expect(env.Up(ctx)).To(Succeed())
	failOver := func(workloads int) time.Duration {
		app := env.NewApp(v1.KindDeployment)
		parallel(1, workloads, func(n int) error {
			name := fmt.Sprint("worker-", n)
			return sandbox.Steps(
				func() error { return env.East.Create(ctx, app.Workload(name, 1)) },
				func() error { return env.West.Create(ctx, app.Workload(name, 0)) },
			)
		})
		app.Protect().Settled()
		start := time.Now()
		op := app.Submit(v1.DisasterOperationSpec{OperationType: v1.OperationFailover, SkipPreflight: true})
		Eventually(op.Read, "4m", "250ms").Should(HaveField("Status.CompletionTime", Not(BeNil())))
		took := time.Since(start)
		op.Completes()
		return took
	}
	small := failOver(200)
	compare("failover of one instance, 2,000 workloads against 200", failOver(2000), small, 15)
})
