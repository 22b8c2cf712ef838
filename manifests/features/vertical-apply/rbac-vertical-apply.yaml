# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:vertical-apply"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [metrics-server-vertical]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:vertical-apply"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:vertical-apply"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"
