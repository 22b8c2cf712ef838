{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "plimsoll.metadata" (dict "root" . "name" (include "plimsoll.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) }}
{{- with .Values.serviceAccount.secrets }}
secrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if and .Values.kubeletServiceAccount.create (include "plimsoll.features" . | fromYaml).writes }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "plimsoll.metadata" (dict "root" . "name" (include "plimsoll.kubeletServiceAccount" .)) }}
automountServiceAccountToken: false
{{- end }}
