# What the manager may do in a member.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftguard-member
rules:
  # From internal/workload, by make generate.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [statefulsets/scale], verbs: [patch]}
  # End of the generated rules.
  # For the local override, and to see a namespace made anew.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # To see that a side's pods are gone.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [driftguard]
    verbs: [create, delete, get, list, patch, update, watch]
  # For enforcement: Policy.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [driftguard, driftguard-warnings]
    verbs: [create, delete, get, list, patch, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: driftguard-member
  namespace: disaster-system
rules:
  # The probe, which is only ever a dry run.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [driftguard-probe]
    verbs: [create, patch]
  # The remembered replicas and the copy of the record.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get, list, update, watch]
