package plugin

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "driftguard.io/driftguard/api/v1"
)

// annotationFromContext lists the parts of a stored route that nobody chose, and that follow the context when join is run again.
const annotationFromContext = "driftguard.io/from-context"

// route is the way from the hub to a member, which need not be the user's own.
type route struct {
	server, proxy string
	fromContext   []string
}

// chooseRoute takes each part from its flag, else from the route that has worked, else from the context.
func (s *session) chooseRoute(ctx context.Context, stored *v1.MemberCluster, o joinOptions) (route, error) {
	config, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return route{}, err
	}
	own := config.Clusters[config.Contexts[o.context].Cluster]
	var last route
	if stored.Status.KubernetesVersion != "" && stored.Spec.KubeconfigSecretRef != nil && !o.replace {
		if last, err = s.storedRoute(ctx, *stored.Spec.KubeconfigSecretRef); err != nil {
			return route{}, err
		}
	}

	var r route
	choose := func(flag string, given *string, before, ofContext string) string {
		switch {
		case given != nil:
			return *given
		case last.server != "" && !slices.Contains(last.fromContext, flag) && before != ofContext:
			s.say("Keeping the %s that the hub uses for %s, which is not the context's. --%[1]s changes it.", flag, stored.Name)
			return before
		default:
			r.fromContext = append(r.fromContext, flag)
			return ofContext
		}
	}
	var server *string
	if o.server != "" {
		server = &o.server
	}
	r.server = choose("server", server, last.server, own.Server)
	r.proxy = choose("proxy-url", o.proxy, last.proxy, own.ProxyURL)
	return r, nil
}

// storedRoute returns an empty route if the Secret is gone or holds no kubeconfig, which join is there to mend.
func (s *session) storedRoute(ctx context.Context, ref v1.SecretKeyRef) (route, error) {
	var secret corev1.Secret
	if err := s.current.Get(ctx, s.key(ref.Name), &secret); err != nil {
		return route{}, client.IgnoreNotFound(err)
	}
	cluster := clusterIn(secret.Data[ref.Key])
	if cluster == nil {
		return route{}, nil
	}
	return route{server: cluster.Server, proxy: cluster.ProxyURL, fromContext: strings.Split(secret.Annotations[annotationFromContext], ",")}, nil
}

func clusterIn(kubeconfig []byte) *clientcmdapi.Cluster {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil
	}
	for name, context := range config.Contexts {
		if name == config.CurrentContext || len(config.Contexts) == 1 {
			return config.Clusters[context.Cluster]
		}
	}
	return nil
}
