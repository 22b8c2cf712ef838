apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      # Kubelets round their counters, so these values are midway between two displayed millicores.
      annotations: {sandbox.plimsoll.dev/cpu: 99.5m, sandbox.plimsoll.dev/memory: 64Mi}
    spec:
      containers:
        - name: app
          image: registry.example/web:1
          resources:
            requests: {cpu: 200m, memory: 128Mi}
            limits: {cpu: 400m, memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: batch
  annotations: {sandbox.plimsoll.dev/cpu: 699.5m, sandbox.plimsoll.dev/memory: 16Mi}
spec:
  nodeName: node-1
  containers: [{name: main, image: "registry.example/batch:1"}]
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: front
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: resources
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy: {updateMode: "Off"}
