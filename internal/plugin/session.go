package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/scheme"
	"driftguard.io/driftguard/internal/sources"
)

const (
	fieldManager = "kubectl-driftguard"
	// requestTimeout applies unless --request-timeout is given: in an outage, a hang says nothing.
	requestTimeout = 20 * time.Second
	pollInterval   = 200 * time.Millisecond
)

// session is one run of the plugin.
type session struct {
	*console

	flags      *genericclioptions.ConfigFlags
	sourceName string
	sources    sources.List
	attach     sync.Once
	// current is the cluster of --context, once connected.
	current *cluster
}

// cluster is a connection with the user's own credentials.
type cluster struct {
	client.Client

	config    *rest.Config
	clientset kubernetes.Interface
}

func (s *session) namespace() string { return cmp.Or(*s.flags.Namespace, v1.DefaultNamespace) }

func (s *session) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace(), Name: name}
}

// hub returns the cluster of --context. Only cleanup and promote point that at a member.
func (s *session) hub() (c *cluster, err error) {
	if s.current == nil {
		s.current, err = s.connect(s.flags.ToRESTConfig())
	}
	return s.current, err
}

func (s *session) inContext(name string) (*cluster, error) {
	config, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	if config.Contexts[name] == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q", name)
	}
	return s.connect(clientcmd.NewNonInteractiveClientConfig(config, name, &clientcmd.ConfigOverrides{}, s.flags.ToRawKubeConfigLoader().ConfigAccess()).ClientConfig())
}

func (s *session) connect(config *rest.Config, err error) (*cluster, error) {
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, cmp.Or(config.Timeout, requestTimeout), s.console
	c := &cluster{config: config}
	if c.Client, err = client.New(config, client.Options{Scheme: scheme.New(), FieldOwner: fieldManager}); err != nil {
		return nil, err
	}
	if c.clientset, err = member.NewClient(config); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *session) instances(ctx context.Context) ([]v1.DisasterInstance, error) {
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	instances, err := from.Instances(ctx)
	return instances, explainNoCRD(err)
}

func (s *session) instance(ctx context.Context, name string) (*v1.DisasterInstance, error) {
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	di, err := from.Instance(ctx, s.key(name))
	err = explainNoCRD(err)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("there is no DisasterInstance %s. List them with: kubectl driftguard status", s.key(name))
	}
	return di, err
}

func explainNoCRD(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("driftguard is not installed in this cluster; is --context the hub's?")
	}
	return err
}

// await polls until done, and rides out errors: the hub may be having the same bad day.
func await(ctx context.Context, timeout time.Duration, done func(context.Context) (bool, error)) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		ok, err := done(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return ok && err == nil, nil
	})
	if err != nil && last != nil {
		return last
	}
	return err
}
