{{- define "plimsoll.port" -}}
{{ .Values.containerPort | default (ternary 4443 10250 .Values.hostNetwork.enabled) | int }}
{{- end }}

{{/* The server's flags. .Values.args come last, so they take precedence. */}}
{{- define "plimsoll.args" -}}
{{- $features := include "plimsoll.features" . | fromYaml }}
{{- $namespace := include "plimsoll.flagNamespace" . -}}
- --secure-port={{ include "plimsoll.port" . }}
- --shutdown-delay-duration=10s
{{- range .Values.defaultArgs }}
- {{ quote . }}
{{- end }}
{{- if .Values.metrics.enabled }}
- --authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics
{{- end }}
{{- if $features.writes }}
- --kubelet-service-account={{ $namespace }}/{{ include "plimsoll.kubeletServiceAccount" . }}
{{- end }}
{{- if $features.managedCertificate }}
- --serving-certificate-secret={{ $namespace }}/{{ include "plimsoll.certificateSecret" . }}
{{- $host := printf "%s.%s.svc" (include "plimsoll.fullname" .) $namespace }}
- --serving-certificate-hosts={{ $host }},{{ $host }}.{{ .Values.tls.clusterDomain }}
- --serving-certificate-lifetime={{ ternary (printf "%dh" (mul .Values.tls.helm.certDurationDays 24)) .Values.tls.managed.lifetime (eq .Values.tls.type "helm") | toString | trim }}
{{- end }}
{{- if $features.mountedCertificate }}
- --tls-cert-file=/tmp/tls-certs/tls.crt
- --tls-private-key-file=/tmp/tls-certs/tls.key
{{- end }}
{{- if $features.autoscaling }}
- --leader-election-lease={{ $namespace }}/{{ include "plimsoll.fullname" . }}
- --horizontal-autoscaling={{ $features.horizontal }}
- --vertical-autoscaling={{ $features.vertical }}
{{- with include "plimsoll.autoscalingNamespaces" . | fromJsonArray }}
- --autoscaling-namespaces={{ join "," . }}
{{- end }}
{{- if eq (toString .Values.metrics.autoscalers) "false" }}
- --autoscaler-metrics=false
{{- end }}
{{- end }}
{{- include "plimsoll.verticalArgs" . }}
{{- include "plimsoll.customMetricsArgs" . }}
{{- if $features.autoscaling }}
{{- include "plimsoll.prometheusArgs" . }}
{{- end }}
{{- range .Values.args }}
- {{ quote . }}
{{- end }}
{{- end }}
