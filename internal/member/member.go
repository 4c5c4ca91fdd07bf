package member

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/version"
	"driftguard.io/driftguard/internal/workload"
)

// The names of what is kept in a member. They are fixed, so that RBAC can confine the manager to them.
const (
	// ConfigurationName is that of the webhook configuration, or of the policy that refuses and its binding.
	ConfigurationName = "driftguard"
	// WarningsName is that of the policy that warns, and its binding.
	WarningsName = "driftguard-warnings"
)

// Endpoint says how to reach a member, or why that is not known.
type Endpoint struct {
	Name v1.ClusterName
	// UID is that of the object that registers the member.
	UID    types.UID
	Config *rest.Config
	Fault  *Fault
	// Revision changes whenever Config does.
	Revision string
	// KubeconfigHash is empty for a local member.
	KubeconfigHash string
	// Generation is that of the object that registers the member.
	Generation  int64
	Local       bool
	Enforcement v1.Enforcement
	// Trial is set for a member that is only read, to see whether its credentials work.
	Trial bool
	// Leaving is set once the member is being removed.
	Leaving bool
}

// Health is what the last contact with a member showed.
type Health struct {
	// Fault is nil while the cache can be trusted.
	Fault   *Fault
	Version string
	// Identity is the user name under which the member knows the manager.
	Identity string
	// KubeconfigHash and Generation say of which credentials and which registration all this is true.
	KubeconfigHash string
	Generation     int64
}

// Lost reports whether the member has stopped answering the manager, and not merely a watch.
func (h Health) Lost() bool {
	return h.Fault != nil && !h.Connecting() && h.Fault.Reason != v1.ReasonWatchStalled
}

// Condition returns the member's Connected condition.
func (h Health) Condition() metav1.Condition {
	if h.Fault != nil {
		return metav1.Condition{Type: v1.ConditionConnected, Status: metav1.ConditionFalse, Reason: string(h.Fault.Reason), Message: h.Fault.Message}
	}
	return metav1.Condition{Type: v1.ConditionConnected, Status: metav1.ConditionTrue, Reason: string(v1.ReasonConnected), Message: "the member answers and its watches are current"}
}

// Connecting reports whether the first attempt to connect has yet to end.
func (h Health) Connecting() bool { return h.Fault != nil && h.Fault.Reason == v1.ReasonConnecting }

// Member is a connection to one member. New credentials make a new Member.
type Member struct {
	Name         v1.ClusterName
	Local, Trial bool
	// Enforcement is never empty.
	Enforcement v1.Enforcement
	// Token is the secret part of the path on which the member calls the webhook.
	Token string
	// Client is nil if the member has no usable credentials.
	Client kubernetes.Interface
	// LastClient is Client, or else the last one that there was. It is only for
	// cleaning up after a member whose Secret was deleted first.
	LastClient kubernetes.Interface

	revision, kubeconfigHash string
	generation               int64
	home                     string
	dialer                   *connrotation.Dialer
	stop                     context.CancelFunc
	publish                  func(Change)
	leaving                  atomic.Bool
	health                   atomic.Pointer[Health]

	// connection is new each time the member's health changes.
	connection atomic.Uint64

	// workloads has the default kinds.
	workloads              map[*workload.Kind]*table
	extras                 extras
	namespaces, configMaps table
}

// NewClient returns a client with the settings that every call to a member uses.
func NewClient(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = "driftguard/" + version.String()
	// A client-side limit would spend admission deadlines queueing; the server has its own.
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return kubernetes.NewForConfig(config)
}

func connect(ctx context.Context, e Endpoint, kinds map[string]*workload.Kind, home string, publish func(Change)) *Member {
	// The UID is random and known to every replica, so the token needs no storage.
	sum := sha256.Sum256([]byte("driftguard.io/member-token/" + e.UID))
	m := &Member{
		Name: e.Name, Local: e.Local, Trial: e.Trial, Token: hex.EncodeToString(sum[:16]),
		Enforcement: cmp.Or(e.Enforcement, v1.EnforcementWebhook), generation: e.Generation,
		revision: e.Revision, kubeconfigHash: e.KubeconfigHash, home: home, publish: publish, extras: extras{wanted: kinds},
		dialer: connrotation.NewDialer((&net.Dialer{Timeout: callTimeout, KeepAlive: 30 * time.Second}).DialContext),
	}
	m.workloads = map[*workload.Kind]*table{}
	for _, kind := range workload.Defaults {
		m.workloads[kind] = &table{}
	}
	ctx, m.stop = context.WithCancel(ctx)
	if e.Fault != nil {
		m.health.Store(&Health{Fault: e.Fault})
		return m
	}

	config := rest.CopyConfig(e.Config)
	config.Dial = m.dialer.DialContext
	client, err := NewClient(config)
	if err != nil {
		m.health.Store(&Health{Fault: invalid("has an unusable certificate or key: %v", err)})
		return m
	}
	m.Client, m.LastClient = client, client
	m.health.Store(&Health{Fault: Faultf(v1.ReasonConnecting, "connecting")})
	go m.run(ctx)
	return m
}

// Health returns the member's health, without a call.
func (m *Member) Health() Health {
	health := *m.health.Load()
	health.KubeconfigHash, health.Generation = m.kubeconfigHash, m.generation
	return health
}

// Leaving reports whether the member is being removed.
func (m *Member) Leaving() bool { return m.leaving.Load() }

// Overridden reports whether a namespace carries the local override.
func (m *Member) Overridden(namespace string) bool {
	return m.namespace(namespace).labels.Get(v1.LabelOverride) == "true"
}

// Namespaces returns the labels of each namespace, as the watch shows them.
func (m *Member) Namespaces() map[string]labels.Labels {
	all := map[string]labels.Labels{}
	for _, r := range m.namespaces.within(metav1.NamespaceAll) {
		all[r.name] = r.labels
	}
	return all
}

// ClusterUID is that of kube-system, which lasts as long as the cluster. It is empty until the member has been read.
func (m *Member) ClusterUID() types.UID { return m.namespace(metav1.NamespaceSystem).uid }

func (m *Member) namespace(name string) row {
	if rows := m.namespaces.in(name); len(rows) > 0 {
		return rows[0]
	}
	return row{}
}

// Stamp changes whenever an instance's ConfigMap in a member may have.
type Stamp struct {
	connection uint64
	versions   string
}

// Written returns the stamp that follows once the watch shows a write of the ConfigMap.
func (s Stamp) Written(resourceVersion string) Stamp {
	return Stamp{connection: s.connection, versions: resourceVersion + " "}
}

// Stamp returns the stamp of an instance's ConfigMap, without a call.
func (m *Member) Stamp(instance string) Stamp {
	stamp := Stamp{connection: m.connection.Load()}
	for _, r := range m.configMaps.in(instance) {
		stamp.versions += r.version + " "
	}
	return stamp
}

// ParseEnforcement reads a form of enforcement in any letter case. Empty stays empty.
func ParseEnforcement(text string) (v1.Enforcement, error) {
	for _, form := range []v1.Enforcement{"", v1.EnforcementWebhook, v1.EnforcementPolicy} {
		if strings.EqualFold(strings.TrimSpace(text), string(form)) {
			return form, nil
		}
	}
	return "", fmt.Errorf("%.64q is neither Webhook nor Policy", text)
}
