{{/* A value as a flag's text. A list is joined with commas. toJson prints a large number without the exponent that toString gives it. */}}
{{- define "plimsoll.flagValue" -}}
{{- if kindIs "slice" . }}
{{- $items := list }}
{{- range . }}
{{- $items = append $items (include "plimsoll.flagValue" .) }}
{{- end }}
{{- join "," $items }}
{{- else if kindIs "string" . }}
{{- . }}
{{- else if not (kindIs "invalid" .) }}
{{- toJson . }}
{{- end }}
{{- end }}

{{/*
The flags for .Values.vertical, whose keys are their names in camel case. Null and "" are unset; 0 and false are not.
The keys that describe the series in Prometheus also apply to the forecasts of horizontal autoscalers.
*/}}
{{- define "plimsoll.verticalArgs" -}}
{{- $features := include "plimsoll.features" . | fromYaml }}
{{- $values := .Values.vertical | default dict }}
{{- if eq $features.vertical "off" }}
{{- $values = pick $values "historyCpuMetric" "historyMemoryMetric" "historyLabelMatchers" "prometheusCadvisorJobName" "containerNamespaceLabel" "containerPodNameLabel" "containerNameLabel" }}
{{- end }}
{{- if $features.autoscaling }}
{{- range $key, $value := $values }}
{{- $prefix := ternary "vertical-autoscaling-" "" (has $key (list "interval" "nativeSidecars")) }}
{{- with include "plimsoll.flagValue" $value }}
- {{ printf "--%s%s=%s" $prefix (kebabcase $key) . | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The matchExpressions, as YAML, that select the namespaces that vertical autoscaling includes. Empty for all namespaces. */}}
{{- define "plimsoll.verticalNamespaceExpressions" -}}
{{- with include "plimsoll.autoscalingNamespaces" . | fromJsonArray }}
- {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
{{- range $operator, $value := dict "In" (.Values.vertical).vpaObjectNamespace "NotIn" (.Values.vertical).ignoredVpaObjectNamespaces }}
{{- with regexFindAll "[^, ]+" (include "plimsoll.flagValue" $value) -1 }}
- {key: kubernetes.io/metadata.name, operator: {{ $operator }}, values: {{ toJson . }}}
{{- end }}
{{- end }}
{{- end }}
