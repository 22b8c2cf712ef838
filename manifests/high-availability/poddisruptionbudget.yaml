# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "metrics-server"
  namespace: "kube-system"
  labels:
    k8s-app: metrics-server
spec:
  selector:
    matchLabels:
      k8s-app: "metrics-server"
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
