package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/enforce"
	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/sources"
	"driftguard.io/driftguard/internal/version"
)

type options struct {
	kubeconfig, namespace string
	allowUnsafeKubeconfig bool
	sourceName            string
	sources               sources.List
	// source is the one that sourceName names, once the options are validated.
	source    fleet.Source
	verbosity int

	hubAddress, memberAddress           address
	metricsAddress, probeAddress, pprof string
	certDir, memberURL, service         string
	servicePort                         int32
	autoscalers                         []string
	leaderElect                         bool
	readinessInterval                   time.Duration
	keepOperations                      uint16
	shutdownDelay                       time.Duration
}

func (o *options) bind(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&o.kubeconfig, "kubeconfig", "", "the hub's kubeconfig, when not running in it")
	f.StringVar(&o.namespace, "namespace", v1.DefaultNamespace, "driftguard's namespace, on the hub and in members")
	f.BoolVar(&o.allowUnsafeKubeconfig, "allow-unsafe-kubeconfig", false, "let a member's kubeconfig run a program or read a local file")
	o.sources = sources.All(f)
	f.StringVar(&o.sourceName, "source", o.sources[0].Name(), "whose instances to guard: "+o.sources.Names())
	f.IntVar(&o.verbosity, "verbosity", 0, "how much to log, from 0 to 5")

	f = root.Flags()
	o.hubAddress, o.memberAddress = address{port: 9443}, address{port: 9444}
	f.Var(&o.hubAddress, "webhook-bind-address", "the listener that the hub calls")
	f.Var(&o.memberAddress, "member-webhook-bind-address", "the listener that remote members call")
	f.StringVar(&o.memberURL, "member-webhook-url", "", "the https URL at which remote members reach that listener; without one it is off, and they must enforce by policy")
	f.StringSliceVar(&o.autoscalers, "autoscalers", enforce.DefaultAutoscalers, "the users whose changes between non-zero counts are never judged")
	f.StringVar(&o.service, "webhook-service", "driftguard-webhook", "the Service that a local member calls")
	f.Int32Var(&o.servicePort, "webhook-service-port", 443, "that Service's port")
	f.StringVar(&o.certDir, "cert-dir", "/etc/driftguard/tls", "the folder with tls.crt, tls.key and ca.crt")
	f.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "the listener for /metrics; 0 turns it off")
	f.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "the listener for /healthz and /readyz")
	f.StringVar(&o.pprof, "pprof-bind-address", "", "the listener for /debug/pprof; off if empty")
	f.BoolVar(&o.leaderElect, "leader-elect", true, "elect one replica to run the controllers; turn off only with a single replica")
	f.DurationVar(&o.readinessInterval, "readiness-interval", 5*time.Minute, "how often to run the failover readiness checks; 0 runs them only before a failover")
	f.Uint16Var(&o.keepOperations, "keep-operations", 20, "how many finished operations to keep of each instance")
	f.DurationVar(&o.shutdownDelay, "shutdown-delay", 5*time.Second, "how long to keep serving, unready, after SIGTERM")
}

func (o *options) validate() error {
	if problems := validation.IsDNS1123Label(o.namespace); len(problems) > 0 {
		return fmt.Errorf("--namespace: %s", strings.Join(problems, "; "))
	}
	source, err := o.sources.Named(o.sourceName)
	if err != nil {
		return err
	}
	o.source = source
	if err := source.CheckFlags(); err != nil {
		return err
	}
	for n, name := range o.autoscalers {
		if o.autoscalers[n] = strings.TrimSpace(name); o.autoscalers[n] == "" {
			return errors.New("--autoscalers has an empty name")
		}
	}
	if o.readinessInterval < 0 {
		return errors.New("--readiness-interval must not be negative")
	}
	if o.verbosity < 0 || o.verbosity > 5 {
		// From 6 up the Kubernetes client logs URLs, headers and bodies.
		return errors.New("--verbosity must be from 0 to 5")
	}
	if u, err := url.Parse(o.memberURL); o.memberURL != "" && (err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "") {
		return errors.New("--member-webhook-url must look like https://host:port, with no user, query or fragment")
	}
	return nil
}

func (o *options) hubConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("loading the hub's kubeconfig: %w", err)
	}
	config.QPS, config.UserAgent = -1, "driftguard/"+version.String()
	return config, nil
}

// address is a flag of the form host:port.
type address struct {
	host string
	port int
}

func (a *address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

func (*address) Type() string { return "host:port" }

func (a *address) Set(value string) error {
	host, port, err := net.SplitHostPort(value)
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return errors.New("the port must be from 1 to 65535")
	}
	a.host, a.port = host, int(number)
	return nil
}
