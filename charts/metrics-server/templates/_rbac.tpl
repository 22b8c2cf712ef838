{{/*
A binding for a service account of the release. It takes a dict of root and name and, optionally,
namespace (which makes it a RoleBinding), role (its own name by default), roleKind and account.
*/}}
{{- define "plimsoll.binding" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "plimsoll.metadata" (merge (dict "clusterScoped" (empty .namespace)) .) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind | default $kind }}
  name: {{ .role | default .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "plimsoll.serviceAccount" .root) | quote }}
    namespace: {{ include "plimsoll.namespace" .root | quote }}
{{- end }}

{{/* The header of a role, up to `rules:`. It takes a dict of root and name and, optionally, namespace and labels. */}}
{{- define "plimsoll.role" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" (empty .namespace) }}
{{ include "plimsoll.metadata" (merge (dict "clusterScoped" (empty .namespace)) .) }}
rules:
{{- end }}

{{/* A binding, and the header of the role that it binds. */}}
{{- define "plimsoll.grant" -}}
{{ include "plimsoll.binding" . }}
{{ include "plimsoll.role" . }}
{{- end }}

{{/* The header of a ClusterRole that is aggregated to the built-in ones. It takes a dict of root, name and the list `to`. */}}
{{- define "plimsoll.aggregatedRole" -}}
{{- $labels := dict }}
{{- range .to }}
{{- $_ := set $labels (print "rbac.authorization.k8s.io/aggregate-to-" .) "true" }}
{{- end }}
{{- include "plimsoll.role" (dict "root" .root "name" .name "labels" $labels) }}
{{- end }}

{{/*
A binding and the header of a ClusterRole for an autoscaler's writes. It takes a dict of root and name.
With autoscalingNamespaces, the role is bound in each of them, and not cluster-wide.
*/}}
{{- define "plimsoll.writeGrant" -}}
{{- range include "plimsoll.autoscalingNamespaces" .root | fromJsonArray }}
{{ include "plimsoll.binding" (dict "root" $.root "name" $.name "namespace" . "roleKind" "ClusterRole") }}
{{ end }}
{{- include (ternary "plimsoll.grant" "plimsoll.role" (eq (include "plimsoll.autoscalingNamespaces" .root) "[]")) . }}
{{- end }}

{{/*
Precedes the write rules of a role that also reads. It takes that role's dict of root and name.
With autoscalingNamespaces, the rules after it go to a role of their own.
*/}}
{{- define "plimsoll.writeRules" -}}
{{- if include "plimsoll.autoscalingNamespaces" .root | fromJsonArray }}
{{ include "plimsoll.writeGrant" (dict "root" .root "name" (print .name "-write")) }}
{{- end }}
{{- end }}
