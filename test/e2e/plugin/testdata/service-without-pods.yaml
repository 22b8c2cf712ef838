apiVersion: v1
kind: Service
metadata:
  name: without-pods
  namespace: kube-system
spec:
  selector: {app: nothing}
  ports: [{port: 443}]
