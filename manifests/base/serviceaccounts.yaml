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
