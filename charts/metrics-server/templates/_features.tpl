{{/*
The features that the values enable, as YAML. Flags and RBAC rules both derive from this, so they stay consistent.
YAML reads a bare `off` as false, hence the defaults.
*/}}
{{- define "plimsoll.features" -}}
{{- if not (.Values.tls).managed }}
{{- fail "the chart's own defaults are missing: upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
{{- $horizontal := .Values.horizontalAutoscaling | default "off" }}
{{- $vertical := .Values.verticalAutoscaling | default "off" }}
{{- $customMetrics := ternary "internal" (.Values.customMetrics | default "off") (kindIs "invalid" .Values.customMetrics) }}
{{- if and (eq $customMetrics "internal") (eq $horizontal "off") }}
{{- $customMetrics = "off" }}
{{- end }}
{{- $autoscaling := or (ne $horizontal "off") (ne $vertical "off") (ne $customMetrics "off") }}
{{- $mounted := has .Values.tls.type (list "cert-manager" "existingSecret") }}
{{- $managed := and .Values.tls.managed.enabled (not $mounted) (not .Values.apiService.caBundle) -}}
horizontal: {{ quote $horizontal }}
vertical: {{ quote $vertical }}
customMetrics: {{ quote $customMetrics }}
autoscaling: {{ $autoscaling }}
webhook: {{ eq $vertical "apply" }}
mountedCertificate: {{ $mounted }}
managedCertificate: {{ $managed }}
writes: {{ or $autoscaling $managed }}
{{- end }}

{{/*
How the API server verifies the serving certificate, as YAML: `annotations` that request CA
injection, or the `caBundle` itself. It never holds a field that an injector writes,
so applying it again undoes nothing. A plain manifest omits the Secret's namespace, which kustomize would not rewrite.
*/}}
{{- define "plimsoll.trust" -}}
{{- $namespace := include "plimsoll.namespace" . }}
{{- $secret := include "plimsoll.certificateSecret" . }}
{{- $tls := .Values.tls }}
{{- if (include "plimsoll.features" . | fromYaml).managedCertificate -}}
annotations: {plimsoll.dev/inject-ca-from: {{ ternary $secret (print $namespace "/" $secret) .Values.plainManifest | quote }}}
{{- else if and (eq $tls.type "cert-manager") $tls.certManager.addInjectorAnnotations -}}
annotations: {cert-manager.io/inject-ca-from: "{{ $namespace }}/{{ $secret }}"}
{{- else if .Values.apiService.caBundle -}}
caBundle: {{ .Values.apiService.caBundle | b64enc | quote }}
{{- else if and (eq $tls.type "existingSecret") $tls.existingSecret.lookup }}
{{- $data := (lookup "v1" "Secret" $namespace $secret).data | default dict }}
{{- with get $data "ca.crt" | default (get $data "tls.crt") -}}
caBundle: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The namespaces to which the autoscalers are confined, as a JSON list. It is empty for all namespaces. */}}
{{- define "plimsoll.autoscalingNamespaces" -}}
{{ regexFindAll "[^,\\s]+" (include "plimsoll.flagValue" .Values.autoscalingNamespaces) -1 | default list | uniq | toJson }}
{{- end }}
