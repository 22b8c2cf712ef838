# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: "horizontalautoscalercheckpoints.autoscaling.plimsoll.dev"
  labels:
    app.kubernetes.io/component: crd
    k8s-app: metrics-server
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
                description: leadTimeSeconds is the measured time from a scale-out to
                  ready pods.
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
                description: worthCost is the result of the last replay. Less gain keeps
                  a forecast on than switches it on.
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


---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: "horizontalautoscalers.autoscaling.plimsoll.dev"
  labels:
    app.kubernetes.io/component: crd
    k8s-app: metrics-server
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: autoscaling.plimsoll.dev
  names:
    categories:
    - all
    kind: HorizontalAutoscaler
    listKind: HorizontalAutoscalerList
    plural: horizontalautoscalers
    shortNames:
    - ha
    singular: horizontalautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.reference
      name: Reference
      type: string
    - jsonPath: .status.targets
      name: Targets
      type: string
    - jsonPath: .spec.minReplicas
      name: MinPods
      type: integer
    - jsonPath: .spec.maxReplicas
      name: MaxPods
      type: integer
    - jsonPath: .status.currentReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.desiredReplicas
      name: Desired
      priority: 1
      type: integer
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.lastDecision.rule
      name: Rule
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HorizontalAutoscaler scales a workload's replica count based on metrics. To convert a HorizontalPodAutoscaler,
          change its apiVersion and kind.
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
            description: spec defines the scale target, the metrics and the replica
              bounds.
            properties:
              behavior:
                description: |-
                  behavior configures the scaling behavior of the target
                  in both Up and Down directions (scaleUp and scaleDown fields respectively).
                  If not set, the default HPAScalingRules for scale up and scale down are used.
                properties:
                  scaleDown:
                    default: {}
                    description: |-
                      scaleDown is scaling policy for scaling Down.
                      If not set, the default value is to allow to scale down to minReplicas pods, with a
                      300 second stabilization window (i.e., the highest recommendation for
                      the last 300sec is used).
                    properties:
                      policies:
                        default:
                        - periodSeconds: 15
                          type: Percent
                          value: 100
                        description: |-
                          policies is a list of potential scaling polices which can be used during scaling.
                          If not set, use the default values:
                          - For scale up: allow doubling the number of pods, or an absolute change of 4 pods in a 15s window.
                          - For scale down: allow all pods to be removed in a 15s window.
                        items:
                          description: HPAScalingPolicy is a single policy which must
                            hold true for a specified past interval.
                          properties:
                            periodSeconds:
                              description: |-
                                periodSeconds specifies the window of time for which the policy should hold true.
                                PeriodSeconds must be greater than zero and less than or equal to 1800 (30 min).
                              format: int32
                              maximum: 1800
                              minimum: 1
                              type: integer
                            type:
                              description: type is used to specify the scaling policy.
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              description: |-
                                value contains the amount of change which is permitted by the policy.
                                It must be greater than zero
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                          required:
                          - periodSeconds
                          - type
                          - value
                          type: object
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      selectPolicy:
                        default: Max
                        description: |-
                          selectPolicy is used to specify which policy should be used.
                          If not set, the default value Max is used.
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        description: |-
                          stabilizationWindowSeconds is the number of seconds for which past recommendations should be
                          considered while scaling up or scaling down.
                          StabilizationWindowSeconds must be greater than or equal to zero and less than or equal to 3600 (one hour).
                          If not set, use the default values:
                          - For scale up: 0 (i.e. no stabilization is done).
                          - For scale down: 300 (i.e. the stabilization window is 300 seconds long).
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: |-
                          tolerance is the tolerance on the ratio between the current and desired
                          metric value under which no updates are made to the desired number of
                          replicas (e.g. 0.01 for 1%). Must be greater than or equal to zero. If not
                          set, the default cluster-wide tolerance is applied (by default 10%).
  
                          For example, if autoscaling is configured with a memory consumption target of 100Mi,
                          and scale-down and scale-up tolerances of 5% and 1% respectively, scaling will be
                          triggered when the actual consumption falls below 95Mi or exceeds 101Mi.
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: (?:a fraction such as 0.05 or 50m){0}^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  scaleUp:
                    default: {}
                    description: |-
                      scaleUp is scaling policy for scaling Up.
                      If not set, the default value is the higher of:
                        * increase no more than 4 pods per 60 seconds
                        * double the number of pods per 60 seconds
                      No stabilization is used.
                    properties:
                      policies:
                        default:
                        - periodSeconds: 15
                          type: Pods
                          value: 4
                        - periodSeconds: 15
                          type: Percent
                          value: 100
                        description: |-
                          policies is a list of potential scaling polices which can be used during scaling.
                          If not set, use the default values:
                          - For scale up: allow doubling the number of pods, or an absolute change of 4 pods in a 15s window.
                          - For scale down: allow all pods to be removed in a 15s window.
                        items:
                          description: HPAScalingPolicy is a single policy which must
                            hold true for a specified past interval.
                          properties:
                            periodSeconds:
                              description: |-
                                periodSeconds specifies the window of time for which the policy should hold true.
                                PeriodSeconds must be greater than zero and less than or equal to 1800 (30 min).
                              format: int32
                              maximum: 1800
                              minimum: 1
                              type: integer
                            type:
                              description: type is used to specify the scaling policy.
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              description: |-
                                value contains the amount of change which is permitted by the policy.
                                It must be greater than zero
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                          required:
                          - periodSeconds
                          - type
                          - value
                          type: object
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      selectPolicy:
                        default: Max
                        description: |-
                          selectPolicy is used to specify which policy should be used.
                          If not set, the default value Max is used.
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        default: 0
                        description: |-
                          stabilizationWindowSeconds is the number of seconds for which past recommendations should be
                          considered while scaling up or scaling down.
                          StabilizationWindowSeconds must be greater than or equal to zero and less than or equal to 3600 (one hour).
                          If not set, use the default values:
                          - For scale up: 0 (i.e. no stabilization is done).
                          - For scale down: 300 (i.e. the stabilization window is 300 seconds long).
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: |-
                          tolerance is the tolerance on the ratio between the current and desired
                          metric value under which no updates are made to the desired number of
                          replicas (e.g. 0.01 for 1%). Must be greater than or equal to zero. If not
                          set, the default cluster-wide tolerance is applied (by default 10%).
  
                          For example, if autoscaling is configured with a memory consumption target of 100Mi,
                          and scale-down and scale-up tolerances of 5% and 1% respectively, scaling will be
                          triggered when the actual consumption falls below 95Mi or exceeds 101Mi.
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: (?:a fraction such as 0.05 or 50m){0}^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              burst:
                description: |-
                  burst adds more replicas than the HPA formula when pods are throttled at their CPU limit or CPU usage increases
                  steeply, and removes the extra replicas once the actual demand is measured. maxReplicas and behavior still
                  apply.
                properties:
                  factor:
                    default: 4
                    description: factor is the maximum multiplier that one burst applies
                      to the replica count required by the measured load.
                    format: int32
                    maximum: 20
                    minimum: 2
                    type: integer
                type: object
              forecast:
                description: forecast learns the recurring peaks of the first metric,
                  and adds replicas ahead of them. It never lowers the count.
                properties:
                  leadTime:
                    description: |-
                      leadTime is how long before a predicted peak its replicas are requested, such as "10m". It defaults to the measured
                      time from a scale-out to ready pods. At most 6 hours apply.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration with units, such as 90m,
                        2h30m or 1d
                      rule: self.matches(r'(?i)^\s*([0-9.]+\s*(m?s|m|h|d|w|y|(sec|second|min|minute|hr|hour|day|week|year)s?)\s*)+$')
                        && self.matches('[1-9]')
                  mode:
                    default: Scale
                    description: mode is Scale or Observe. Observe records the demand
                      and reports the forecast, but does not apply it.
                    enum:
                    - Scale
                    - Observe
                    type: string
                  timeZone:
                    description: |-
                      timeZone is the IANA time zone whose clock the load follows. Without it, the days after a common daylight saving
                      transition are prepared for both times of day.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IANA time zone, such as UTC, Europe/Paris
                        or America/Los_Angeles
                      rule: self.trim() != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self.trim())
                        >= 0
                type: object
              maxReplicas:
                description: |-
                  maxReplicas is the upper limit for the number of replicas to which the autoscaler can scale up.
                  It cannot be less that minReplicas.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              metrics:
                default:
                - resource:
                    name: cpu
                    target:
                      averageUtilization: 80
                      type: Utilization
                  type: Resource
                description: |-
                  metrics contains the specifications for which to use to calculate the
                  desired replica count (the maximum replica count across all metrics will
                  be used).  The desired replica count is calculated multiplying the
                  ratio between the target value and the current value by the current
                  number of pods.  Ergo, metrics used must decrease as the pod count is
                  increased, and vice-versa.  See the individual metric source types for
                  more information about how each type of metric must respond.
                  If not set, the default metric will be set to 80% average CPU utilization.
                items:
                  description: |-
                    MetricSpec specifies how to scale based on a single metric
                    (only `type` and one other matching field should be set at once).
                  properties:
                    containerResource:
                      description: |-
                        containerResource refers to a resource metric (such as those specified in
                        requests and limits) known to Kubernetes describing a single container in
                        each pod of the current scale target (e.g. CPU or memory). Such metrics are
                        built in to Kubernetes, and have special scaling options on top of those
                        available to normal per-pod metrics using the "pods" source.
                      properties:
                        container:
                          description: container is the name of the container in the
                            pods of the scaling target
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be a container name, which has lower-case
                              letters, digits and hyphens
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        name:
                          description: name is the name of the resource in question.
                          maxLength: 1024
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be the name of a resource, such as cpu or
                              memory
                            rule: self.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$')
                        target:
                          description: target specifies the target value for the given
                            metric
                          oneOf:
                          - required:
                            - averageUtilization
                          - required:
                            - averageValue
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            averageValue:
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: type represents whether the metric type is
                                Utilization, Value, or AverageValue
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: value is the target value of the metric (as
                                a quantity).
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - container
                      - name
                      - target
                      type: object
                    external:
                      description: |-
                        external refers to a global metric that is not associated
                        with any Kubernetes object. It allows autoscaling based on information
                        coming from components running outside of cluster
                        (for example length of queue in cloud messaging service, or
                        QPS from loadbalancer running outside of cluster).
                      properties:
                        metric:
                          description: metric identifies the target metric by name and
                            selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              maxLength: 1024
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain / or %, or be . or ..
                                rule: self.matches('^[^/%]*$') && self != '.' && self
                                  != '..'
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector
                                    requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector
                                          applies to.
                                        maxLength: 1024
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        maxLength: 1024
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          maxLength: 1024
                                          type: string
                                        maxItems: 1000
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 100
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 1024
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  maxProperties: 100
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: target specifies the target value for the given
                            metric
                          oneOf:
                          - required:
                            - value
                          - required:
                            - averageValue
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            averageValue:
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: type represents whether the metric type is
                                Utilization, Value, or AverageValue
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: value is the target value of the metric (as
                                a quantity).
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    object:
                      description: |-
                        object refers to a metric describing a single kubernetes object
                        (for example, hits-per-second on an Ingress object).
                      properties:
                        describedObject:
                          description: describedObject specifies the descriptions of
                            a object,such as kind,name apiVersion
                          properties:
                            apiVersion:
                              description: apiVersion is the API version of the referent
                              maxLength: 320
                              type: string
                              x-kubernetes-validations:
                              - message: must be a version or GROUP/VERSION, such as
                                  v1 or apps/v1
                                rule: self.matches('^[^/]*(/[^/]*)?$')
                            kind:
                              description: 'kind is the kind of the referent; More info:
                                https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
                              maxLength: 1024
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain / or %, or be . or ..
                                rule: self.matches('^[^/%]*$') && self != '.' && self
                                  != '..'
                            name:
                              description: 'name is the name of the referent; More info:
                                https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              maxLength: 1024
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain / or %, or be . or ..
                                rule: self.matches('^[^/%]*$') && self != '.' && self
                                  != '..'
                          required:
                          - kind
                          - name
                          type: object
                        metric:
                          description: metric identifies the target metric by name and
                            selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              maxLength: 1024
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain / or %, or be . or ..
                                rule: self.matches('^[^/%]*$') && self != '.' && self
                                  != '..'
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector
                                    requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector
                                          applies to.
                                        maxLength: 1024
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        maxLength: 1024
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          maxLength: 1024
                                          type: string
                                        maxItems: 1000
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 100
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 1024
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  maxProperties: 100
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          anyOf:
                          - required:
                            - value
                          - required:
                            - averageValue
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            averageValue:
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: type represents whether the metric type is
                                Utilization, Value, or AverageValue
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: value is the target value of the metric (as
                                a quantity).
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - describedObject
                      - metric
                      - target
                      type: object
                    pods:
                      description: |-
                        pods refers to a metric describing each pod in the current scale target
                        (for example, transactions-processed-per-second).  The values will be
                        averaged together before being compared to the target value.
                      properties:
                        metric:
                          description: metric identifies the target metric by name and
                            selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              maxLength: 1024
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain / or %, or be . or ..
                                rule: self.matches('^[^/%]*$') && self != '.' && self
                                  != '..'
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector
                                    requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector
                                          applies to.
                                        maxLength: 1024
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        maxLength: 1024
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          maxLength: 1024
                                          type: string
                                        maxItems: 1000
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 100
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 1024
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  maxProperties: 100
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            averageValue:
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: type represents whether the metric type is
                                Utilization, Value, or AverageValue
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: value is the target value of the metric (as
                                a quantity).
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          - averageValue
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    resource:
                      description: |-
                        resource refers to a resource metric (such as those specified in
                        requests and limits) known to Kubernetes describing each pod in the
                        current scale target (e.g. CPU or memory). Such metrics are built in to
                        Kubernetes, and have special scaling options on top of those available
                        to normal per-pod metrics using the "pods" source.
                      properties:
                        name:
                          description: name is the name of the resource in question.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        target:
                          description: target specifies the target value for the given
                            metric
                          oneOf:
                          - required:
                            - averageUtilization
                          - required:
                            - averageValue
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            averageValue:
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: type represents whether the metric type is
                                Utilization, Value, or AverageValue
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: value is the target value of the metric (as
                                a quantity).
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: (?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - target
                      type: object
                    type:
                      description: |-
                        type is the type of metric source.  It should be one of "ContainerResource", "External",
                        "Object", "Pods" or "Resource", each mapping to a matching field in the object.
                      enum:
                      - Resource
                      - ContainerResource
                      - Pods
                      - Object
                      - External
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: must fill in the source that type names, and no other
                    rule: has(self.resource) == (self.type == 'Resource') && has(self.containerResource)
                      == (self.type == 'ContainerResource') && has(self.pods) == (self.type
                      == 'Pods') && has(self.object) == (self.type == 'Object') && has(self.external)
                      == (self.type == 'External')
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              minReplicas:
                default: 1
                description: |-
                  minReplicas is the lower limit for the number of replicas to which the autoscaler
                  can scale down.  It defaults to 1 pod.  minReplicas is allowed to be 0 if the
                  alpha feature gate HPAScaleToZero is enabled and at least one Object or External
                  metric is configured.  Scaling is active as long as at least one metric value is
                  available.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              mode:
                default: Scale
                description: |-
                  mode is Scale or Observe. Observe reports decisions in the status but never scales, so it can be used alongside
                  another autoscaler of the same target.
                enum:
                - Scale
                - Observe
                type: string
              preferredReplicas:
                description: |-
                  preferredReplicas lets a VerticalPodAutoscaler of the same target size the resource of a utilization target. It
                  sizes the pods so that the usual daily peak needs about this many replicas. Without it, that request is not changed.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              scaleTargetRef:
                description: |-
                  scaleTargetRef points to the target resource to scale, and is used to the pods for which metrics
                  should be collected, as well as to actually change the replica count.
                properties:
                  apiVersion:
                    description: apiVersion is the API version of the referent
                    maxLength: 320
                    type: string
                    x-kubernetes-validations:
                    - message: must be a version or GROUP/VERSION, such as v1 or apps/v1
                      rule: self.matches('^[^/]*(/[^/]*)?$')
                  kind:
                    description: 'kind is the kind of the referent; More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must not contain / or %, or be . or ..
                      rule: self.matches('^[^/%]*$') && self != '.' && self != '..'
                  name:
                    description: 'name is the name of the referent; More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must not contain / or %, or be . or ..
                      rule: self.matches('^[^/%]*$') && self != '.' && self != '..'
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - fieldPath: .apiVersion
                  message: must name an API group, as in apps/v1
                  rule: self.kind == 'ReplicationController' || (has(self.apiVersion)
                    && self.apiVersion.matches('^[^/]+/'))
              schedules:
                description: schedules raise minReplicas during recurring time windows.
                  If windows overlap, the highest minReplicas applies.
                items:
                  description: Schedule is a recurring time window with its own minimum
                    replica count.
                  properties:
                    cron:
                      description: |-
                        cron defines when the window opens: minute, hour, day of month, month and day of week, as in "30 8 * * mon-fri",
                        or a macro such as "@daily".
                      maxLength: 256
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must have the five fields minute, hour, day, month
                          and weekday, as in "30 8 * * mon-fri", or be a macro such
                          as "@daily"
                        rule: self.matches(r'(?i)^\s*((CRON_)?TZ=\S+\s+)?(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|\S+(\s+\S+){4})\s*$')
                      - message: must have minutes 0-59, hours 0-23, days 1-31, months
                          1-12 or jan-dec, and weekdays 0-7 or sun-sat
                        rule: '!self.matches(r''(?i)^\s*((CRON_)?TZ=\S+\s+)?[^\s=]+(\s+\S+){4}\s*$'')
                          || self.matches(r''(?i)^\s*((CRON_)?TZ=\S+\s+)?'' + r''([-,*?]*0*[1-5]?[0-9]\b|[*?,]|/[0-9]+)+\s+''
                          + r''([-,*?]*0*(1?[0-9]|2[0-3])\b|[*?,]|/[0-9]+)+\s+'' + r''([-,*?]*0*([1-9]|[12][0-9]|3[01])\b|[*?,]|/[0-9]+)+\s+''
                          + r''([-,*?]*(0*([1-9]|1[0-2])|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\b|[*?,]|/[0-9]+)+\s+''
                          + r''([-,*?]*(0*[0-7]|(sun|mon|tue|wed|thu|fri|sat)[a-z]*)\b|[*?,]|/[0-9]+)+\s*$'')'
                    duration:
                      description: duration is how long the window stays open, in elapsed
                        time, such as "90m", "2h30m" or "1d".
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a positive duration with units, such as 90m,
                          2h30m or 1d
                        rule: self.matches(r'(?i)^\s*([0-9.]+\s*(m?s|m|h|d|w|y|(sec|second|min|minute|hr|hour|day|week|year)s?)\s*)+$')
                          && self.matches('[1-9]')
                    minReplicas:
                      description: minReplicas is the minimum replica count while the
                        window is open. It is capped at spec.maxReplicas.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    name:
                      description: name identifies the schedule in conditions, events
                        and decisions.
                      maxLength: 63
                      minLength: 1
                      type: string
                    timeZone:
                      description: |-
                        timeZone is the IANA time zone in which cron is evaluated, such as "Europe/Paris". It defaults to that of a
                        CRON_TZ= prefix in cron, or else to UTC.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IANA time zone, such as UTC, Europe/Paris
                          or America/Los_Angeles
                        rule: self.trim() != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self.trim())
                          >= 0
                  required:
                  - cron
                  - duration
                  - minReplicas
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .timeZone
                    message: must equal the zone in the CRON_TZ= prefix of cron; remove
                      one of the two
                    rule: '!has(self.timeZone) || self.timeZone == '''' || !self.cron.matches(''(?i)TZ='')
                      || self.cron.contains(''='' + self.timeZone.trim() + '' '')'
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              warmUpSeconds:
                description: |-
                  warmUpSeconds is the period after a container starts during which its CPU usage is treated as startup work and
                  does not cause a scale-up.
                format: int32
                maximum: 3600
                minimum: 0
                type: integer
            required:
            - maxReplicas
            - scaleTargetRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .maxReplicas
              message: must be greater than or equal to minReplicas
              rule: self.maxReplicas >= self.minReplicas
            - fieldPath: .metrics
              message: scaling to zero needs an Object or External metric
              rule: self.minReplicas > 0 || self.metrics.exists(m, m.type == 'Object'
                || m.type == 'External')
          status:
            description: status reports the last decision and its reasons.
            properties:
              conditions:
                description: |-
                  conditions is the set of conditions required for this autoscaler to scale its target,
                  and indicates whether or not those conditions are met.
                items:
                  description: |-
                    HorizontalPodAutoscalerCondition describes the state of
                    a HorizontalPodAutoscaler at a certain point.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from
                        one status to another
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human-readable explanation containing details about
                        the transition
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason is the reason for the condition's last transition.
                      type: string
                    status:
                      description: status is the status of the condition (True, False,
                        Unknown)
                      type: string
                    type:
                      description: type describes the current condition
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentMetrics:
                description: currentMetrics is the last read state of the metrics used
                  by this autoscaler.
                items:
                  description: MetricStatus describes the last-read state of a single
                    metric.
                  properties:
                    containerResource:
                      description: |-
                        containerResource refers to a resource metric (such as those specified in
                        requests and limits) known to Kubernetes describing a single container in each pod in the
                        current scale target (e.g. CPU or memory). Such metrics are built in to
                        Kubernetes, and have special scaling options on top of those available
                        to normal per-pod metrics using the "pods" source.
                      properties:
                        container:
                          description: container is the name of the container in the
                            pods of the scaling target
                          type: string
                        current:
                          description: current contains the current value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the current value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the current value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the current value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        name:
                          description: name is the name of the resource in question.
                          type: string
                      required:
                      - container
                      - current
                      - name
                      type: object
                    external:
                      description: |-
                        external refers to a global metric that is not associated
                        with any Kubernetes object. It allows autoscaling based on information
                        coming from components running outside of cluster
                        (for example length of queue in cloud messaging service, or
                        QPS from loadbalancer running outside of cluster).
                      properties:
                        current:
                          description: current contains the current value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the current value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the current value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the current value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        metric:
                          description: metric identifies the target metric by name and
                            selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              type: string
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector
                                    requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector
                                          applies to.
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
                          required:
                          - name
                          type: object
                      required:
                      - current
                      - metric
                      type: object
                    object:
                      description: |-
                        object refers to a metric describing a single kubernetes object
                        (for example, hits-per-second on an Ingress object).
                      properties:
                        current:
                          description: current contains the current value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the current value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the current value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the current value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        describedObject:
                          description: describedObject specifies the descriptions of
                            a object,such as kind,name apiVersion
                          properties:
                            apiVersion:
                              description: apiVersion is the API version of the referent
                              type: string
                            kind:
                              description: 'kind is the kind of the referent; More info:
                                https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
                              type: string
                            name:
                              description: 'name is the name of the referent; More info:
                                https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        metric:
                          description: metric identifies the target metric by name and
                            selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              type: string
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector
                                    requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector
                                          applies to.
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
                          required:
                          - name
                          type: object
                      required:
                      - current
                      - describedObject
                      - metric
                      type: object
                    pods:
                      description: |-
                        pods refers to a metric describing each pod in the current scale target
                        (for example, transactions-processed-per-second).  The values will be
                        averaged together before being compared to the target value.
                      properties:
                        current:
                          description: current contains the current value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the current value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the current value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the current value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        metric:
                          description: metric identifies the target metric by name and
                            selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              type: string
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector
                                    requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector
                                          applies to.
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
                          required:
                          - name
                          type: object
                      required:
                      - current
                      - metric
                      type: object
                    resource:
                      description: |-
                        resource refers to a resource metric (such as those specified in
                        requests and limits) known to Kubernetes describing each pod in the
                        current scale target (e.g. CPU or memory). Such metrics are built in to
                        Kubernetes, and have special scaling options on top of those available
                        to normal per-pod metrics using the "pods" source.
                      properties:
                        current:
                          description: current contains the current value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the current value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the current value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the current value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        name:
                          description: name is the name of the resource in question.
                          type: string
                      required:
                      - current
                      - name
                      type: object
                    type:
                      description: |-
                        type is the type of metric source.  It will be one of "ContainerResource", "External",
                        "Object", "Pods" or "Resource", each corresponds to a matching field in the object.
                      type: string
                  required:
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              currentReplicas:
                description: |-
                  currentReplicas is current number of replicas of pods managed by this autoscaler,
                  as last seen by the autoscaler.
                format: int32
                type: integer
              desiredReplicas:
                description: |-
                  desiredReplicas is the desired number of replicas of pods managed by this autoscaler,
                  as last calculated by the autoscaler.
                format: int32
                type: integer
              forecast:
                description: forecast is present with spec.forecast.
                properties:
                  active:
                    description: active is true while the forecast may raise the replica
                      count.
                    type: boolean
                  leadTimeSeconds:
                    description: leadTimeSeconds is the lead time in use.
                    format: int32
                    type: integer
                  message:
                    description: message is a human-readable explanation of reason.
                    type: string
                  nextPeak:
                    description: nextPeak is the next predicted peak.
                    properties:
                      replicas:
                        description: replicas is the count that the forecast requests
                          for it.
                        format: int32
                        type: integer
                      time:
                        description: time is when the demand is expected.
                        format: date-time
                        type: string
                    required:
                    - replicas
                    - time
                    type: object
                  pattern:
                    description: 'pattern is the period that the replay favors: Hourly,
                      Daily or Weekly.'
                    type: string
                  reason:
                    description: reason is Forecasting, Observing, ShortHistory, NoShortfall
                      or NotWorthCost.
                    type: string
                  replay:
                    description: replay compares the recent history with and without
                      the forecast.
                    properties:
                      extraCost:
                        description: extraCost is the increase in replica-hours.
                        type: string
                      unservedAfter:
                        description: unservedAfter is the same with the forecast.
                        type: string
                      unservedBefore:
                        description: unservedBefore is the demand that exceeded the
                          ready pods' capacity without the forecast.
                        type: string
                    required:
                    - extraCost
                    - unservedAfter
                    - unservedBefore
                    type: object
                required:
                - active
                - leadTimeSeconds
                - message
                - reason
                type: object
              history:
                description: history lists the last 40 rescales, oldest first.
                items:
                  description: Rescale is one change of the target's replica count.
                  properties:
                    from:
                      description: from is the replica count before the change.
                      format: int32
                      type: integer
                    metric:
                      description: metric names the metric with the highest proposal.
                        It is absent if no metric had one.
                      type: string
                    observed:
                      description: observed is true if the change was not applied, because
                        spec.mode was Observe.
                      type: boolean
                    rule:
                      description: rule is the rule that determined the new count, as
                        in lastDecision.
                      type: string
                    target:
                      description: target is that metric's target value.
                      type: string
                    time:
                      description: time is when the change was decided.
                      format: date-time
                      type: string
                    to:
                      description: to is the replica count after the change.
                      format: int32
                      type: integer
                    value:
                      description: value is that metric's measured value.
                      type: string
                  required:
                  - from
                  - rule
                  - time
                  - to
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastDecision:
                description: lastDecision explains desiredReplicas.
                properties:
                  currentReplicas:
                    description: currentReplicas is the target's replica count before
                      the decision.
                    format: int32
                    type: integer
                  desiredReplicas:
                    description: desiredReplicas is the resulting replica count.
                    format: int32
                    type: integer
                  message:
                    description: message is a human-readable explanation of the decision.
                    type: string
                  metrics:
                    description: metrics has one entry per entry of spec.metrics, in
                      the same order.
                    items:
                      description: |-
                        MetricDecision is one metric's part of a decision. Values are human-readable, in the target's unit: "55%",
                        "250m", "300Mi".
                      properties:
                        containersWithoutRequest:
                          description: |-
                            containersWithoutRequest lists the containers that are excluded from the utilization because they have no
                            request for the resource.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        countedPods:
                          description: countedPods is the number of pods whose samples
                            are included in value.
                          format: int32
                          type: integer
                        error:
                          description: error is the reason that the metric failed.
                          type: string
                        growsAt:
                          description: |-
                            growsAt is the lowest value at which this metric would propose more than currentReplicas, with every pod
                            counted. It is absent at maxReplicas.
                          type: string
                        leftOut:
                          description: leftOut lists the other pods that match the selector,
                            by reason.
                          items:
                            description: LeftOutPods are the pods whose samples were
                              excluded for one reason.
                            properties:
                              count:
                                description: count is the number of pods.
                                format: int32
                                type: integer
                              examples:
                                description: examples lists the names of up to three
                                  of the pods.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                              reason:
                                description: |-
                                  reason is OtherOwner, Terminating, Failed, Succeeded, Pending, Crashed, NoReading,
                                  NotReady, WarmingUp or AheadOfOthers.
                                type: string
                            required:
                            - count
                            - examples
                            - reason
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: name is the resource or metric, such as "cpu"
                            or "cpu of container app".
                          type: string
                        proposal:
                          description: proposal is the replica count that this metric
                            requires.
                          format: int32
                          type: integer
                        shrinksAt:
                          description: |-
                            shrinksAt is the highest value at which this metric would propose fewer than currentReplicas. It is absent at
                            the minimum replica count.
                          type: string
                        target:
                          description: target is the metric's target value.
                          type: string
                        value:
                          description: value is the measured value. It is absent if
                            the metric failed.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  proposedReplicas:
                    description: |-
                      proposedReplicas is the highest proposal of all metrics, before stabilization windows, scaling policies and
                      replica bounds. It is absent if the decision was not based on metrics.
                    format: int32
                    type: integer
                  rule:
                    description: |-
                      rule is the rule that determined desiredReplicas: Metric, Tolerance, UncertainPods, StaleReadings, Surge,
                      SlightRise, Burst, Resize, Forecast, Window, Policy, Bound, Schedule, Held, Pinned, Paused or NoMetrics.
                    type: string
                  time:
                    description: time is when the decision was made. It is not updated
                      by later identical decisions.
                    format: date-time
                    type: string
                required:
                - currentReplicas
                - desiredReplicas
                - message
                - rule
                - time
                type: object
              lastScaleTime:
                description: |-
                  lastScaleTime is the last time the HorizontalPodAutoscaler scaled the number of pods,
                  used by the autoscaler to control how often the number of pods is changed.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the most recent generation observed
                  by this autoscaler.
                format: int64
                type: integer
              reference:
                description: reference is the target as kind/name, for kubectl get.
                type: string
              state:
                description: |-
                  state summarizes the conditions, for kubectl get: Active, Paused, Pinned, Observing, Conflict, InvalidSchedule,
                  InvalidPause, Failing or Disabled.
                type: string
              targets:
                description: targets lists each metric's current and target value, for
                  kubectl get.
                type: string
            required:
            - desiredReplicas
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
