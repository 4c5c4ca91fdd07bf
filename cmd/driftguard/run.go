package main

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/metrics"
	"driftguard.io/driftguard/internal/readiness"
	"driftguard.io/driftguard/internal/scheme"
	"driftguard.io/driftguard/webhook"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=create,namespace=disaster-system
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=driftguard-leader,verbs=get;update,namespace=disaster-system

func run(signalled context.Context, o options) error {
	// The members' caches outlive the manager, whose last act is to finish the requests in flight.
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()

	config, err := o.hubConfig()
	if err != nil {
		return err
	}
	clientset, err := member.NewClient(config)
	if err != nil {
		return err
	}
	mgr, err := newManager(config, o)
	if err != nil {
		return err
	}

	index, pool := &fleet.Index{}, member.NewPool(ctx, o.namespace)
	w := wiring{options: o, Manager: mgr, clientset: clientset}
	w.gate = &webhook.Gate{Fleet: index, Pool: pool, Source: o.source, Events: newRecorder(ctx, clientset, mgr.GetScheme()), Draining: signalled.Done()}
	w.enforcer = &enforce.Enforcer{
		Pool: pool, Fleet: index, Source: o.source, Namespace: o.namespace,
		URL: o.memberURL, Service: o.service, ServicePort: o.servicePort, CAFile: filepath.Join(o.certDir, "ca.crt"), Autoscalers: o.autoscalers,
	}
	w.checker = &readiness.Checker{Gatherer: w.gatherer(o.readinessInterval / 5), Fleet: index, Pool: pool, Interval: o.readinessInterval}
	hubServer := mgr.GetWebhookServer()
	w.gate.RegisterMemberRoutes(hubServer)
	o.source.Attach(fleet.Hub{
		Namespace: o.namespace, AllowUnsafeKubeconfig: o.allowUnsafeKubeconfig, Config: config,
		Client: mgr.GetClient(), Cache: mgr.GetCache(), Live: mgr.GetAPIReader(), Fleet: index, Pool: pool, Events: w.gate.Events,
	})
	w.gate.RegisterSourceRoutes(hubServer)
	if native, ok := o.source.(*hub.Source); ok {
		if err := w.native(ctx, native); err != nil {
			return err
		}
	}

	if err := errors.Join(
		o.source.Setup(ctx, mgr),
		w.enforcer.Setup(mgr),
		w.checker.Setup(mgr),
		(&metrics.Collector{Fleet: index, Pool: pool, Enforcer: w.enforcer, Checker: w.checker, Hub: mgr.GetClient(), CertDir: o.certDir, Elected: mgr.Elected()}).Register(),
		w.listenForMembers(),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("hub-listener", hubServer.StartedChecker()),
		mgr.AddReadyzCheck("serving", serving(signalled, pool)),
	); err != nil {
		return err
	}

	running, drained := context.WithCancel(ctx)
	defer drained()
	context.AfterFunc(signalled, func() { time.AfterFunc(o.shutdownDelay, drained) })
	return mgr.Start(running)
}

// listenForMembers opens no port that no member has been told of.
func (w wiring) listenForMembers() error {
	if w.memberURL == "" {
		return nil
	}
	server := newServer(w.memberAddress, w.certDir)
	w.gate.RegisterMemberRoutes(server)
	return errors.Join(w.Add(server), w.AddReadyzCheck("member-listener", server.StartedChecker()))
}

func newManager(config *rest.Config, o options) (manager.Manager, error) {
	var watched map[string]cache.Config
	if o.source.Namespaced() {
		watched = map[string]cache.Config{o.namespace: {}}
	}
	return manager.New(config, manager.Options{
		Scheme: scheme.New(),
		Cache: cache.Options{
			DefaultNamespaces: watched,
			DefaultTransform:  cache.TransformStripManagedFields(),
		},
		Client:                        client.Options{FieldOwner: v1.FieldManager},
		WebhookServer:                 newServer(o.hubAddress, o.certDir),
		Metrics:                       metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress:        o.probeAddress,
		PprofBindAddress:              o.pprof,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              "driftguard-leader",
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
	})
}

func newServer(at address, certDir string) ctrlwebhook.Server {
	return ctrlwebhook.NewServer(ctrlwebhook.Options{Host: at.host, Port: at.port, CertDir: certDir})
}

// newRecorder limits events per object and reason, so that a flood of refusals
// cannot crowd out the write that caused the drift.
func newRecorder(ctx context.Context, clientset kubernetes.Interface, kinds *runtime.Scheme) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		BurstSize: 25, QPS: 0.1,
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: clientset.CoreV1().Events("")})
	return broadcaster.NewRecorder(kinds, corev1.EventSource{Component: "driftguard"})
}

// serving passes once every member has answered or failed to, and until SIGTERM.
// A member that joins later does not take every replica out of its Service at once.
func serving(signalled context.Context, pool *member.Pool) healthz.Checker {
	var loaded atomic.Bool
	connecting := func(m *member.Member) bool { return m.Health().Connecting() }
	return func(*http.Request) error {
		switch {
		case signalled.Err() != nil:
			return errors.New("draining")
		case !loaded.Load() && (!pool.Loaded() || slices.ContainsFunc(pool.All(), connecting)):
			return errors.New("loading the instances and the members")
		}
		loaded.Store(true)
		return nil
	}
}
