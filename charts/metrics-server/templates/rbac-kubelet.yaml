{{- /* Every kubelet sees the token that it is scraped with, so that token must not be one that can write. */}}
{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create $features.writes }}
{{- $name := include "plimsoll.fullname" . }}
{{- $account := include "plimsoll.kubeletServiceAccount" . }}
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:kubelet" $name) "account" $account) }}
  - apiGroups: [""]
    resources: [nodes/metrics]
    verbs: [get]
{{ include "plimsoll.grant" (dict "root" . "name" (print $name ":kubelet-token") "namespace" (include "plimsoll.namespace" .)) }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ quote $account }}]
    verbs: [create]
{{- end }}
