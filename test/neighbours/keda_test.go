package neighbours

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const paused = "autoscaling.keda.sh/paused"

// scaler has a cron trigger, which needs no outside service. Its window is two hours long, and begins after the given time.
func scaler(kind, spec string, begins time.Duration) Manifest {
	cron := func(after time.Duration) string {
		at := time.Now().UTC().Add(after)
		return fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour())
	}
	return Manifest{Running: "{}", Stopped: `{` + paused + `: "true"}`, Text: fmt.Sprintf(`{apiVersion: keda.sh/v1alpha1, kind: %s, metadata: {name: NAME, annotations: VALUE},
  spec: {pollingInterval: 1, %s, triggers: [{type: cron, metadata: {timezone: Etc/UTC, start: %q, end: %q, desiredReplicas: "1"}}]}}`, kind, spec, cron(begins), cron(begins+2*time.Hour))}
}

var _ = Describe("Beside KEDA", func() {
	const target = "cooldownPeriod: 1, scaleTargetRef: {name: NAME}"
	busy, idle := scaler("ScaledObject", target, -time.Hour), scaler("ScaledObject", target, time.Hour)
	withKEDA := Covering("deployment", "scaledobject", "scaledjob")

	It("a target that KEDA keeps awake goes through a failover, an undo and a fence, and stays down where it was left", func() {
		app := env.NewApp(v1.KindDeployment).Twins(busy, "web").Protect(withKEDA).AwaitRemembered(3)
		aroundAndFenced(app, func(on *sandbox.Cluster) {
			Expect(app.Field(busy, "web", "metadata", "annotations", paused)()).To(Equal(only(on, "<nil>", "true")))
			Consistently(app.Counts, 3*time.Second).Should(Equal(only(on, "3", "0")))
		})
	})

	It("an application that idles at zero is no drift, moves as it is, and wakes only on the primary", func() {
		app := env.NewApp(v1.KindDeployment).Twins(idle, "web").Protect(withKEDA, InMode(v1.ModeStrict))
		Eventually(app.Counts).Should(Equal("0/0"))
		Consistently(app.Condition(v1.ConditionRoleDrift), 2*time.Second).Should(HavePrefix("False"))
		app.Do(failover)
		for c, value := range map[*sandbox.Cluster]string{env.East: busy.Stopped, env.West: busy.Running} {
			Expect(c.Patch(ctx, app.Object(busy, "web", value), client.Merge)).To(Succeed())
		}
		Eventually(app.Counts).Should(Equal("0/1"))
		Consistently(app.Counts, 3*time.Second).Should(Equal("0/1"))
	})

	It("a ScaledJob makes Jobs on one side only, and a move waits for them", func() {
		jobs := scaler("ScaledJob", `maxReplicaCount: 1, jobTargetRef: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "shop:1"}]}}}`, -time.Hour)
		app := env.NewApp(v1.KindDeployment).Twins(jobs, "work").Protect(withKEDA)
		census := app.WatchPods()
		Eventually(census).Should(HavePrefix("4/0"))
		op := app.Submit(failover)
		Eventually(op.Read).Should(HaveField("Status.Message", Say("waiting for 1 Job(s) on east")))
		env.Follow(op.Read().Status.Message)
		op.Completes()
		Eventually(census).Should(HavePrefix("0/4 overlaps=0"))
		Consistently(census, 3*time.Second).Should(HavePrefix("0/4 overlaps=0"))
	})

	It("paused-replicas on the target is named, and the advice keeps the target down until the move", func() {
		app := env.NewApp(v1.KindDeployment)
		app.Put(env.East, busy, "web", busy.Running).Put(env.West, busy, "web", `{`+paused+`-replicas: "0"}`).Protect(withKEDA)
		env.Follow(app.Submit(failover).Fails(v1.ReasonPreflightFailed))
		Consistently(app.Counts, 3*time.Second).Should(Equal("3/0"))
		app.Do(failover)
		Consistently(app.Counts, 3*time.Second).Should(Equal("0/3"))
	})
})
