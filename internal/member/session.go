package member

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

// One interval and two timeouts make 11 s, inside the 15 s in which a lost member must be Unknown.
const (
	heartbeatInterval = 3 * time.Second
	callTimeout       = 4 * time.Second
)

// reconnecting stops growing at 8 s and a quarter, because an old primary that returns is not fenced before the next attempt.
var reconnecting = wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.25, Steps: 3}

var connections atomic.Uint64

func (m *Member) run(ctx context.Context) {
	logger := log.FromContext(ctx).WithValues("cluster", m.Name)
	for backoff := reconnecting; ; {
		began := time.Now()
		fault := Classify(m.session(ctx))
		if ctx.Err() != nil {
			break
		}
		m.dialer.CloseAll()
		health := m.Health()
		if health.Fault == nil && time.Since(began) > heartbeatInterval {
			backoff = reconnecting
		}
		// Only a new cause is news: the text of a retry differs in ports and times.
		if health.Fault == nil || health.Fault.Reason != fault.Reason {
			logger.Info("member lost", "reason", fault.Reason, "cause", fault.Message)
			health.Fault = fault
			m.setHealth(health)
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
	// Calls that began on these credentials get their time to finish.
	time.AfterFunc(callTimeout, m.dialer.CloseAll)
}

func (m *Member) setHealth(health Health) {
	// A member that comes back may have come back from a backup.
	m.connection.Store(connections.Add(1))
	m.health.Store(&health)
	m.publish(Change{Cluster: m.Name, Kind: HealthChanged})
}

// session keeps the cache trusted for as long as it can, and returns why it no longer is.
func (m *Member) session(ctx context.Context) error {
	health, err := m.identify(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return m.heartbeat(ctx) })
	group.Go(func() error {
		previous := m.Health().Fault
		for _, f := range m.feeds() {
			if err := f.load(ctx); err != nil {
				return err
			}
			// After a stall, a list proves nothing: a watch has to end on time first.
			if previous == errStalled {
				if err := f.round(ctx, time.Second); err != nil {
					return err
				}
			}
			group.Go(func() error { return f.follow(ctx) })
		}
		for _, f := range m.optionalFeeds() {
			loaded := f.load(ctx) == nil
			group.Go(func() error {
				f.persist(ctx, loaded)
				return nil
			})
		}
		m.startExtras(ctx)
		if ctx.Err() == nil {
			log.FromContext(ctx).Info("member connected", "cluster", m.Name, "version", health.Version)
			m.setHealth(health)
		}
		return nil
	})
	return group.Wait()
}

func (m *Member) namespaceChanged(namespace string, minor bool) {
	m.publish(Change{Cluster: m.Name, Kind: NamespaceChanged, Namespace: namespace, Minor: minor})
}

func (m *Member) feeds() []*feed {
	var all []*feed
	for _, kind := range workload.Defaults {
		l := kindLister(m.Client, kind, kind.Resource, metav1.NamespaceAll, metav1.ListOptions{})
		all = append(all, &feed{lister: l, table: m.workloads[kind], changed: m.namespaceChanged})
	}
	return append(all, &feed{lister: newLister(m.Client.CoreV1().Namespaces(), metav1.ListOptions{}), table: &m.namespaces, changed: m.namespaceChanged})
}

// optionalFeeds may fail without ending the session: a member that cannot be enforced
// can still be read, and an older role has no right to watch ConfigMaps.
func (m *Member) optionalFeeds() []*feed {
	all := []*feed{{
		lister: newLister(m.Client.CoreV1().ConfigMaps(m.home), metav1.ListOptions{LabelSelector: v1.LabelInstance}),
		table:  &m.configMaps,
		changed: func(instance string, _ bool) {
			m.publish(Change{Cluster: m.Name, Kind: ConfigMapChanged, Instance: instance})
		},
	}}
	for _, l := range m.configurations() {
		all = append(all, &feed{lister: l, table: &table{}, changed: func(string, bool) { m.publish(Change{Cluster: m.Name, Kind: ConfigurationChanged}) }})
	}
	return all
}

// configurations are the objects that make the member refuse a write.
func (m *Member) configurations() []lister {
	admission, ours := m.Client.AdmissionregistrationV1(), metav1.ListOptions{FieldSelector: "metadata.name=" + ConfigurationName}
	if m.Enforcement == v1.EnforcementPolicy {
		return []lister{newLister(admission.ValidatingAdmissionPolicies(), ours), newLister(admission.ValidatingAdmissionPolicyBindings(), ours)}
	}
	return []lister{newLister(admission.ValidatingWebhookConfigurations(), ours)}
}

func (m *Member) identify(ctx context.Context) (Health, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	version, err := ServerVersion(ctx, m.Client)
	if err != nil {
		return Health{}, err
	}
	identity, err := WhoAmI(ctx, m.Client)
	return Health{Version: version, Identity: identity}, err
}

// ServerVersion returns the version of a cluster's API server.
func ServerVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	info, err := client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

// WhoAmI returns the user name under which a cluster knows the client.
func WhoAmI(ctx context.Context, client kubernetes.Interface) (string, error) {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}

// heartbeat makes a real read, which unlike /readyz also fails once the manager's rights are gone.
func (m *Member) heartbeat(ctx context.Context) error {
	beat := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err := m.Client.AppsV1().Deployments(m.home).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}
	return wait.PollUntilContextCancel(ctx, heartbeatInterval, false, func(ctx context.Context) (bool, error) {
		if beat(ctx) == nil {
			return false, nil
		}
		return false, beat(ctx)
	})
}
