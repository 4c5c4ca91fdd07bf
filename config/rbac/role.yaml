---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftguard
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- apiGroups:
  - argoproj.io
  resources:
  - applications
  verbs:
  - list
- apiGroups:
  - driftguard.io
  resources:
  - disasterconfigs
  - workloadkinds
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - driftguard.io
  resources:
  - memberclusters
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - driftguard.io
  resources:
  - memberclusters/status
  verbs:
  - update
- apiGroups:
  - kustomize.toolkit.fluxcd.io
  resources:
  - kustomizations
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: driftguard
  namespace: disaster-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - driftguard-leader
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - driftguard.io
  resources:
  - disasterinstances
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - driftguard.io
  resources:
  - disasterinstances/status
  - disasteroperations/status
  verbs:
  - update
- apiGroups:
  - driftguard.io
  resources:
  - disasteroperations
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
