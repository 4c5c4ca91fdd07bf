package webhook

import (
	"context"
	"net/http"
	"path"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/metrics"
)

// These carry a ruling's reason and instance to the metrics and the log, and on to the caller's audit log.
const (
	auditReason   = "reason"
	auditInstance = "instance"
)

type routeKey struct{}

// measured logs and counts a handler's answers. Dry runs are not counted, which also keeps the probes out.
func measured(handle admission.HandlerFunc) *admission.Webhook {
	return &admission.Webhook{
		WithContextFunc: func(ctx context.Context, r *http.Request) context.Context {
			return context.WithValue(ctx, routeKey{}, route(r.Pattern))
		},
		Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
			start := time.Now()
			response := handle(ctx, req)
			name, _ := ctx.Value(routeKey{}).(string)
			if name != route(enforce.ProbeRoute) {
				logAnswer(ctx, req, response)
			}
			if !ptr.Deref(req.DryRun, false) {
				metrics.Admission(name, response, v1.Reason(response.AuditAnnotations[auditReason]), time.Since(start))
			}
			return response
		}),
	}
}

// logAnswer logs each refusal, and each write that goes ahead with a ruling's warning. A dry run's
// refusal is logged too, since the plugin and Flux never follow one with the real request.
func logAnswer(ctx context.Context, req admission.Request, response admission.Response) {
	dryRun, reason := ptr.Deref(req.DryRun, false), response.AuditAnnotations[auditReason]
	if response.Allowed && (dryRun || reason == "") {
		return
	}
	cluster := v1.ClusterName("hub")
	if c, _ := ctx.Value(callerKey{}).(caller); c.member != nil {
		cluster = c.member.Name
	}
	// The library's logger has the user and the object as keys already.
	logger := log.FromContext(ctx, "instance", response.AuditAnnotations[auditInstance], "cluster", cluster, "reason", reason, "dryRun", dryRun)
	if response.Allowed {
		logger.Info("admitted with a warning", "warnings", response.Warnings)
	} else {
		logger.Info("refused", "message", response.Result.Message)
	}
}

// route is named from the pattern and not the path, which holds a member's token.
func route(pattern string) string {
	switch pattern {
	case enforce.WorkloadsRoute, enforce.ClosedRoute:
		return "workloads"
	case enforce.ProbeRoute:
		return "probe"
	default:
		return path.Base(pattern)
	}
}

func because(r Ruling, response admission.Response) admission.Response {
	response.AuditAnnotations = map[string]string{auditReason: string(r.Reason), auditInstance: r.Entry.Key().String()}
	return response
}
