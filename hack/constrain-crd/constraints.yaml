# The defaults and validation of autoscaling/v2. Kubernetes implements them in Go,
# so a schema generated from its types lacks them. Each entry sets keys on the
# schemas at the given paths below spec; null removes a key.

- paths: [""]
  set:
    x-kubernetes-validations:
      - rule: self.maxReplicas >= self.minReplicas
        fieldPath: .maxReplicas
        message: must be greater than or equal to minReplicas
      - rule: self.minReplicas > 0 || self.metrics.exists(m, m.type == 'Object' || m.type == 'External')
        fieldPath: .metrics
        message: scaling to zero needs an Object or External metric
- paths: [minReplicas]
  set: {default: 1, minimum: 0}
- paths: [maxReplicas]
  set: {minimum: 1}
- paths: [scaleTargetRef]
  set:
    x-kubernetes-validations:
      - rule: self.kind == 'ReplicationController' || (has(self.apiVersion) && self.apiVersion.matches('^[^/]+/'))
        fieldPath: .apiVersion
        message: must name an API group, as in apps/v1
- paths: [scaleTargetRef.apiVersion, metrics.object.describedObject.apiVersion]
  set:
    maxLength: 320
    x-kubernetes-validations:
      - rule: self.matches('^[^/]*(/[^/]*)?$')
        message: must be a version or GROUP/VERSION, such as v1 or apps/v1
- paths: # These become segments of a URL path.
    - scaleTargetRef.kind
    - scaleTargetRef.name
    - metrics.object.describedObject.kind
    - metrics.object.describedObject.name
    - metrics.object.metric.name
    - metrics.pods.metric.name
    - metrics.external.metric.name
  set:
    minLength: 1
    maxLength: 1024
    x-kubernetes-validations:
      - rule: self.matches('^[^/%]*$') && self != '.' && self != '..'
        message: must not contain / or %, or be . or ..

- paths: [metrics]
  set:
    maxItems: 100 # The API server accepts CEL rules only on lists with a maximum length.
    default:
      - type: Resource
        resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
- paths: ["metrics.[]"]
  set:
    x-kubernetes-validations:
      - rule: >-
          has(self.resource) == (self.type == 'Resource') &&
          has(self.containerResource) == (self.type == 'ContainerResource') &&
          has(self.pods) == (self.type == 'Pods') &&
          has(self.object) == (self.type == 'Object') &&
          has(self.external) == (self.type == 'External')
        message: must fill in the source that type names, and no other
- paths: [metrics.type]
  set: {enum: [Resource, ContainerResource, Pods, Object, External]}
- paths: [metrics.resource.name, metrics.containerResource.name]
  set: {minLength: 1, maxLength: 1024}
- paths: [metrics.containerResource.name]
  set:
    x-kubernetes-validations:
      - rule: self.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$')
        message: must be the name of a resource, such as cpu or memory
- paths: [metrics.*.metric.selector.matchLabels]
  set:
    maxProperties: 100
    additionalProperties: {type: string, maxLength: 1024}
- paths: [metrics.*.metric.selector.matchExpressions, behavior.*.policies]
  set: {maxItems: 100}
- paths: [metrics.*.metric.selector.matchExpressions.values]
  set: {maxItems: 1000}
- paths:
    - metrics.*.metric.selector.matchExpressions.key
    - metrics.*.metric.selector.matchExpressions.operator
    - metrics.*.metric.selector.matchExpressions.values.[]
  set: {maxLength: 1024}
- paths: [metrics.containerResource.container]
  set:
    maxLength: 63
    x-kubernetes-validations:
      - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
        message: must be a container name, which has lower-case letters, digits and hyphens
- paths: [metrics.resource.target, metrics.containerResource.target]
  set:
    oneOf: [{required: [averageUtilization]}, {required: [averageValue]}]
- paths: [metrics.pods.target]
  set: {required: [type, averageValue]}
- paths: [metrics.object.target]
  set:
    anyOf: [{required: [value]}, {required: [averageValue]}]
- paths: [metrics.external.target]
  set:
    oneOf: [{required: [value]}, {required: [averageValue]}]
- paths: [metrics.*.target.type]
  set: {enum: [Utilization, Value, AverageValue]}
- paths: [metrics.*.target.averageUtilization]
  set: {minimum: 1}

