{{/* The formats of the values whose type does not constrain them enough, as a YAML list. */}}
{{- define "plimsoll.formats" -}}
- expected: 'an integer that is not negative, such as 2'
  pattern: '[0-9]+'
  paths: [replicas]
- expected: 'an integer that is not negative, such as 2'
  pattern: '[0-9]*'
  paths: [
    revisionHistoryLimit, vertical.roundCpuMillicores, vertical.roundMemoryBytes, vertical.memoryAggregationIntervalCount,
    vertical.minReplicas, vertical.evictionRateBurst]
- expected: 'a number, such as 0.9'
  pattern: '(-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?)?'
  paths: [
    vertical.podRecommendationMinCpuMillicores, vertical.podRecommendationMinMemoryMb, vertical.targetCpuPercentile,
    vertical.targetMemoryPercentile, vertical.recommendationLowerBoundCpuPercentile,
    vertical.recommendationLowerBoundMemoryPercentile, vertical.recommendationUpperBoundCpuPercentile,
    vertical.recommendationUpperBoundMemoryPercentile, vertical.recommendationMarginFraction, vertical.oomBumpUpRatio,
    vertical.oomMinBumpUpBytes, vertical.evictionTolerance, vertical.evictionRateLimit, vertical.podUpdateThreshold]
- expected: 'a quantity, such as 500m or 2Gi'
  pattern: '([0-9]*\.?[0-9]+([mkMGTPE]|[KMGTPE]i|[eE][0-9]+)?)?'
  paths: [
    vertical.containerRecommendationMaxAllowedCpu, vertical.containerRecommendationMaxAllowedMemory, vertical.maxAllowedCpuBoost]
- expected: 'a duration with units, such as 90s, 12h or 30d'
  pattern: '0?|(?i)\s*(([0-9]+\.?[0-9]*|\.[0-9]+)\s*(ms|[smhdwy]|(sec|second|min|minute|hr|hour|day|week|year)s?)\s*)+'
  paths: [
    tls.managed.lifetime, vertical.interval, vertical.cpuHistogramDecayHalfLife, vertical.memoryHistogramDecayHalfLife,
    vertical.confidenceIntervalCpu, vertical.confidenceIntervalMemory, vertical.evictAfterOomThreshold,
    vertical.memoryAggregationInterval, vertical.inRecommendationBoundsEvictionLifetimeThreshold, vertical.historyLength,
    vertical.historyResolution]
- expected: 'the name of one namespace'
  pattern: '([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?'
  paths: [vertical.vpaObjectNamespace]
- expected: 'a list of namespace names'
  pattern: '[,\s]*([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?([,\s]+|$))*'
  paths: [autoscalingNamespaces, vertical.ignoredVpaObjectNamespaces]
- expected: 'a port number, such as 443'
  pattern: '[1-9][0-9]*'
  paths: [containerPort, service.port]
- expected: 'a count or a percentage, such as 1 or 50%'
  pattern: '[0-9]+%?'
  paths: [podDisruptionBudget.minAvailable, podDisruptionBudget.maxUnavailable]
- expected: 'sha256: followed by 64 hexadecimal digits'
  pattern: '\s*(@?sha256:[0-9a-f]{64})?\s*'
  paths: [image.digest]
{{- end }}

{{/* An error message for each value that is set and does not match its format, as a JSON list. */}}
{{- define "plimsoll.formatErrors" -}}
{{- $errors := list }}
{{- range $format := include "plimsoll.formats" . | fromYamlArray }}
{{- range $path := $format.paths }}
{{- $value := $.Values }}
{{- range splitList "." $path }}
{{- $value = index ($value | default dict) . }}
{{- end }}
{{- $text := include "plimsoll.flagValue" $value }}
{{- if not (or (kindIs "invalid" $value) (regexMatch (printf "^(%s)$" $format.pattern) $text)) }}
{{- $errors = append $errors (printf "%s is %q, but must be %s" $path $text $format.expected) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $errors }}
{{- end }}
