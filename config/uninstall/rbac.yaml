# These rights exist only while driftguard is being uninstalled.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: driftguard-uninstall
  namespace: disaster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftguard-uninstall
rules:
  - apiGroups: [driftguard.io]
    resources: [memberclusters]
    verbs: [get, list, patch]
  - apiGroups: [driftguard.io]
    resources: [memberclusters/status]
    verbs: [update]
  - apiGroups: [testudo.softcdata.com]
    resources: [clusters]
    verbs: [list]
  # For a local member.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [driftguard, driftguard-warnings]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: driftguard-uninstall
  namespace: disaster-system
rules:
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [driftguard]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # The members' kubeconfigs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: driftguard-uninstall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driftguard-uninstall}
subjects:
  - {kind: ServiceAccount, name: driftguard-uninstall, namespace: disaster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: driftguard-uninstall
  namespace: disaster-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: driftguard-uninstall}
subjects:
  - {kind: ServiceAccount, name: driftguard-uninstall, namespace: disaster-system}
