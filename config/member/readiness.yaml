# What the failover readiness checks need beyond the guard's rights. They never read Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftguard-readiness
rules:
  - apiGroups: [""]
    resources: [configmaps, nodes, persistentvolumeclaims, resourcequotas, serviceaccounts, services]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  # For dry runs. RBAC cannot say so, but the policy below does, and it comes before the binding.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [storage.k8s.io, scheduling.k8s.io, node.k8s.io]
    resources: [storageclasses, priorityclasses, runtimeclasses]
    verbs: [list]
  # To count the API servers, and to see that the controllers and the scheduler are alive.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [argoproj.io, kustomize.toolkit.fluxcd.io]
    resources: [applications, kustomizations]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [engines, replicas, volumes]
    verbs: [list]
  # To name what runs and is not covered.
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  # From internal/workload, by make generate.
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [list]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [list]}
  # End of the generated rules.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: driftguard-readiness
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: from-the-manager
      expression: request.userInfo.username.endsWith(":driftguard-member")
  validations:
    - expression: request.dryRun
      message: driftguard may create pods only as a dry run
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: driftguard-readiness
spec: {policyName: driftguard-readiness, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: driftguard-readiness
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driftguard-readiness}
subjects:
  - {kind: ServiceAccount, name: driftguard-member, namespace: disaster-system}
