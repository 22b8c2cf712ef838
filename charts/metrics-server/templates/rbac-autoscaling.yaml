{{- $features := include "plimsoll.features" . | fromYaml }}
{{- if and .Values.rbac.create $features.autoscaling }}
{{- $name := include "plimsoll.fullname" . }}
{{ include "plimsoll.grant" (dict "root" . "name" (print $name ":leader-election") "namespace" (include "plimsoll.namespace" .)) }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, update]
{{ include "plimsoll.grant" (dict "root" . "name" (printf "system:%s:workloads" $name)) }}
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers]
    verbs: [list, watch]
{{- include "plimsoll.writeRules" (dict "root" . "name" (printf "system:%s:workloads" $name)) }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
{{- end }}
