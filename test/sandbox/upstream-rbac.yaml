# The RBAC objects of a kubernetes-sigs/metrics-server installation.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: metrics-server, namespace: kube-system}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "system:metrics-server"}
    rules:
      - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
      - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: system:aggregated-metrics-reader
      labels:
        rbac.authorization.k8s.io/aggregate-to-view: "true"
        rbac.authorization.k8s.io/aggregate-to-edit: "true"
        rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rules:
      - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list, watch]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "system:metrics-server"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:metrics-server"}
    subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "metrics-server:system:auth-delegator"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
    subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: metrics-server-auth-reader, namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
    subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
