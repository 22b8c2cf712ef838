{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create (ne $features.customMetrics "off") }}
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:custom-metrics" (include "plimsoll.fullname" .))) }}
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.custom.metrics.k8s.io, v1beta2.custom.metrics.k8s.io, v1beta1.external.metrics.k8s.io]
    verbs: [get, list, watch]
  {{- if $features.managedCertificate }}
  {{- range (include "plimsoll.applicationAPIs" . | fromYaml).served }}
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [{{ .version }}.{{ .group }}]
    verbs: [patch]
  {{- end }}
  {{- end }}
{{- end }}
