{{- /*
The definitions are templates, not files of Helm's crds/ directory, which an upgrade never updates.
They are kept by an uninstall and a GitOps prune, because deleting one deletes every object of its kind.
*/}}
{{- $features := include "plimsoll.features" . | fromYaml }}
{{- range $group := list "horizontal" "vertical" }}
{{- if and (ne (get $features $group) "off") (get $.Values.crds $group) }}
{{- range $path, $_ := $.Files.Glob (printf "files/crds/%s/*.yaml" $group) }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing }}
{{- $ownerNamespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $existing }}
{{- $foreign := and $existing (or (ne $owner $.Release.Name) (ne $ownerNamespace $.Release.Namespace)) }}
{{- if not (and $foreign (eq $group "vertical")) }}
{{- $annotations := merge (dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Delete=false,Prune=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled") ($crd.metadata.annotations | default dict) }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "plimsoll.metadata" (dict "root" $ "name" $crd.metadata.name "clusterScoped" true "labels" (dict "app.kubernetes.io/component" "crd") "annotations" $annotations) }}
spec: {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
