# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:horizontal"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalercheckpoints]
    verbs: [get]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [update]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers/status]
    verbs: [patch]
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalercheckpoints]
    verbs: [create, patch]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:horizontal-view"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers, horizontalautoscalers/status, horizontalautoscalercheckpoints]
    verbs: [get, list, watch]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:horizontal-edit"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [autoscaling.plimsoll.dev]
    resources: [horizontalautoscalers]
    verbs: [create, update, patch, delete, deletecollection]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:horizontal"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:horizontal"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"
