# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:workloads"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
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
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:workloads"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:workloads"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"


---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "metrics-server:leader-election"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["metrics-server"]
    verbs: [get, update]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "metrics-server:leader-election"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "metrics-server:leader-election"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"
