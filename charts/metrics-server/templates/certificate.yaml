{{- $name := include "plimsoll.fullname" . }}
{{- if (include "plimsoll.features" . | fromYaml).managedCertificate }}
{{- /* The server fills it in. With no `data` here, applying it again leaves the content alone. */}}
apiVersion: v1
kind: Secret
{{ include "plimsoll.metadata" (dict "root" . "name" (include "plimsoll.certificateSecret" .)) }}
type: Opaque
{{- else if eq .Values.tls.type "cert-manager" }}
{{- $settings := .Values.tls.certManager }}
{{- $issuer := $settings.existingIssuer }}
{{- $metadata := dict "root" . "labels" $settings.labels "annotations" $settings.annotations }}
{{- if not $issuer.enabled }}
{{- $issuer = dict "kind" "Issuer" "name" (print $name "-issuer") }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "plimsoll.metadata" (merge (dict "name" $issuer.name) $metadata) }}
spec:
  selfSigned: {}
---
{{- end }}
{{- $host := print $name "." (include "plimsoll.namespace" .) }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "plimsoll.metadata" $metadata }}
spec:
  secretName: {{ include "plimsoll.certificateSecret" . | quote }}
  commonName: {{ quote $name }}
  dnsNames:
    - {{ $host }}
    - {{ $host }}.svc
    - {{ $host }}.svc.{{ .Values.tls.clusterDomain }}
  usages: [server auth, digital signature, key encipherment]
  issuerRef:
    group: {{ $issuer.group | default "cert-manager.io" | quote }}
    kind: {{ quote $issuer.kind }}
    name: {{ quote $issuer.name }}
  {{- $privateKey := dict }}
  {{- range $field, $value := $settings.privateKey }}
  {{- if $value }}
  {{- $_ := set $privateKey $field (ternary (int $value) $value (eq $field "size")) }}
  {{- end }}
  {{- end }}
  {{- with $privateKey }}
  privateKey: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $settings.duration }}
  duration: {{ quote . }}
  {{- end }}
  {{- with $settings.renewBefore }}
  renewBefore: {{ quote . }}
  {{- end }}
{{- end }}
