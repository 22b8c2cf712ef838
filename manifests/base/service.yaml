# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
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
