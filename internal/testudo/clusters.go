package testudo

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

// farewell is how long a deleted Cluster's connection is kept, to remove the webhook. We may put no finalizer on it.
const farewell = 30 * time.Second

type cluster struct {
	Spec struct {
		KubeConfig string `json:"kubeConfig"`
		Endpoint   string `json:"endpoint"`
		Token      string `json:"token"`
	} `json:"spec"`
}

// Endpoints returns the way to every Cluster.
func (s *Source) Endpoints(ctx context.Context) ([]member.Endpoint, error) {
	objects, err := KindCluster.List(ctx, s.Cache, "")
	var endpoints []member.Endpoint
	for n := range objects {
		object := &objects[n]
		e := member.Endpoint{Name: v1.ClusterName(object.GetName()), UID: object.GetUID(), Leaving: object.GetDeletionTimestamp() != nil}
		c, err := decode[cluster](object)
		if err != nil {
			e.Fault = member.Faultf(v1.ReasonInvalidKubeconfig, "spec.kubeConfig, spec.endpoint and spec.token must be strings")
		} else {
			e.Config, e.Fault = s.credentials(c)
		}
		if e.Enforcement, err = member.ParseEnforcement(object.GetAnnotations()[v1.AnnotationEnforcement]); err != nil {
			log.FromContext(ctx).Error(err, "the annotation "+v1.AnnotationEnforcement+" is passed over", "cluster", e.Name)
		}
		e.Revision = fmt.Sprint(e.UID, e.Enforcement, sha256.Sum256(fmt.Append(nil, c.Spec)))
		endpoints = append(endpoints, e)
	}
	return endpoints, err
}

func (s *Source) credentials(c *cluster) (*rest.Config, *member.Fault) {
	spec := c.Spec
	if spec.KubeConfig != "" {
		kubeconfig, err := base64.StdEncoding.DecodeString(strings.TrimSpace(spec.KubeConfig))
		if err != nil {
			return nil, member.Faultf(v1.ReasonInvalidKubeconfig, "spec.kubeConfig is not base64")
		}
		return member.ParseKubeconfig(kubeconfig, s.AllowUnsafeKubeconfig)
	}

	server, err := url.Parse(strings.TrimSpace(spec.Endpoint))
	if err != nil || server.Scheme != "https" || server.User != nil || spec.Token == "" {
		return nil, member.Faultf(v1.ReasonInvalidKubeconfig, "the Cluster needs spec.kubeConfig, or an https spec.endpoint with spec.token")
	}
	if !s.skipTLSVerify {
		return nil, member.Faultf(v1.ReasonBadCertificate, "a Cluster with spec.token has no CA to verify its server by; give it spec.kubeConfig, or pass --testudo-insecure-skip-tls-verify")
	}
	// A JWT has dots, which base64 has not.
	token := strings.TrimSpace(spec.Token)
	if decoded, err := base64.StdEncoding.DecodeString(token); err == nil {
		token = strings.TrimSpace(string(decoded))
	}
	return &rest.Config{Host: server.String(), BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, nil
}

// loadMembers runs in turn with the loader's handlers.
func (s *Source) loadMembers(ctx context.Context) {
	endpoints, err := s.Endpoints(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "loading the members")
		return
	}
	for _, m := range s.Pool.All() {
		if slices.ContainsFunc(endpoints, func(e member.Endpoint) bool { return e.Name == m.Name }) {
			delete(s.departed, m.Name)
			continue
		}
		if s.departed[m.Name].IsZero() {
			s.departed[m.Name] = time.Now()
			time.AfterFunc(farewell, func() { s.loader.Do(func() { s.loadMembers(ctx) }) })
		}
		if time.Since(s.departed[m.Name]) < farewell {
			endpoints = append(endpoints, member.Endpoint{Name: m.Name, Leaving: true})
		} else {
			delete(s.departed, m.Name)
		}
	}
	s.Pool.Set(endpoints)
}

// Retain implements fleet.Members.
func (*Source) Retain(context.Context, v1.ClusterName) error { return nil }

// Release implements fleet.Members.
func (*Source) Release(context.Context, v1.ClusterName) error { return nil }

// Report implements fleet.Members. With no status to write, a change goes to the log and to the member's instances.
func (s *Source) Report(ctx context.Context, name v1.ClusterName, _ member.Health, c metav1.Condition) error {
	last, _ := s.reported.Swap(name, c.Reason)
	if last == c.Reason {
		return nil
	}
	log.FromContext(ctx).Info("member enforcement changed", "cluster", name, "enforcing", c.Status, "reason", c.Reason, "cause", c.Message)
	if c.Status != metav1.ConditionTrue && s.Fleet != nil {
		for _, entry := range s.Fleet.On(name) {
			s.Events.Eventf(entry.Object, "Warning", string(v1.ReasonNotEnforcing), "%s (%s): %s", name, c.Reason, c.Message)
		}
	}
	return nil
}
