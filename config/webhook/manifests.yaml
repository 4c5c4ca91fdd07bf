---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: driftguard-hub
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/instances
  failurePolicy: Ignore
  name: deleted-instances.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - disasterinstances
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/in-use
  failurePolicy: Fail
  name: in-use.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - disasterconfigs
    - memberclusters
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/instances
  failurePolicy: Fail
  name: instances.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - disasterinstances
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/kinds
  failurePolicy: Fail
  name: kinds.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - workloadkinds
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/operations
  failurePolicy: Fail
  name: operations.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - DELETE
    resources:
    - disasteroperations
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/rehearsals
  failurePolicy: Fail
  name: rehearsals.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - disasteroperations
  sideEffects: None
  timeoutSeconds: 30
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/status
  failurePolicy: Fail
  name: status.driftguard.io
  rules:
  - apiGroups:
    - driftguard.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - disasterinstances/status
    - disasteroperations/status
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: driftguard-webhook
      namespace: disaster-system
      path: /hub/jobs
  failurePolicy: Fail
  name: sync-jobs.driftguard.io
  rules:
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - jobs
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
