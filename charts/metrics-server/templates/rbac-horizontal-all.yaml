{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create (eq $features.horizontal "all") }}
{{- $name := include "plimsoll.fullname" . }}
{{ include "plimsoll.writeGrant" (dict "root" . "name" (printf "system:%s:horizontal-all" $name)) }}
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers/status]
    verbs: [patch]
{{- end }}
