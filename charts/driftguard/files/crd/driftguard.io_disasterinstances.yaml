---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: disasterinstances.driftguard.io
spec:
  group: driftguard.io
  names:
    categories:
    - driftguard
    kind: DisasterInstance
    listKind: DisasterInstanceList
    plural: disasterinstances
    shortNames:
    - di
    singular: disasterinstance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.fsmState
      name: State
      type: string
    - jsonPath: .status.primaryCluster
      name: Primary
      type: string
    - jsonPath: .status.secondaryCluster
      name: Secondary
      type: string
    - jsonPath: .status.conditions[?(@.type=="RoleDrift")].reason
      name: Drift
      type: string
    - jsonPath: .status.conditions[?(@.type=="Serving")].status
      name: Serving
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforcing")].status
      name: Enforcing
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: DisasterInstance is one protected application.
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
            description: DisasterInstanceSpec says what is protected, and how.
            properties:
              config:
                description: The DisasterConfig that names the two clusters. It never
                  changes.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: the config of an instance never changes; create another
                    instance
                  rule: self == oldSelf
              kinds:
                description: 'The kinds that are covered: built-in ones, and WorkloadKinds
                  by name. Unset means deployment and statefulset.'
                items:
                  description: KindName is the name of a built-in kind or of a WorkloadKind.
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              labelSelector:
                description: Narrows the scope to the workloads with these labels.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              mode:
                default: Enforce
                description: Enforce refuses what worsens a drift, Strict also what
                  would start one, and Warn no scaling at all.
                enum:
                - Enforce
                - Strict
                - Warn
                type: string
              namespaces:
                description: The namespaces that hold the workloads, in both clusters.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              sync:
                description: The CronJobs that copy data between the clusters.
                properties:
                  cronJobs:
                    description: CronJobs in the manager's namespace, per type and
                      direction.
                    items:
                      description: SyncCronJob is one CronJob that copies from one
                        cluster to the other.
                      properties:
                        fromCluster:
                          description: It runs only while this cluster is the primary.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        name:
                          description: The CronJob's name.
                          maxLength: 52
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        type:
                          description: What it copies.
                          enum:
                          - Data
                          - Resource
                          type: string
                      required:
                      - fromCluster
                      - name
                      - type
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  finalSync:
                    default: AfterStop
                    description: BeforeStop is for tools that need running pods, and
                      loses the writes made after it.
                    enum:
                    - AfterStop
                    - BeforeStop
                    type: string
                  window:
                    description: The last successful sync should be younger than this.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                type: object
            required:
            - config
            - namespaces
            type: object
          status:
            description: DisasterInstanceStatus is written by the manager alone.
            properties:
              activeOperation:
                description: The one operation that may act on the instance.
                properties:
                  before:
                    description: Where the instance returns to if the operation changes
                      nothing.
                    properties:
                      fsmState:
                        description: Pending, Protected, Paused, FailingOver, Active,
                          FailingBack or Failed.
                        type: string
                      message:
                        description: The reason, in words.
                        type: string
                      reason:
                        description: Why the instance is Failed, or cannot leave Pending.
                        type: string
                    type: object
                  fencedBefore:
                    description: The fence that was pending, and is again if the operation
                      does not take effect.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  name:
                    description: The operation's name.
                    type: string
                  toCluster:
                    description: The cluster that is primary once it succeeds.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  type:
                    description: Its type.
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
                  uid:
                    description: Its UID, which is what grants it the instance.
                    type: string
                required:
                - before
                - name
                - toCluster
                - type
                - uid
                type: object
              availableOperations:
                description: The operations that this state offers. repair is never
                  listed.
                items:
                  description: OperationType says what an operation does.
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
                type: array
              baseCluster:
                description: 'The primary when Protected: the config''s source, until
                  a reprotect moves it.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              conditions:
                description: RoleDrift, Aligned, Serving, Enforcing, SyncHeld, FailoverReady
                  and Ready; and FencePending while there is a fence.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fencedCluster:
                description: A cluster that a forced move or a promotion left running.
                  It is zeroed when it answers.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              findings:
                description: The 20 worst findings of the last failover readiness
                  checks.
                items:
                  description: Finding is one thing that a check found, or could not
                    look at.
                  properties:
                    check:
                      description: The check that found it.
                      type: string
                    fix:
                      description: What to do about it.
                      type: string
                    message:
                      description: What is wrong with it, or why it was not looked
                        at.
                      type: string
                    object:
                      description: The object at fault.
                      type: string
                    result:
                      description: Fail, Warn or Skipped.
                      type: string
                  required:
                  - check
                  - message
                  - result
                  type: object
                type: array
              fsmState:
                description: Pending, Protected, Paused, FailingOver, Active, FailingBack
                  or Failed.
                type: string
              lastCheckTime:
                description: When those checks began.
                format: date-time
                type: string
              lastSyncTime:
                description: When every CronJob that copies from the primary had last
                  succeeded.
                format: date-time
                type: string
              lineage:
                description: What orders this status and the members' copies of it.
                properties:
                  footprint:
                    description: What was last seen on the primary.
                    properties:
                      claimOwners:
                        description: The lowest UIDs of the StatefulSets whose claims
                          are deleted with them.
                        items:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                        type: array
                      namespaces:
                        additionalProperties:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                        description: The UID of each namespace in scope, or nothing
                          for one that does not exist.
                        type: object
                      workloads:
                        description: The lowest few UIDs of the workloads.
                        items:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                        type: array
                    type: object
                  generation:
                    description: Rises with each change to the roles, a hold, a pause
                      or a fence. The highest copy wins.
                    format: int64
                    type: integer
                  lastMove:
                    description: The generation at which a move or a promotion last
                      took effect.
                    format: int64
                    type: integer
                type: object
              lockedBy:
                description: The drift reason under which the instance is locked.
                  It outlasts an Unknown verdict.
                type: string
              message:
                description: The reason, in words.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              paused:
                description: A pause stands, so the instance recovers to Paused.
                type: boolean
              primaryCluster:
                description: The cluster that is expected to run.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              primaryReplaced:
                description: The primary has lost a namespace or all its workloads,
                  and perhaps its data, which holds sync.
                type: boolean
              promotedCluster:
                description: The secondary, while it runs because of a promotion that
                  has not been adopted.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              reason:
                description: Why the instance is Failed, or cannot leave Pending.
                type: string
              remedies:
                description: What leads on from this state, the likeliest first. kubectl
                  driftguard explain prints these.
                items:
                  description: Remedy is something that a person can do about an instance.
                  properties:
                    command:
                      description: The command line, if it has one.
                      type: string
                    purpose:
                      description: What it achieves.
                      type: string
                  required:
                  - purpose
                  type: object
                type: array
              secondaryCluster:
                description: The cluster that is expected to wait at zero.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              secondaryHasRun:
                description: The secondary has been running since the last resume
                  or reprotect, which holds sync.
                type: boolean
              unreadableClusters:
                description: Those of the two clusters that could not be read.
                items:
                  description: UnreadableCluster is a member that the manager cannot
                    read.
                  properties:
                    name:
                      description: The member's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    reason:
                      description: The cause, as in the member's Connected condition.
                      type: string
                    since:
                      description: When the manager first saw that.
                      format: date-time
                      type: string
                  required:
                  - name
                  - reason
                  - since
                  type: object
                type: array
              unstarted:
                description: What driftguard stopped or was to start, and has not
                  yet been seen running on the primary. The next move starts it.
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
                      description: The count. A kind that has none counts as 1 while
                        it runs.
                      format: int32
                      type: integer
                    trigger:
                      description: It only starts other things, so it stops first
                        and starts last.
                      type: boolean
                    value:
                      description: The JSON value of its stop field, or null if it
                        has no such field. It is unset for a count.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - replicas
                  type: object
                type: array
              workloads:
                description: The first 50 workloads, those that contradict their cluster's
                  role first.
                items:
                  description: WorkloadStatus is one workload's count on both sides.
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
                    primary:
                      description: Unset if the primary lacks the workload or cannot
                        be read.
                      format: int32
                      type: integer
                    secondary:
                      description: Unset if the secondary lacks the workload or cannot
                        be read.
                      format: int32
                      type: integer
                    trigger:
                      description: It only starts other things, and has no say in
                        a cluster's role.
                      type: boolean
                  required:
                  - kind
                  - name
                  - namespace
                  type: object
                type: array
              workloadsOmitted:
                description: How many more workloads are in scope.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is used as a label value, so it has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
