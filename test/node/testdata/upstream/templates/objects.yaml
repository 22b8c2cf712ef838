{{- $labels := ternary "{k8s-app: metrics-server}" "{app.kubernetes.io/name: metrics-server, app.kubernetes.io/instance: metrics-server}" .Values.plainManifest }}
{{- $volume := ternary "tmp-dir" "tmp" .Values.plainManifest }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: metrics-server, namespace: kube-system, labels: {{ $labels }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:metrics-server", labels: {{ $labels }}}
rules:
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ ternary "system:aggregated-metrics-reader" "system:metrics-server-aggregated-reader" .Values.plainManifest }}
  labels: {{ $labels }}
rules:
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list, watch]}
{{- range $binding, $role := dict "system:metrics-server" "system:metrics-server" "metrics-server:system:auth-delegator" "system:auth-delegator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ quote $binding }}, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: metrics-server-auth-reader, namespace: kube-system, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
---
apiVersion: v1
kind: Service
metadata: {name: metrics-server, namespace: kube-system, labels: {{ $labels }}}
spec:
  selector: {{ $labels }}
  ports: [{name: https, protocol: TCP, port: 443, targetPort: https}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics-server, namespace: kube-system, labels: {{ $labels }}}
spec:
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: metrics-server
      volumes: [{name: {{ $volume }}, emptyDir: {}}]
      containers:
        - name: metrics-server
          image: {{ quote .Values.image }}
          args:
            - --secure-port=10250
            - --cert-dir=/tmp
            - --metric-resolution=15s
            - --kubelet-use-node-status-port
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
          ports: [{name: https, protocol: TCP, containerPort: 10250}]
          volumeMounts: [{name: {{ $volume }}, mountPath: /tmp}]
          {{- /* Upstream's initial delay and 30 s failure window. Its period of 10 s would slow every rollout. */}}
          readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}, initialDelaySeconds: 20, periodSeconds: 1, failureThreshold: 30}
{{- range .Values.versions }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: {{ . }}.metrics.k8s.io, labels: {{ $labels }}}
spec:
  group: metrics.k8s.io
  version: {{ . }}
  groupPriorityMinimum: 100
  {{- /* The pinned upstream version does not serve v1, so kubectl must not prefer it. */}}
  versionPriority: {{ ternary 100 50 (eq . "v1beta1") }}
  service: {name: metrics-server, namespace: kube-system}
  {{- with $.Values.caBundle }}
  caBundle: {{ b64enc . }}
  {{- else }}
  insecureSkipTLSVerify: true
  {{- end }}
{{- end }}
