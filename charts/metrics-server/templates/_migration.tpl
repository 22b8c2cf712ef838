{{/*
The state of a migration from another server, as YAML:
  apiServices  the registered metrics APIServices, by version
  pending      whether pods of the other server may still be behind them
Without a cluster `lookup` finds nothing, and apiService.existingVersions takes its place.
*/}}
{{- define "plimsoll.migration" -}}
{{- $apiServices := dict }}
{{- range $version := list "v1beta1" "v1" }}
{{- with lookup "apiregistration.k8s.io/v1" "APIService" "" (print $version ".metrics.k8s.io") }}
{{- $_ := set $apiServices $version (pick . "metadata" "spec") }}
{{- end }}
{{- end }}
{{- if not $apiServices }}
{{- range .Values.apiService.existingVersions }}
{{- $_ := set $apiServices . (dict "spec" (dict "insecureSkipTLSVerify" true)) }}
{{- end }}
{{- end }}
{{- $pending := false }}
{{- $rolledOut := include "plimsoll.isRolledOut" . }}
{{- range $apiServices }}
{{- $pending = or $pending (not $rolledOut) (not (include "plimsoll.isOwnAPIService" .)) }}
{{- end }}
{{- toYaml (dict "apiServices" $apiServices "pending" $pending) }}
{{- end }}

{{/*
Not empty from the upgrade over another server until one of these pods has been rolled out. That upgrade takes
over the APIServices, so an annotation on the Deployment carries the state to the next one.
*/}}
{{- define "plimsoll.isReplacingOtherServer" -}}
{{- if .Values.apiService.create }}
{{- range (include "plimsoll.migration" . | fromYaml).apiServices }}
{{- if not (include "plimsoll.isOwnAPIService" .) }}true{{ end }}
{{- end }}
{{- end }}
{{- $live := lookup "apps/v1" "Deployment" (include "plimsoll.namespace" .) (include "plimsoll.fullname" .) }}
{{- if and (dig "metadata" "annotations" "plimsoll.dev/replacing-other-server" "" $live) (not (include "plimsoll.isRolledOut" .)) }}true{{ end }}
{{- end }}

{{/* Not empty if this chart last wrote the given APIService. */}}
{{- define "plimsoll.isOwnAPIService" -}}
{{- if eq (dig "metadata" "labels" "app.kubernetes.io/component" "" .) "api-service" }}true{{ end }}
{{- end }}

{{/* Not empty if every pod of the live Deployment is from its current template, and one is available. */}}
{{- define "plimsoll.isRolledOut" -}}
{{- with lookup "apps/v1" "Deployment" (include "plimsoll.namespace" .) (include "plimsoll.fullname" .) }}
{{- $status := .status | default dict }}
{{- if and (eq (int $status.observedGeneration) (int .metadata.generation)) (eq (int $status.updatedReplicas) (int $status.replicas)) $status.availableReplicas }}true{{ end }}
{{- end }}
{{- end }}

{{/*
The versions to register, as a YAML list under `versions`. v1 is not added to a working v1beta1 while a migration is
pending: the other server's pods cannot serve it, and an unavailable APIService blocks the deletion of namespaces.
*/}}
{{- define "plimsoll.apiVersions" -}}
{{- $api := .Values.apiService }}
{{- $migration := include "plimsoll.migration" . | fromYaml }}
{{- /* `--reuse-values` from a chart without these values leaves them unset. */}}
{{- $v1beta1 := and $api.create (dig "v1beta1" "create" true $api) }}
{{- $v1 := and $api.create (dig "v1" "create" true $api) }}
{{- $deferred := and $v1 $v1beta1 $migration.pending (not $migration.apiServices.v1) -}}
isV1Deferred: {{ $deferred }}
versions:
{{- if $v1beta1 }}
  - v1beta1
{{- end }}
{{- if and $v1 (not $deferred) }}
  - v1
{{- end }}
{{- end }}

{{/*
How one APIService is verified, as YAML: `insecure`, `caBundle` and `annotations`. It takes a dict of root and version.
This is "plimsoll.trust", except where that would cut off the pods that serve now, or make a rollback invalid.
*/}}
{{- define "plimsoll.apiServiceTrust" -}}
{{- $migration := include "plimsoll.migration" .root | fromYaml }}
{{- $live := get $migration.apiServices .version | default $migration.apiServices.v1beta1 | default dict }}
{{- $liveAnnotations := dig "metadata" "annotations" dict $live }}
{{- $liveInsecure := dig "spec" "insecureSkipTLSVerify" false $live }}
{{- $liveBundle := dig "spec" "caBundle" "" $live }}
{{- $trust := include "plimsoll.trust" .root | fromYaml }}

{{- if .root.Values.apiService.insecureSkipTLSVerify }}
{{- $trust = dict "insecure" true }}

{{- else if not (include "plimsoll.features" .root | fromYaml).managedCertificate }}
{{- /* No pod turns verification on for another issuer's certificate, so the next upgrade does. */}}
{{- $deployment := lookup "apps/v1" "Deployment" (include "plimsoll.namespace" .root) (include "plimsoll.fullname" .root) }}
{{- $servesManagedCertificate := contains "--serving-certificate-secret" (toJson $deployment.spec) }}
{{- if and $liveInsecure (or $migration.pending $servesManagedCertificate) }}
{{- $trust = dict "insecure" true }}
{{- end }}

{{- else }}
{{- $isForeign := and $live (not (include "plimsoll.isOwnAPIService" $live)) }}
{{- $manager := get $liveAnnotations "plimsoll.dev/field-manager" }}
{{- if or $liveInsecure $isForeign $manager }}
{{- /*
The live fields are repeated, and a ready pod changes them. Later revisions repeat the live caBundle too:
a rollback to one with insecureSkipTLSVerify is valid only if Helm removes caBundle in the same request.
*/}}
{{- $trust = merge $trust (dict "insecure" $liveInsecure "caBundle" $liveBundle) }}
{{- range dig "metadata" "managedFields" list $live }}
{{- if and (not $manager) (hasKey (dig "fieldsV1" "f:spec" dict .) "f:group") }}
{{- $manager = .manager }}
{{- end }}
{{- end }}
{{- with $manager }}
{{- $_ := set $trust.annotations "plimsoll.dev/field-manager" . }}
{{- end }}
{{- $extraCA := ternary (b64dec $liveBundle) (get $liveAnnotations "plimsoll.dev/extra-ca") (not (not $isForeign)) }}
{{- if and $extraCA $migration.pending }}
{{- $_ := set $trust.annotations "plimsoll.dev/extra-ca" $extraCA }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $trust }}
{{- end }}
