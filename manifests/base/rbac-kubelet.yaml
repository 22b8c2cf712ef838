# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:kubelet"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [""]
    resources: [nodes/metrics]
    verbs: [get]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:kubelet"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:kubelet"
subjects:
  - kind: ServiceAccount
    name: "metrics-server-kubelet"
    namespace: "kube-system"


---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "metrics-server:kubelet-token"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: ["metrics-server-kubelet"]
    verbs: [create]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "metrics-server:kubelet-token"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "metrics-server:kubelet-token"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"
