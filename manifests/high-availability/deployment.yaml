# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "metrics-server"
  namespace: "kube-system"
  labels:
    k8s-app: metrics-server
spec:
  replicas: 2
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              k8s-app: metrics-server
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
