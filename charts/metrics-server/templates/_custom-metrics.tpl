{{/*
The APIServices of application metrics, as YAML: the `served` ones, and the `foreign` groups that were requested.
A group is foreign if any of its versions points at another Service, since a version of ours could take that server's traffic.
*/}}
{{- define "plimsoll.applicationAPIs" -}}
{{- $features := include "plimsoll.features" . | fromYaml }}
{{- $requested := dict }}
{{- if eq $features.customMetrics "api" }}
{{- $_ := set $requested "custom.metrics.k8s.io" (list "v1beta2" "v1beta1") }}
{{- end }}
{{- if .Values.externalMetricsAPI }}
{{- $_ := set $requested "external.metrics.k8s.io" (list "v1beta1") }}
{{- end }}
{{- $ownService := printf "%s/%s" (include "plimsoll.namespace" .) (include "plimsoll.fullname" .) }}
{{- $served := list }}
{{- $foreign := list }}
{{- range $group, $versions := $requested }}
{{- range $versions }}
{{- $live := lookup "apiregistration.k8s.io/v1" "APIService" "" (print . "." $group) }}
{{- if and $live (ne $ownService (printf "%s/%s" (dig "spec" "service" "namespace" "" $live) (dig "spec" "service" "name" "" $live))) }}
{{- $foreign = append $foreign $group }}
{{- end }}
{{- end }}
{{- if not (has $group $foreign) }}
{{- range $versions }}
{{- $served = append $served (dict "group" $group "version" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml (dict "served" $served "foreign" (uniq $foreign)) }}
{{- end }}

{{/* The flags of application metrics. */}}
{{- define "plimsoll.customMetricsArgs" -}}
{{- $mode := (include "plimsoll.features" . | fromYaml).customMetrics }}
{{- if ne $mode "off" }}
- --custom-metrics={{ $mode }}
- --custom-metrics-service={{ include "plimsoll.flagNamespace" . }}/{{ include "plimsoll.fullname" . }}
{{- if .Values.externalMetricsAPI }}
- --external-metrics-api
{{- end }}
{{- end }}
{{- end }}

{{/* The flags of the Prometheus client. The keys of prometheus.existingSecret are mounted as files. */}}
{{- define "plimsoll.prometheusArgs" -}}
{{- with .Values.prometheus }}
{{- $values := dict "url" .url "username" .username "tenant" .tenant "unconfined-namespaces" (join "," (.unconfinedNamespaces | default list)) }}
{{- range $flag, $key := dict "ca-file" .caKey "bearer-token-file" .bearerTokenKey "password-file" .passwordKey "client-cert-file" .clientCertKey "client-key-file" .clientKeyKey }}
{{- $_ := set $values $flag (and $key (print "/etc/prometheus-credentials/" $key)) }}
{{- end }}
{{- range $flag, $value := $values }}
{{- if $value }}
- {{ printf "--prometheus-%s=%v" $flag $value | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
