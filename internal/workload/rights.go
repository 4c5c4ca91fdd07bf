package workload

import (
	rbacv1 "k8s.io/api/rbac/v1"
)

// Rights returns what the manager needs in a member that serves the kind under a resource name.
func (k *Kind) Rights(resource string) []rbacv1.PolicyRule {
	patched := []string{resource}
	switch {
	case k.Scale:
		patched = []string{resource + "/scale"}
	case k.Handover != nil:
		patched = append(patched, resource+"/status")
	case k.Stop.Counts():
		patched = append(patched, resource+"/scale")
	}
	group := []string{k.Resource.Group}
	rights := []rbacv1.PolicyRule{
		{APIGroups: group, Resources: []string{resource}, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: group, Resources: patched, Verbs: []string{"patch"}},
	}
	if k.MakesJobs {
		rights = append(rights, rbacv1.PolicyRule{APIGroups: []string{"batch"}, Resources: []string{"jobs"}, Verbs: []string{"list"}})
	}
	if k.Spec != nil && k.Stop.Counts() {
		// Only the CRD says which field its /scale sets.
		rights = append(rights, rbacv1.PolicyRule{
			APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"},
			ResourceNames: []string{resource + "." + k.Resource.Group}, Verbs: []string{"get"},
		})
	}
	return rights
}
