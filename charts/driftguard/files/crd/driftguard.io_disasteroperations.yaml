---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: disasteroperations.driftguard.io
spec:
  group: driftguard.io
  names:
    categories:
    - driftguard
    kind: DisasterOperation
    listKind: DisasterOperationList
    plural: disasteroperations
    shortNames:
    - do
    singular: disasteroperation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.instanceName
      name: Instance
      type: string
    - jsonPath: .spec.operationType
      name: Type
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.currentStep
      name: Step
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: DisasterOperation is one request to act on an instance, and its
          record afterwards.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: DisasterOperationSpec is the request. It never changes.
            properties:
              force:
                default: false
                description: In a move, do not wait for the cluster being left, and
                  run no final sync. In resume and reprotect, lift the hold of a replaced
                  primary.
                type: boolean
              instanceName:
                description: The DisasterInstance, in the same namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              operationType:
                description: What to do.
                enum:
                - failover
                - reprotect
                - undo
                - cancel
                - pause
                - resume
                - synconce
                - syncdata
                - syncresource
                - repair
                type: string
              skipFinalSync:
                default: false
                description: Do not run the final sync.
                type: boolean
              skipPodReadyCheck:
                default: false
                description: Do not wait for the raised workloads to become ready.
                type: boolean
              skipPreflight:
                default: false
                description: Do not run the failover readiness checks.
                type: boolean
              skipScaleDownSource:
                default: false
                description: Leave the other cluster running, and do not fence it.
                type: boolean
              timeoutMinutes:
                default: 60
                description: The operation fails this long after its creation.
                format: int32
                maximum: 10080
                minimum: 1
                type: integer
              toCluster:
                description: 'The cluster that must be primary afterwards: required
                  for repair, checked when given.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
            required:
            - instanceName
            - operationType
            type: object
            x-kubernetes-validations:
            - message: the spec of an operation never changes; create another operation
              rule: self == oldSelf
            - message: 'repair needs toCluster: the cluster that must be primary afterwards'
              rule: self.operationType != 'repair' || has(self.toCluster)
          status:
            description: DisasterOperationStatus is the operation's journal.
            properties:
              completionTime:
                description: When it ended.
                format: date-time
                type: string
              currentStep:
                description: The step that is running.
                type: string
              message:
                description: The result in words, or what the operation is waiting
                  for.
                type: string
              move:
                description: The clusters and counts of a move.
                properties:
                  fence:
                    description: The cluster being left could not be zeroed, and is
                      to be fenced.
                    type: boolean
                  found:
                    description: The workloads that Preflight found, against which
                      every later step is judged.
                    properties:
                      absent:
                        description: Those to raise that the other cluster lacked.
                          The final sync may yet create them.
                        items:
                          description: WorkloadRef names a workload in either cluster.
                          properties:
                            kind:
                              description: The workload's kind, such as Deployment.
                              type: string
                            name:
                              description: The workload's name.
                              type: string
                            namespace:
                              description: The workload's namespace.
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          type: object
                        type: array
                      idle:
                        description: Those of the inventory that somebody had stopped
                          on the primary, and that the move leaves stopped.
                        items:
                          description: WorkloadRef names a workload in either cluster.
                          properties:
                            kind:
                              description: The workload's kind, such as Deployment.
                              type: string
                            name:
                              description: The workload's name.
                              type: string
                            namespace:
                              description: The workload's namespace.
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          type: object
                        type: array
                      stop:
                        description: Every workload of the cluster being left, running
                          or not.
                        items:
                          description: PodOwner is a workload and the way to find
                            its pods, which can outlive it.
                          properties:
                            kind:
                              description: The workload's kind, such as Deployment.
                              type: string
                            name:
                              description: The workload's name.
                              type: string
                            namespace:
                              description: The workload's namespace.
                              type: string
                            selector:
                              description: The label selector of its pods.
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          type: object
                        type: array
                    type: object
                  from:
                    description: The cluster being left.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  raise:
                    description: The counts to raise it to.
                    items:
                      description: Workload is a workload and a replica count.
                      properties:
                        kind:
                          description: The workload's kind, such as Deployment.
                          type: string
                        name:
                          description: The workload's name.
                          type: string
                        namespace:
                          description: The workload's namespace.
                          type: string
                        replicas:
                          description: The count. A kind that has none counts as 1
                            while it runs.
                          format: int32
                          type: integer
                        trigger:
                          description: It only starts other things, so it stops first
                            and starts last.
                          type: boolean
                        value:
                          description: The JSON value of its stop field, or null if
                            it has no such field. It is unset for a count.
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      - replicas
                      type: object
                    type: array
                  restore:
                    description: The counts that a rollback restores.
                    items:
                      description: Workload is a workload and a replica count.
                      properties:
                        kind:
                          description: The workload's kind, such as Deployment.
                          type: string
                        name:
                          description: The workload's name.
                          type: string
                        namespace:
                          description: The workload's namespace.
                          type: string
                        replicas:
                          description: The count. A kind that has none counts as 1
                            while it runs.
                          format: int32
                          type: integer
                        trigger:
                          description: It only starts other things, so it stops first
                            and starts last.
                          type: boolean
                        value:
                          description: The JSON value of its stop field, or null if
                            it has no such field. It is unset for a count.
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      - replicas
                      type: object
                    type: array
                  targetWasActive:
                    description: The cluster being raised was running already.
                    type: boolean
                  to:
                    description: The cluster being raised.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - from
                - to
                type: object
              outcome:
                description: Applied, Unchanged or Broken. Set just before the operation
                  gives up the instance.
                type: string
              reason:
                description: Why it failed, or is giving up.
                type: string
              startTime:
                description: When it began.
                format: date-time
                type: string
              state:
                description: Pending, Running, Completed or Failed.
                type: string
              steps:
                description: Every step, in order.
                items:
                  description: Step is one step of an operation. It is recorded as
                    Running before it acts.
                  properties:
                    completionTime:
                      description: When it ended.
                      format: date-time
                      type: string
                    message:
                      description: What the step did, or is waiting for.
                      type: string
                    name:
                      description: The step's name.
                      type: string
                    startTime:
                      description: When it began.
                      format: date-time
                      type: string
                    state:
                      description: Pending, Running, Completed, Failed or Skipped.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              stops:
                description: The UID of the running operation that this one stops.
                type: string
              unstarted:
                description: What the move was to leave running, and did not. The
                  reason is then Partial, unless something else went wrong.
                items:
                  description: WorkloadRef names a workload in either cluster.
                  properties:
                    kind:
                      description: The workload's kind, such as Deployment.
                      type: string
                    name:
                      description: The workload's name.
                      type: string
                    namespace:
                      description: The workload's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  type: object
                type: array
              withdraws:
                description: The UIDs of the operations that were waiting for the
                  instance, and that this cancel ends.
                items:
                  description: |-
                    UID is a type that holds unique ID values, including UUIDs.  Because we
                    don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                    intent and helps make sure that UIDs and names do not get conflated.
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
