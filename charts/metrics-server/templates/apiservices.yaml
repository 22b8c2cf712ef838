{{- $labels := dict "app.kubernetes.io/component" "api-service" }}
{{- $apiServices := list }}
{{- range (include "plimsoll.apiVersions" . | fromYaml).versions }}
{{- /* kubectl uses the preferred version as soon as discovery lists it, so v1 could not be added or removed without failures. */}}
{{- $trust := include "plimsoll.apiServiceTrust" (dict "root" $ "version" .) | fromYaml }}
{{- $apiServices = append $apiServices (dict "group" "metrics.k8s.io" "version" . "isPreferred" (eq . "v1beta1") "trust" $trust) }}
{{- end }}
{{- range (include "plimsoll.applicationAPIs" . | fromYaml).served }}
{{- $trust := ternary (dict "insecure" true) (include "plimsoll.trust" $ | fromYaml) (not (not $.Values.apiService.insecureSkipTLSVerify)) }}
{{- $apiServices = append $apiServices (merge (dict "isPreferred" (eq .version "v1beta2") "trust" $trust) .) }}
{{- end }}
{{- range $apiServices }}
{{- $trust := .trust }}
{{- $annotations := merge dict ($.Values.apiService.annotations | default dict) ($trust.annotations | default dict) }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
{{ include "plimsoll.metadata" (dict "root" $ "name" (print .version "." .group) "clusterScoped" true "labels" $labels "annotations" $annotations) }}
spec:
  group: {{ .group }}
  version: {{ .version }}
  groupPriorityMinimum: 100
  versionPriority: {{ ternary 100 90 .isPreferred }}
  service:
    namespace: {{ include "plimsoll.namespace" $ | quote }}
    name: {{ include "plimsoll.fullname" $ | quote }}
    port: {{ int $.Values.service.port }}
  {{- if $trust.insecure }}
  insecureSkipTLSVerify: true
  {{- end }}
  {{- with $trust.caBundle }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}
