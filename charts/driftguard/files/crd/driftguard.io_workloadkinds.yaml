---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workloadkinds.driftguard.io
spec:
  group: driftguard.io
  names:
    categories:
    - driftguard
    kind: WorkloadKind
    listKind: WorkloadKindList
    plural: workloadkinds
    singular: workloadkind
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.field
      name: Field
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: 'WorkloadKind says how to stop one more kind of object: by a
          field, and the value at which it is stopped.'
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
            description: WorkloadKindSpec describes the kind. While an instance lists
              it, only version, stopped and ready can change.
            properties:
              field:
                description: The path of the field that stops an object, one key to
                  an item.
                items:
                  maxLength: 317
                  minLength: 1
                  type: string
                maxItems: 16
                minItems: 1
                type: array
              group:
                description: The API group. It is empty for Kubernetes' core group.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                type: string
              kind:
                description: The kind, as its objects spell it.
                maxLength: 63
                pattern: ^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$
                type: string
              ready:
                description: CEL on self that is true once it serves.
                maxLength: 4096
                type: string
              stopValue:
                description: The string, number or boolean at which it is stopped.
                  Leave it out for a replica count, which stops at 0.
                x-kubernetes-preserve-unknown-fields: true
              stopped:
                description: CEL on self, the object, that is true once it has really
                  stopped.
                maxLength: 4096
                type: string
              trigger:
                description: It only starts other things, as a CronJob does.
                type: boolean
              version:
                description: The API version in which the field has this path.
                maxLength: 63
                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                type: string
            required:
            - field
            - kind
            - version
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'the name is a DNS label: it has no dot, and at most 63 characters'
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources: {}
