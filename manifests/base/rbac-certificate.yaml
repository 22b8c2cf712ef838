# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:certificate"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.metrics.k8s.io, v1.metrics.k8s.io]
    verbs: [get, list, watch, patch]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:certificate"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:certificate"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"


---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "metrics-server:certificate"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["metrics-server-serving-certificate"]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [services]
    resourceNames: ["metrics-server"]
    verbs: [get]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "metrics-server:certificate"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "metrics-server:certificate"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"
