// Package sandbox runs a hub and its members as real API servers on loopback,
// with the real manager binary. Nodes, the cluster network and cert-manager are stood in for.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "driftguard.io/driftguard/api/v1"
)

// Options say where things are. All paths are absolute.
type Options struct {
	// Root is the repository, and Dir the folder for the sandbox's state and logs.
	Root, Dir string
	// Assets holds the Kubernetes binaries, and WestAssets those of west if they differ.
	Assets, WestAssets string
	// Bin holds driftguard and kubectl-driftguard. It is Root/bin if empty.
	Bin string
	// NoNodes leaves out the stand-in for the nodes.
	NoNodes bool
	// Enforcement is that of the members that are registered from now on. With Policy the manager gets no member URL.
	Enforcement v1.Enforcement
}

// Sandbox is a hub and the members east and west.
type Sandbox struct {
	Options

	Hub, East, West *Cluster
	Manager         *Manager
	// Kubeconfig has an admin context for each cluster.
	Kubeconfig string
	// HubWebhook and MemberWebhook are the addresses that the hub and the members call.
	HubWebhook, MemberWebhook string
	// CertDir holds the webhook's certificate.
	CertDir string

	clusters []*Cluster
	managers []*Manager
}

// New starts three empty clusters. The caller stops the sandbox even if there is an error.
func New(ctx context.Context, o Options) (*Sandbox, error) {
	o.Bin = cmp.Or(o.Bin, filepath.Join(o.Root, "bin"))
	s := &Sandbox{
		Options: o, Kubeconfig: filepath.Join(o.Dir, "kubeconfig"), CertDir: filepath.Join(o.Dir, "tls"),
		HubWebhook: FreeAddress(), MemberWebhook: FreeAddress(),
	}
	clusters, err := s.AddClusters(ctx, "hub", "east", "west")
	if err == nil {
		s.Hub, s.East, s.West = clusters[0], clusters[1], clusters[2]
	}
	return s, err
}

// AddClusters starts more clusters, side by side, and adds them to the kubeconfig.
func (s *Sandbox) AddClusters(ctx context.Context, names ...string) ([]*Cluster, error) {
	first := len(s.clusters)
	for _, name := range names {
		assets := s.Assets
		if name == "west" {
			assets = cmp.Or(s.WestAssets, assets)
		}
		c, err := newCluster(s.Dir, name, assets)
		if err != nil {
			return nil, err
		}
		s.clusters = append(s.clusters, c)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range s.clusters[first:] {
		group.Go(func() error {
			if err := c.etcd.Start(); err != nil {
				return fmt.Errorf("%w; KUBEBUILDER_ASSETS must hold etcd, kube-apiserver and kubectl", err)
			}
			err := c.StartAPIServer(ctx)
			if err == nil && !s.NoNodes {
				c.startNodes(workloadResync, c.runWorkloads)
			}
			return err
		})
	}
	config := clientcmdapi.NewConfig()
	for _, c := range s.clusters {
		c.addContext(config, c.Config.Host, c.Config.BearerToken)
	}
	return s.clusters[first:], errors.Join(group.Wait(), clientcmd.WriteToFile(*config, s.Kubeconfig))
}

// Up installs driftguard, pairs east with west, and returns when both are Enforcing.
func (s *Sandbox) Up(ctx context.Context) error { return s.UpWith(ctx) }

// UpWith is Up with more arguments for the manager.
func (s *Sandbox) UpWith(ctx context.Context, extra ...string) error {
	return Steps(
		func() error { return s.Install(ctx, "config/default") },
		func() error { return s.Join(ctx, s.East, s.East.Config.Host) },
		func() error { return s.Join(ctx, s.West, s.West.Config.Host) },
		func() error { return s.Pair(ctx, "east", "west") },
		func() error { return s.StartManager(ctx, extra...) },
		func() error { return s.AwaitEnforcing(ctx, "east", "west") },
	)
}

// StartControllers runs the real kube-controller-manager in every cluster, and returns when each has made a pod.
func (s *Sandbox) StartControllers(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(s.Assets, "kube-controller-manager")); err != nil {
		return fmt.Errorf("real controllers need kube-controller-manager, which test/assets.sh fetches if micromamba is installed: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range s.clusters {
		group.Go(func() error {
			if _, err := c.StartControllers(); err != nil {
				return err
			}
			return c.awaitControllers(ctx)
		})
	}
	return group.Wait()
}

// Steps runs functions until one fails.
func Steps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Command prepares one of the assets, such as kubectl or helm, with the sandbox's kubeconfig and the plugin on its PATH.
func (s *Sandbox) Command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.Assets, binary), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig, "KUBECACHEDIR="+filepath.Join(s.Dir, "cache"),
		"PATH="+s.Bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

// Stop ends every process that the sandbox started.
func (s *Sandbox) Stop() {
	for _, m := range s.managers {
		m.Kill()
	}
	for _, c := range s.clusters {
		c.stop()
	}
}
