{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create (ne $features.vertical "off") }}
{{- $name := include "plimsoll.fullname" . }}
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:vertical" $name)) }}
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalercheckpoints]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [limitranges, namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch]
{{- include "plimsoll.writeRules" (dict "root" . "name" (printf "system:%s:vertical" $name)) }}
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [create, delete]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers/status]
    verbs: [patch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalercheckpoints]
    verbs: [create, update, delete]
{{ include "plimsoll.aggregatedRole" (dict "root" . "name" (printf "system:%s:vertical-view" $name) "to" (list "view" "edit" "admin")) }}
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers, verticalpodautoscalers/status, verticalpodautoscalercheckpoints]
    verbs: [get, list, watch]
{{ include "plimsoll.aggregatedRole" (dict "root" . "name" (printf "system:%s:vertical-edit" $name) "to" (list "edit" "admin")) }}
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
