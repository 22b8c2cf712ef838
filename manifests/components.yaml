# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "metrics-server"
  namespace: "kube-system"
  labels:
    k8s-app: metrics-server

---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "metrics-server-kubelet"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
automountServiceAccountToken: false

---
apiVersion: v1
kind: Secret
metadata:
  name: "metrics-server-serving-certificate"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
type: Opaque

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
kind: ClusterRole
metadata:
  name: "system:metrics-server:custom-metrics"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.custom.metrics.k8s.io, v1beta2.custom.metrics.k8s.io, v1beta1.external.metrics.k8s.io]
    verbs: [get, list, watch]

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
kind: ClusterRole
metadata:
  name: "system:metrics-server"
  labels:
    k8s-app: metrics-server
rules:
  - apiGroups: [""]
    resources: [nodes/metrics]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:metrics-server:auth-reader"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:aggregated-metrics-reader"
  labels:
    k8s-app: metrics-server
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [get, list, watch]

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
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:custom-metrics"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:custom-metrics"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"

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
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server"
  labels:
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "metrics-server:system:auth-delegator"
  labels:
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:auth-delegator"
subjects:
  - kind: ServiceAccount
    name: "metrics-server"
    namespace: "kube-system"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:metrics-server:auth-reader"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:metrics-server:auth-reader"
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

---
apiVersion: v1
kind: Service
metadata:
  name: "metrics-server"
  namespace: "kube-system"
  labels:
    k8s-app: metrics-server
spec:
  type: ClusterIP
  selector:
    k8s-app: "metrics-server"
  ports:
    - name: https
      protocol: TCP
      appProtocol: https
      port: 443
      targetPort: https

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "metrics-server"
  namespace: "kube-system"
  labels:
    k8s-app: metrics-server
spec:
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      k8s-app: metrics-server
  template:
    metadata:
      labels:
        k8s-app: metrics-server
    spec:
      serviceAccountName: "metrics-server"
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: metrics-server
          image: "localhost/plimsoll/metrics-server:v0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --secure-port=10250
            - --shutdown-delay-duration=10s
            - "--cert-dir=/tmp"
            - "--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname"
            - "--kubelet-use-node-status-port"
            - "--metric-resolution=15s"
            - --kubelet-service-account=$(POD_NAMESPACE)/metrics-server-kubelet
            - --serving-certificate-secret=$(POD_NAMESPACE)/metrics-server-serving-certificate
            - --serving-certificate-hosts=metrics-server.$(POD_NAMESPACE).svc,metrics-server.$(POD_NAMESPACE).svc.cluster.local
            - --serving-certificate-lifetime=8760h
            - --leader-election-lease=$(POD_NAMESPACE)/metrics-server
            - --horizontal-autoscaling=own
            - --vertical-autoscaling=off
            - --custom-metrics=internal
            - --custom-metrics-service=$(POD_NAMESPACE)/metrics-server
          env:
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - name: https
              protocol: TCP
              containerPort: 10250
          resources:
            requests:
              cpu: 50m
              memory: 100Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile:
              type: RuntimeDefault
          startupProbe:
            failureThreshold: 300
            httpGet:
              path: /livez
              port: https
              scheme: HTTPS
            periodSeconds: 1
            timeoutSeconds: 5
          livenessProbe:
            failureThreshold: 3
            httpGet:
              path: /livez
              port: https
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            failureThreshold: 5
            httpGet:
              path: /readyz
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}

---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: "v1beta1.metrics.k8s.io"
  labels:
    app.kubernetes.io/component: api-service
    k8s-app: metrics-server
  annotations:
    plimsoll.dev/inject-ca-from: metrics-server-serving-certificate
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: "kube-system"
    name: "metrics-server"
    port: 443

---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: "v1.metrics.k8s.io"
  labels:
    app.kubernetes.io/component: api-service
    k8s-app: metrics-server
  annotations:
    plimsoll.dev/inject-ca-from: metrics-server-serving-certificate
spec:
  group: metrics.k8s.io
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 90
  service:
    namespace: "kube-system"
    name: "metrics-server"
    port: 443
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: metrics-server-crd-protection
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/component: crd
        k8s-app: metrics-server
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        operations: [DELETE]
  validations:
    - expression: "false"
      reason: Forbidden
      message: >-
        this CRD is kept, because deleting it deletes every autoscaler of its kind.
        `kubectl delete -k` removes all else, this policy included: repeat it only to delete the autoscalers too
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: metrics-server-crd-protection
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
spec:
  policyName: metrics-server-crd-protection
  validationActions: [Deny]
