# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: "verticalpodautoscalercheckpoints.autoscaling.k8s.io"
  labels:
    app.kubernetes.io/component: crd
    k8s-app: metrics-server
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: autoscaling.k8s.io
  names:
    kind: VerticalPodAutoscalerCheckpoint
    listKind: VerticalPodAutoscalerCheckpointList
    plural: verticalpodautoscalercheckpoints
    shortNames:
    - vpacheckpoint
    singular: verticalpodautoscalercheckpoint
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              containerName:
                type: string
              vpaObjectName:
                type: string
            type: object
          status:
            properties:
              cpuHistogram:
                properties:
                  bucketWeights:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    type: number
                type: object
              firstSampleStart:
                format: date-time
                nullable: true
                type: string
              lastSampleStart:
                format: date-time
                nullable: true
                type: string
              lastUpdateTime:
                format: date-time
                nullable: true
                type: string
              memoryHistogram:
                properties:
                  bucketWeights:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    type: number
                type: object
              totalSamplesCount:
                type: integer
              version:
                type: string
            type: object
        type: object
    served: true
    storage: true


---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: "verticalpodautoscalers.autoscaling.k8s.io"
  labels:
    app.kubernetes.io/component: crd
    k8s-app: metrics-server
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: autoscaling.k8s.io
  names:
    kind: VerticalPodAutoscaler
    listKind: VerticalPodAutoscalerList
    plural: verticalpodautoscalers
    shortNames:
    - vpa
    singular: verticalpodautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.updatePolicy.updateMode
      name: Mode
      type: string
    - jsonPath: .status.recommendation.containerRecommendations[0].target.cpu
      name: CPU
      type: string
    - jsonPath: .status.recommendation.containerRecommendations[0].target.memory
      name: Mem
      type: string
    - jsonPath: .status.conditions[?(@.type=='RecommendationProvided')].status
      name: Provided
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.updatePolicy.minReplicas
      name: MinReplicas
      priority: 1
      type: integer
    - jsonPath: .spec.updatePolicy.evictAfterOOMSeconds
      name: OOMSeconds
      priority: 1
      type: integer
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              recommenders:
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              resourcePolicy:
                properties:
                  containerPolicies:
                    items:
                      properties:
                        containerName:
                          type: string
                        controlledResources:
                          items:
                            type: string
                          type: array
                        controlledValues:
                          enum:
                          - RequestsAndLimits
                          - RequestsOnly
                          type: string
                        maxAllowed:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                        memoryAggregationIntervalCount:
                          format: int64
                          minimum: 1
                          type: integer
                        memoryAggregationIntervalSeconds:
                          format: int32
                          minimum: 1
                          type: integer
                        minAllowed:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                        mode:
                          anyOf:
                          - enum:
                            - '''Off'' in quotes, because YAML reads an unquoted Off
                              as false'
                          - not:
                              enum:
                              - false
                          enum:
                          - Auto
                          - "Off"
                          type: string
                        oomBumpUpRatio:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        oomMinBumpUp:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        startupBoost:
                          properties:
                            cpu:
                              properties:
                                durationSeconds:
                                  format: int32
                                  type: integer
                                factor:
                                  format: int32
                                  type: integer
                                quantity:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                type:
                                  enum:
                                  - Factor
                                  - Quantity
                                  type: string
                              required:
                              - type
                              type: object
                              x-kubernetes-validations:
                              - message: factor is required when type is Factor and
                                  forbidden otherwise
                                rule: (self.type == 'Factor') == has(self.factor)
                              - message: quantity is required when type is Quantity
                                  and forbidden otherwise
                                rule: (self.type == 'Quantity') == has(self.quantity)
                          type: object
                      type: object
                    type: array
                type: object
              startupBoost:
                properties:
                  cpu:
                    properties:
                      durationSeconds:
                        format: int32
                        type: integer
                      factor:
                        format: int32
                        type: integer
                      quantity:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type:
                        enum:
                        - Factor
                        - Quantity
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: factor is required when type is Factor and forbidden
                        otherwise
                      rule: (self.type == 'Factor') == has(self.factor)
                    - message: quantity is required when type is Quantity and forbidden
                        otherwise
                      rule: (self.type == 'Quantity') == has(self.quantity)
                type: object
              targetRef:
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-map-type: atomic
              updatePolicy:
                properties:
                  evictAfterOOMSeconds:
                    format: int32
                    minimum: 1
                    type: integer
                  evictionRequirements:
                    items:
                      properties:
                        changeRequirement:
                          enum:
                          - TargetHigherThanRequests
                          - TargetLowerThanRequests
                          type: string
                        resources:
                          items:
                            type: string
                          type: array
                      required:
                      - changeRequirement
                      - resources
                      type: object
                    type: array
                  minReplicas:
                    format: int32
                    type: integer
                  updateMode:
                    anyOf:
                    - enum:
                      - '''Off'' in quotes, because YAML reads an unquoted Off as false'
                    - not:
                        enum:
                        - false
                    enum:
                    - "Off"
                    - Initial
                    - Recreate
                    - InPlaceOrRecreate
                    - InPlace
                    - Auto
                    type: string
                type: object
            required:
            - targetRef
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                format: int64
                minimum: 0
                type: integer
              recommendation:
                properties:
                  containerRecommendations:
                    items:
                      properties:
                        containerName:
                          type: string
                        lowerBound:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                        target:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                        uncappedTarget:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                        upperBound:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: (?:a quantity such as 500m or 1Gi){0}^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                      required:
                      - target
                      type: object
                    type: array
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
