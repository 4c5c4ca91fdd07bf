package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
	. "driftguard.io/driftguard/test/harness"
)

var _ = Describe("The manager's log", func() {
	It("has each refusal and each change, with the instance, the cluster and the user", func() {
		app := env.Protected().AwaitRemembered(3).Drift(v1.ReasonBothStandby)
		Expect(app.Scale(Must(env.West.As("argocd")), 3)).To(BeRefused())
		app.Do(RepairTo("west"))

		instance := `"instance":"disaster-system/` + app.Name + `"`
		Eventually(func() []string { return strings.Split(env.Manager.Log(), "\n") }).Should(ContainElements(
			Say(`"msg":"admitted with a warning"`, instance, `"cluster":"east"`, `"user":"admin"`),
			Say(`"reason":"RoleDriftDetected"`, "BothStandby: expectedPrimary", instance),
			Say(`"msg":"refused"`, instance, `"cluster":"west"`, `"user":"argocd"`),
			Say(`"msg":"admitted an operation"`, instance, `"user":"admin"`, `"operationType":"repair"`),
			Say(`"msg":"scaling"`, instance, `"cluster":"west"`),
			Say(`"msg":"an operation is Completed"`, instance),
		))
	})
})
