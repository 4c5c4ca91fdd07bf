package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
)

// Manager is one replica of the real manager binary, and the addresses that it listens on.
type Manager struct {
	*Process

	HubWebhook, MemberWebhook, Metrics, Health string
}

// NewManager prepares a replica with the arguments and the ServiceAccount of the
// hub's Deployment. Only addresses and paths are added, and then the extra arguments.
func (s *Sandbox) NewManager(ctx context.Context, name, hubWebhook, memberWebhook string, extra ...string) (*Manager, error) {
	var deployment appsv1.Deployment
	if err := s.Hub.Get(ctx, client.ObjectKey{Namespace: v1.DefaultNamespace, Name: "driftguard"}, &deployment); err != nil {
		return nil, err
	}
	pod := deployment.Spec.Template.Spec
	kubeconfig, err := s.AccountKubeconfig(ctx, pod.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	m := &Manager{HubWebhook: hubWebhook, MemberWebhook: memberWebhook, Metrics: FreeAddress(), Health: FreeAddress()}
	var url []string
	if s.Enforcement != v1.EnforcementPolicy {
		url = []string{"--member-webhook-url=https://" + s.MemberWebhook}
	}
	m.Process = newProcess(s.Dir, name, filepath.Join(s.Bin, "driftguard"), slices.Concat(
		url,
		pod.Containers[0].Args,
		[]string{
			"--kubeconfig=" + kubeconfig, "--cert-dir=" + s.CertDir, fmt.Sprint("--webhook-service-port=", port(s.HubWebhook)),
			"--webhook-bind-address=" + hubWebhook, "--member-webhook-bind-address=" + memberWebhook,
			"--metrics-bind-address=" + m.Metrics, "--health-probe-bind-address=" + m.Health,
		}, extra)...)
	s.managers = append(s.managers, m)
	return m, nil
}

// AccountKubeconfig writes the hub's kubeconfig of a ServiceAccount, as a pod would have it, and returns its path.
func (s *Sandbox) AccountKubeconfig(ctx context.Context, account string) (string, error) {
	token, err := s.Hub.Token(ctx, account)
	if err != nil {
		return "", err
	}
	path := filepath.Join(s.Dir, account+".kubeconfig")
	return path, os.WriteFile(path, s.Hub.Kubeconfig(s.Hub.Config.Host, token), 0o600)
}

// StartManager starts the sandbox's single replica. It holds no election, so that it leads at once after a kill.
func (s *Sandbox) StartManager(ctx context.Context, extra ...string) (err error) {
	extra = append([]string{"--leader-elect=false", "--shutdown-delay=0"}, extra...)
	if s.Manager, err = s.NewManager(ctx, "driftguard", s.HubWebhook, s.MemberWebhook, extra...); err != nil {
		return err
	}
	return s.Manager.Run(ctx)
}

// Run starts the replica and waits until it is ready.
func (m *Manager) Run(ctx context.Context) error {
	if err := m.Start(); err != nil {
		return err
	}
	return m.awaitOK(ctx, http.DefaultClient, "http://"+m.Health+"/readyz")
}
