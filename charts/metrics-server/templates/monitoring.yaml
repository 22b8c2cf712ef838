{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "plimsoll.metadata" (dict "root" . "labels" $monitor.additionalLabels) }}
spec:
  jobLabel: {{ ternary "k8s-app" "app.kubernetes.io/instance" .Values.plainManifest }}
  namespaceSelector:
    matchNames: [{{ include "plimsoll.namespace" . | quote }}]
  selector:
    matchLabels: {{- include "plimsoll.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      tlsConfig:
        {{- if (include "plimsoll.features" . | fromYaml).managedCertificate }}
        serverName: {{ include "plimsoll.fullname" . }}.{{ include "plimsoll.namespace" . }}.svc
        ca:
          secret: {name: {{ include "plimsoll.certificateSecret" . | quote }}, key: ca.crt}
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
      {{- range $field := list "interval" "scrapeTimeout" "metricRelabelings" "relabelings" }}
      {{- with get $monitor $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "plimsoll.metadata" (dict "root" . "labels" .Values.prometheusRule.additionalLabels) }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- $dashboard := .Values.grafanaDashboard | default dict }}
{{- if $dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "plimsoll.metadata" (dict "root" . "name" (print (include "plimsoll.fullname" .) "-dashboard") "namespace" $dashboard.namespace "labels" $dashboard.labels "annotations" $dashboard.annotations) }}
data:
  plimsoll.json: | {{- .Files.Get "files/dashboards/plimsoll.json" | nindent 4 }}
{{- end }}
