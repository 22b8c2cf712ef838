# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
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
