{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create $features.managedCertificate }}
{{- $name := include "plimsoll.fullname" . }}
{{- /* No `create`: whoever may create a Secret can have it filled with any service account's token. */}}
{{ include "plimsoll.grant" (dict "root" . "name" (print $name ":certificate") "namespace" (include "plimsoll.namespace" .)) }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "plimsoll.certificateSecret" . | quote }}]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ quote $name }}]
    verbs: [get]
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:certificate" $name)) }}
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.metrics.k8s.io, v1.metrics.k8s.io]
    verbs: [get, list, watch, patch]
{{- end }}