# Users write quantities such as 0.05 without quotes. autoscaling/v2 accepts
# those, and int-or-string does not. So a quantity has no type here, and
# unsatisfiable size bounds reject objects and lists. CEL cannot read such a
# field, so each pattern starts with a description that it repeats zero times.
- paths: [metrics.*.target.value, metrics.*.target.averageValue, behavior.*.tolerance]
  set:
    anyOf: null
    x-kubernetes-int-or-string: null
    x-kubernetes-preserve-unknown-fields: true
    not: {enum: [true, false]}
    minProperties: 1
    maxProperties: 0
    minItems: 1
    maxItems: 0
    maxLength: 64
    minimum: 0
- paths: [metrics.*.target.value, metrics.*.target.averageValue]
  set:
    exclusiveMinimum: true
    pattern: '(?:a positive quantity such as 100, 500m or 1Gi){0}^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$'
- paths: [behavior.*.tolerance]
  set:
    pattern: '(?:a fraction such as 0.05 or 50m){0}^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$'

- paths: [behavior.*]
  set: {default: {}}
- paths: [behavior.*.stabilizationWindowSeconds]
  set: {minimum: 0, maximum: 3600}
- paths: [behavior.scaleUp.stabilizationWindowSeconds]
  set: {default: 0}
- paths: [behavior.*.selectPolicy]
  set: {default: Max, enum: [Max, Min, Disabled]}
- paths: [behavior.scaleUp.policies]
  set:
    minItems: 1
    default:
      - {type: Pods, value: 4, periodSeconds: 15}
      - {type: Percent, value: 100, periodSeconds: 15}
- paths: [behavior.scaleDown.policies]
  set:
    minItems: 1
    default:
      - {type: Percent, value: 100, periodSeconds: 15}
- paths: [behavior.*.policies.type]
  set: {enum: [Pods, Percent]}
- paths: [behavior.*.policies.value]
  set: {minimum: 1}
- paths: [behavior.*.policies.periodSeconds]
  set: {minimum: 1, maximum: 1800}

# The controller reports what these rules cannot detect, such as 30 February.
- paths: [schedules.cron]
  set:
    x-kubernetes-validations:
      - rule: self.matches(r'(?i)^\s*((CRON_)?TZ=\S+\s+)?(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|\S+(\s+\S+){4})\s*$')
        message: must have the five fields minute, hour, day, month and weekday, as in "30 8 * * mon-fri", or be a macro such as "@daily"
      - rule: >-
          !self.matches(r'(?i)^\s*((CRON_)?TZ=\S+\s+)?[^\s=]+(\s+\S+){4}\s*$') || self.matches(r'(?i)^\s*((CRON_)?TZ=\S+\s+)?' +
          r'([-,*?]*0*[1-5]?[0-9]\b|[*?,]|/[0-9]+)+\s+' +
          r'([-,*?]*0*(1?[0-9]|2[0-3])\b|[*?,]|/[0-9]+)+\s+' +
          r'([-,*?]*0*([1-9]|[12][0-9]|3[01])\b|[*?,]|/[0-9]+)+\s+' +
          r'([-,*?]*(0*([1-9]|1[0-2])|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\b|[*?,]|/[0-9]+)+\s+' +
          r'([-,*?]*(0*[0-7]|(sun|mon|tue|wed|thu|fri|sat)[a-z]*)\b|[*?,]|/[0-9]+)+\s*$')
        message: must have minutes 0-59, hours 0-23, days 1-31, months 1-12 or jan-dec, and weekdays 0-7 or sun-sat
- paths: [schedules.timeZone, forecast.timeZone]
  set:
    x-kubernetes-validations:
      - rule: self.trim() != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self.trim()) >= 0
        message: must be an IANA time zone, such as UTC, Europe/Paris or America/Los_Angeles
- paths: [schedules.duration, forecast.leadTime]
  set:
    x-kubernetes-validations:
      - rule: self.matches(r'(?i)^\s*([0-9.]+\s*(m?s|m|h|d|w|y|(sec|second|min|minute|hr|hour|day|week|year)s?)\s*)+$') && self.matches('[1-9]')
        message: must be a positive duration with units, such as 90m, 2h30m or 1d
- paths: ["schedules.[]"]
  set:
    x-kubernetes-validations:
      - rule: "!has(self.timeZone) || self.timeZone == '' || !self.cron.matches('(?i)TZ=') || self.cron.contains('=' + self.timeZone.trim() + ' ')"
        fieldPath: .timeZone
        message: must equal the zone in the CRON_TZ= prefix of cron; remove one of the two
