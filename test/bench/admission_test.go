package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	. "driftguard.io/driftguard/test/harness"
	"driftguard.io/driftguard/test/sandbox"
)

const emptyWebhookVariable = "BENCH_EMPTY_WEBHOOK"

// serveEmptyWebhook is the baseline: the same server library, in a process of its own, admitting everything.
func serveEmptyWebhook() error {
	host, port, _ := net.SplitHostPort(os.Getenv(emptyWebhookVariable))
	number, _ := strconv.Atoi(port)
	server := webhook.NewServer(webhook.Options{Host: host, Port: number, CertDir: os.Getenv("BENCH_CERTS")})
	server.Register("/", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	return server.Start(ctx)
}

// installEmptyWebhook copies driftguard's entry, match conditions and all, for another namespace.
func installEmptyWebhook(app *App) {
	address := sandbox.FreeAddress()
	server := exec.Command(os.Args[0], "-test.run=TestBench")
	server.Env = append(os.Environ(), emptyWebhookVariable+"="+address, "BENCH_CERTS="+env.CertDir)
	Expect(server.Start()).To(Succeed())
	DeferCleanup(func() { _, _ = server.Process.Kill(), server.Wait() })

	var ours admissionregistrationv1.ValidatingWebhookConfiguration
	Expect(env.East.Get(ctx, client.ObjectKey{Name: "driftguard"}, &ours)).To(Succeed())
	hook := ours.Webhooks[0]
	hook.Name, hook.ClientConfig.URL, hook.NamespaceSelector.MatchExpressions[0].Values = "empty.example.com", new("https://"+address), []string{app.Name}
	empty := &admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "empty"}, Webhooks: []admissionregistrationv1.ValidatingWebhook{hook}}
	Expect(env.East.Create(ctx, empty)).To(Succeed())
	DeferCleanup(func() error { return env.East.Delete(ctx, empty) })
	Eventually(func() float64 {
		Expect(app.Scale(env.East, 9, client.DryRunAll)).To(Succeed())
		return Sum(ServerMetrics(env.East), "apiserver_admission_webhook_request_total", "name="+hook.Name, "code=200")
	}).Should(BeNumerically(">", 0))
}

// alternate times two applications in turns of a block each, so that both meet the same machine.
func alternate(a, b *App, write func(app *App, n int) error) (ofA, ofB timings) {
	const blocks, size = 20, 100
	for block := range blocks {
		for app, into := range map[*App]*timings{a: &ofA, b: &ofB} {
			for n := range size {
				into.time(func() { Expect(write(app, block*size+n)).To(Succeed()) })
			}
		}
	}
	return ofA, ofB
}

func measureAdmission() {
	guarded, empty, bare := shops[0], newShop("empty"), newShop("bare")
	installEmptyWebhook(empty)

	ours, theirs := alternate(guarded, empty, func(app *App, n int) error { return app.Scale(env.East, int32(4+n%5)) })
	compare("scale write against an empty webhook, median", ours.percentile(50), theirs.percentile(50), 1.05)
	compare("the same, p99", ours.percentile(99), theirs.percentile(99), 1.25)

	calls := func() float64 {
		return Sum(ServerMetrics(env.East), "apiserver_admission_webhook_request_total", "name=workloads.driftguard.io")
	}
	before := calls()
	ours, theirs = alternate(guarded, bare, func(app *App, n int) error {
		return env.East.Patch(ctx, app.Workload("web", 0), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"n":"%d"}}}`, n)))
	})
	compare("other write against no webhook, median", ours.percentile(50), theirs.percentile(50), 1.2)
	require("webhook calls for those", fmt.Sprint(calls()-before), "", "0", calls() == before)
}
