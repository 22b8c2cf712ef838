{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create (eq $features.vertical "apply") }}
{{- $name := include "plimsoll.fullname" . }}
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:vertical-apply" $name)) }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [metrics-server-vertical]
    verbs: [get, list, watch, patch]
{{- include "plimsoll.writeRules" (dict "root" . "name" (printf "system:%s:vertical-apply" $name)) }}
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
{{- end }}
