{{/* Names and selectors equal those of kubernetes-sigs/metrics-server, so that an upgrade from it is in place. */}}

{{- define "plimsoll.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "plimsoll.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $joined := ternary .Release.Name (list .Release.Name $name | join "-") (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "plimsoll.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{/* The namespace in a flag. kustomize's `namespace:` does not rewrite flags, so a plain manifest leaves it to the kubelet. */}}
{{- define "plimsoll.flagNamespace" -}}
{{ ternary "$(POD_NAMESPACE)" (include "plimsoll.namespace" .) .Values.plainManifest }}
{{- end }}

{{- define "plimsoll.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "plimsoll.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "plimsoll.kubeletServiceAccount" -}}
{{ .Values.kubeletServiceAccount.name | default (print (include "plimsoll.fullname" .) "-kubelet") }}
{{- end }}

{{- define "plimsoll.certificateSecret" -}}
{{- if eq .Values.tls.type "existingSecret" }}
{{- .Values.tls.existingSecret.name | default (include "plimsoll.fullname" .) }}
{{- else if eq .Values.tls.type "cert-manager" }}
{{- include "plimsoll.fullname" . }}
{{- else }}
{{- include "plimsoll.fullname" . }}-serving-certificate
{{- end }}
{{- end }}

{{- define "plimsoll.selector" -}}
{{- if .Values.plainManifest -}}
k8s-app: {{ include "plimsoll.name" . | quote }}
{{- else -}}
app.kubernetes.io/name: {{ include "plimsoll.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
{{- end }}

{{/* Writes a map with every value as a string: YAML parses a label such as `team: 7` as a number. */}}
{{- define "plimsoll.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
{{- $_ := set $strings $key (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}
{{- toYaml $strings }}
{{- end }}

{{/*
An object's metadata. It takes a dict of root and, optionally, name (the full name by default),
namespace (the release's by default), clusterScoped, labels and annotations.
*/}}
{{- define "plimsoll.metadata" -}}
{{- $root := .root }}
{{- $labels := merge (include "plimsoll.selector" $root | fromYaml) (.labels | default dict) ($root.Values.commonLabels | default dict) }}
{{- if $root.Values.plainManifest }}
{{- /* The label selects the objects that the manifests of kubernetes-sigs/metrics-server lack, for a return to them. */}}
{{- $upstreamNames := list "system:metrics-server" "metrics-server:system:auth-delegator" "system:aggregated-metrics-reader" "metrics-server" }}
{{- if and .name (not (has .name $upstreamNames)) (not (hasKey $labels "app.kubernetes.io/component")) }}
{{- $_ := set $labels "app.kubernetes.io/part-of" "plimsoll" }}
{{- end }}
{{- else }}
{{- $labels = merge $labels (dict
  "app.kubernetes.io/managed-by" $root.Release.Service
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_")) }}
{{- end -}}
metadata:
  name: {{ .name | default (include "plimsoll.fullname" $root) | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .namespace | default (include "plimsoll.namespace" $root) | quote }}
  {{- end }}
  labels: {{- include "plimsoll.strings" $labels | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- include "plimsoll.strings" . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A digest pins the image. It is combined with image.tag, but not with the default tag. */}}
{{- define "plimsoll.image" -}}
{{- $image := .Values.image }}
{{- $tag := $image.tag | default (ternary (print "v" .Chart.AppVersion) "" (empty $image.digest)) }}
{{- $image.repository }}
{{- with $tag }}:{{ include "plimsoll.flagValue" . }}{{ end }}
{{- with $image.digest }}@{{ trim . | trimPrefix "@" }}{{ end }}
{{- end }}
