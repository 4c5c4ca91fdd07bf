package sandbox

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
)

// testudoCRD has Testudo's names and status subresource, and no schema. test/internal/operator stands in for its controllers.
const testudoCRD = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.testudo.softcdata.com},
  spec: {group: testudo.softcdata.com, scope: %[3]s, names: {kind: %[1]s, plural: %[2]ss},
    versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`

// TestudoMember is the identity under which Testudo, and so the manager, reaches a member.
const TestudoMember = "system:serviceaccount:disaster-system:driftguard-member"

// ApplyYAML applies manifests that are made from a format.
func (c *Cluster) ApplyYAML(ctx context.Context, format string, args ...any) error {
	objects, err := Decode(fmt.Appendf(nil, format, args...))
	if err != nil {
		return err
	}
	return c.ApplyAll(ctx, objects...)
}

// UpBesideTestudo is Up with --source=testudo: Testudo's kinds, its Clusters east and west, and its config east-west.
func (s *Sandbox) UpBesideTestudo(ctx context.Context, extra ...string) error {
	manifests := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: disaster-system}}\n"
	for scope, kinds := range map[string][]string{
		"Cluster":    {"Cluster", "DisasterConfig"},
		"Namespaced": {"DisasterInstance", "DisasterOperation", "DisasterGroup", "DataSync", "ResourceSync"},
	} {
		for _, kind := range kinds {
			manifests += fmt.Sprintf(testudoCRD, kind, strings.ToLower(kind), scope)
		}
	}
	for _, c := range []*Cluster{s.East, s.West} {
		token, err := s.Grant(ctx, c)
		if err != nil {
			return err
		}
		manifests += fmt.Sprintf("---\n{apiVersion: testudo.softcdata.com/v1, kind: Cluster, metadata: {name: %s, annotations: {%s: %q}}, spec: {kubeConfig: %s}}\n",
			c.Name, v1.AnnotationEnforcement, s.Enforcement, base64.StdEncoding.EncodeToString(c.Kubeconfig(c.Config.Host, token)))
	}
	manifests += "---\n{apiVersion: testudo.softcdata.com/v1, kind: DisasterConfig, metadata: {name: east-west}, spec: {sourceCluster: east, targetCluster: west}}\n"

	return Steps(
		func() error { return s.Hub.ApplyYAML(ctx, "%s", manifests) },
		func() error { return s.Install(ctx, "config/testudo") },
		func() error { return s.StartManager(ctx, extra...) },
		func() error {
			// There is no status to wait on.
			return poll(ctx, func(ctx context.Context) (bool, error) {
				metrics, err := Get(ctx, http.DefaultClient, "http://"+s.Manager.Metrics+"/metrics")
				enforcing := func(name string) bool {
					return strings.Contains(metrics, fmt.Sprintf(`driftguard_member_enforcing{member=%q,reason="ProbeSucceeded"} 1`, name))
				}
				return enforcing("east") && enforcing("west"), err
			})
		},
	)
}
