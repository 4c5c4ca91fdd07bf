package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/remember"
)

// deadHub is a hub that cannot be read, which leaves the handlers with the request and the index.
type deadHub struct{ client.Reader }

var errDead = errors.New("no hub")

func (deadHub) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errDead
}

func (deadHub) List(context.Context, client.ObjectList, ...client.ListOption) error { return errDead }

// addCorpus adds the inputs that fuzzing has found to reach new code. Each line has a route and a body, quoted as in Go.
func addCorpus(f *testing.F) {
	corpus, err := os.ReadFile("testdata/corpus.txt")
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(corpus)) {
		quotedRoute, quotedBody, _ := strings.Cut(strings.TrimSpace(line), "\t")
		route, _, _, routeErr := strconv.UnquoteChar(quotedRoute[1:], '\'')
		body, bodyErr := strconv.Unquote(quotedBody)
		if err := errors.Join(routeErr, bodyErr); err != nil {
			f.Fatal(line, err)
		}
		f.Add(uint8(route), []byte(body))
	}
}

// FuzzAdmission sends any bytes to every route of a manager with one locked instance.
func FuzzAdmission(f *testing.F) {
	log.SetLogger(logr.Discard())
	source := &hub.Source{Hub: fleet.Hub{Namespace: v1.DefaultNamespace, Live: deadHub{}}}
	gate := &Gate{Fleet: &fleet.Index{}, Pool: member.NewPool(f.Context(), source.Namespace), Source: source, Events: &record.FakeRecorder{}}
	gate.Pool.Set([]member.Endpoint{{Name: "west", Fault: member.Faultf(v1.ReasonUnreachable, "lost")}})

	const instance = `{"metadata":{"name":"shop","namespace":"disaster-system","annotations":{"driftguard.io/override-until":"2020-01-01T00:00:00Z"}},
		"spec":{"config":"c","namespaces":["shop"],"labelSelector":{"matchExpressions":[{"key":"a","operator":"NotIn","values":["b"]}]},
		"sync":{"window":"5m","cronJobs":[{"name":"copy","fromCluster":"east"}]}},
		"status":{"fsmState":"Failed","reason":"RoleDriftDetected","lockedBy":"RoleReversed","primaryCluster":"east","secondaryCluster":"west"}}`
	var di v1.DisasterInstance
	if err := json.Unmarshal([]byte(instance), &di); err != nil {
		f.Fatal(err)
	}
	entry, err := source.Compile(f.Context(), &di, source.Live)
	if err != nil {
		f.Fatal(err)
	}
	gate.Fleet.Set(types.NamespacedName{Namespace: di.Namespace, Name: di.Name}, entry)

	h := &Hub{Gate: gate, Objects: source, Store: &remember.Store{Pool: gate.Pool}, Identity: "manager"}
	workload := func(ctx context.Context, req admission.Request) admission.Response {
		return gate.workload(ctx, caller{member: gate.Pool.Get("west")}, req)
	}
	var routes []http.Handler
	for _, handle := range []admission.HandlerFunc{workload, h.operation, h.instance, h.status, h.inUse, h.job} {
		routes = append(routes, gate.Serve(handle))
	}

	const web = `{"metadata":{"name":"web","labels":{"a":"c"}},"spec":{"replicas":3}}`
	for _, seed := range []struct {
		route                           uint8
		namespace, request, old, object string
	}{
		{0, "shop", `"operation":"UPDATE","resource":{"group":"apps","resource":"deployments"},"subResource":"scale"`, `{"metadata":{"name":"web"},"spec":{}}`, web},
		{0, "shop", `"operation":"CREATE","resource":{"group":"apps","resource":"statefulsets"},"dryRun":true`, "null", web},
		{0, "shop", `"operation":"DELETE","resource":{"group":"apps","resource":"deployments"}`, web, "null"},
		{0, "shop", `"operation":"DELETE","resource":{"group":"apps","resource":"deployments"},"subResource":"scale"`, web, "null"},
		{1, "disaster-system", `"operation":"CREATE"`, "null", `{"spec":{"instanceName":"shop","operationType":"failover"}}`},
		{2, "disaster-system", `"operation":"UPDATE"`, "{}", instance},
		{2, "disaster-system", `"operation":"DELETE"`, instance, "null"},
		{2, "disaster-system", `"operation":"DELETE"`, strings.Replace(instance, `"Failed"`, `"FailingOver"`, 1), "null"},
		{2, "disaster-system", `"operation":"UPDATE"`, instance, strings.Replace(instance, `["shop"]`, `["other"]`, 1)},
		{3, "disaster-system", `"operation":"UPDATE","userInfo":{"username":"me"}`, instance, instance},
		{4, "", `"operation":"DELETE","kind":{"kind":"MemberCluster"}`, web, "null"},
		{5, "disaster-system", `"operation":"CREATE"`, "null", `{"metadata":{"ownerReferences":[{"kind":"CronJob","name":"copy"}]}}`},
	} {
		f.Add(seed.route, fmt.Appendf(nil, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","namespace":%q,%s,"oldObject":%s,"object":%s}}`,
			seed.namespace, seed.request, seed.old, seed.object))
	}

	addCorpus(f)

	f.Fuzz(func(t *testing.T, route uint8, body []byte) {
		request, recorder := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		routes[int(route)%len(routes)].ServeHTTP(recorder, request)

		var review admissionv1.AdmissionReview
		if err := json.Unmarshal(recorder.Body.Bytes(), &review); err != nil || review.Response == nil {
			t.Fatalf("no admission response in %q: %v", recorder.Body, err)
		}
		// A recovered panic is a 500, and a 409 or 422 would make some clients delete the workload.
		switch result := review.Response.Result; {
		case review.Response.Allowed:
			if why := mustRefuse(int(route)%len(routes), body); why != "" {
				t.Fatalf("admitted %s", why)
			}
		case result.Message == "":
			t.Fatal("a refusal gives no reason")
		case result.Code != http.StatusBadRequest && result.Code != http.StatusForbidden && result.Code != http.StatusServiceUnavailable:
			t.Fatalf("status %d: %s", result.Code, result.Message)
		}
	})
}
