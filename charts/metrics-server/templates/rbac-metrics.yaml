{{- if .Values.rbac.create }}
{{- $name := include "plimsoll.fullname" . }}
{{ include "plimsoll.grant" (dict "root" . "name" (print "system:" $name)) }}
  - apiGroups: [""]
    resources: [nodes/metrics]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
{{ include "plimsoll.binding" (dict "root" . "name" (print $name ":system:auth-delegator") "role" "system:auth-delegator") }}
{{- if .Values.plainManifest }}
{{- /* The ConfigMap is in kube-system, and kustomize's `namespace:` would move a RoleBinding out of it. */}}
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:auth-reader" $name)) }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
{{- else }}
{{ include "plimsoll.binding" (dict "root" . "name" (print $name "-auth-reader") "namespace" "kube-system" "role" "extension-apiserver-authentication-reader") }}
{{- end }}

{{- $reader := ternary "system:aggregated-metrics-reader" (printf "system:%s-aggregated-reader" (include "plimsoll.name" .)) .Values.plainManifest }}
{{ include "plimsoll.aggregatedRole" (dict "root" . "name" $reader "to" (list "view" "edit" "admin")) }}
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [get, list, watch]
{{- end }}
