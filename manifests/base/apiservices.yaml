# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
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
