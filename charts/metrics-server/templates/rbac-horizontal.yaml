{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create (ne $features.horizontal "off") }}
{{- $name := include "plimsoll.fullname" . }}
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:horizontal" $name)) }}
  - apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalercheckpoints]
    verbs: [get]
{{- include "plimsoll.writeRules" (dict "root" . "name" (printf "system:%s:horizontal" $name)) }}
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [update]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers/status]
    verbs: [patch]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalercheckpoints]
    verbs: [create, patch]
{{ include "plimsoll.aggregatedRole" (dict "root" . "name" (printf "system:%s:horizontal-view" $name) "to" (list "view" "edit" "admin")) }}
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers, horizontalautoscalers/status, horizontalautoscalercheckpoints]
    verbs: [get, list, watch]
{{ include "plimsoll.aggregatedRole" (dict "root" . "name" (printf "system:%s:horizontal-edit" $name) "to" (list "edit" "admin")) }}
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
