---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: horizontalautoscalercheckpoints.autoscaling.plimsoll.dev
spec:
  group: autoscaling.plimsoll.dev
  names:
    kind: HorizontalAutoscalerCheckpoint
    listKind: HorizontalAutoscalerCheckpointList
    plural: horizontalautoscalercheckpoints
    shortNames:
    - hacheckpoint
    singular: horizontalautoscalercheckpoint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .data.source
      name: Source
      type: string
    - jsonPath: .data.startTime
      name: History
      type: date
    - jsonPath: .data.saveTime
      name: Saved
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HorizontalAutoscalerCheckpoint stores the demand history of the
          HorizontalAutoscaler that has the same name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          data:
            description: data is written by the controller.
            properties:
              demand:
                description: |-
                  demand has two bytes, most significant first, for each step of 5 minutes. 0 is a gap, 1 is no demand, and any other
                  value v is 2^(v/512 - 32) in the metric's base unit.
                format: byte
                maxLength: 21504
                type: string
              leadTimeSeconds:
                description: leadTimeSeconds is the measured time from a scale-out
                  to ready pods.
                format: int32
                type: integer
              podRequest:
                description: podRequest is the request to which a utilization target
                  is relative, in cores or bytes.
                type: number
              saveTime:
                description: saveTime is when the checkpoint was written.
                format: date-time
                type: string
              source:
                description: source names the target and the metric. The history is
                  discarded when either changes.
                maxLength: 1024
                type: string
              startTime:
                description: startTime is the start of the first step.
                format: date-time
                type: string
              version:
                description: version identifies the format of demand. A server neither
                  reads nor replaces a version that it does not know.
                format: int32
                type: integer
              worthCost:
                description: worthCost is the result of the last replay. Less gain
                  keeps a forecast on than switches it on.
                type: boolean
            required:
            - saveTime
            - source
            - startTime
            - version
            type: object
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
        required:
        - data
        type: object
    served: true
    storage: true
    subresources: {}
