# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:horizontal-all"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers/status]
    verbs: [patch]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:horizontal-all"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:horizontal-all"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"
