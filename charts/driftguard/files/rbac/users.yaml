# Roles for people. Bind driftguard-viewer with a ClusterRoleBinding, and
# driftguard-operator, in addition, with a RoleBinding. Neither reads credentials.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftguard-viewer
rules:
  - apiGroups: [driftguard.io]
    resources: [disasterconfigs, disasterinstances, disasteroperations, memberclusters, workloadkinds]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: driftguard-operator
  namespace: disaster-system
rules:
  - apiGroups: [driftguard.io]
    resources: [disasterinstances, disasteroperations]
    verbs: [create, delete, get, list, patch, update, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
