package member

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "driftguard.io/driftguard/api/v1"
)

var yamlLine = regexp.MustCompile(`yaml: (line \d+)`)

// ParseKubeconfig loads a member's kubeconfig. Unless allowUnsafe is set it refuses
// one that would make the manager run a program or read one of its own files.
func ParseKubeconfig(data []byte, allowUnsafe bool) (*rest.Config, *Fault) {
	config, err := clientcmd.Load(data)
	if err != nil {
		// The parser's error can quote the file, and so a credential.
		if at := yamlLine.FindStringSubmatch(err.Error()); at != nil {
			return nil, invalid("is not valid YAML, at %s", at[1])
		}
		return nil, invalid("is malformed: expected YAML or JSON of kind Config, with base64 only in its *-data fields")
	}
	if config.CurrentContext == "" && len(config.Contexts) == 1 {
		config.CurrentContext = slices.Collect(maps.Keys(config.Contexts))[0]
	}
	context := config.Contexts[config.CurrentContext]
	if context == nil {
		return nil, invalid("has no current-context that names one of its %d contexts", len(config.Contexts))
	}
	cluster, user := config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
	if cluster == nil || user == nil {
		return nil, invalid("lacks the cluster or the user of context %.64q", config.CurrentContext)
	}
	if field := unsafeField(cluster, user); field != "" && !allowUnsafe {
		return nil, invalid("uses %s, which runs a program or reads a local file; embed the credentials, or start the manager with --allow-unsafe-kubeconfig", field)
	}
	if server, err := url.Parse(cluster.Server); err != nil || server.Host == "" || server.User != nil {
		return nil, invalid("needs a server URL such as https://host:6443, with no user or password in it")
	}
	user.Token = strings.TrimSpace(user.Token)

	restConfig, err := clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if err != nil {
		return nil, invalid("is inconsistent: check its proxy-url, that its files exist, and that the user has one complete way to authenticate")
	}
	return restConfig, nil
}

// KubeconfigHash tells one kubeconfig from the next, and is too short to stand for a credential. It is empty for none.
func KubeconfigHash(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:4])
}

func unsafeField(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) string {
	switch {
	case user.Exec != nil:
		return "exec"
	case user.AuthProvider != nil:
		return "auth-provider"
	case user.TokenFile != "":
		return "tokenFile"
	case user.ClientCertificate != "":
		return "client-certificate"
	case user.ClientKey != "":
		return "client-key"
	case cluster.CertificateAuthority != "":
		return "certificate-authority"
	}
	return ""
}

func invalid(format string, args ...any) *Fault {
	return Faultf(v1.ReasonInvalidKubeconfig, "the kubeconfig "+format, args...)
}
