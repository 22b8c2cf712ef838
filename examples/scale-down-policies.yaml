# Scales down after five minutes of low usage, by at most 4 pods or 10% per minute, whichever is greater.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: steady
spec:
  replicas: 6
  selector:
    matchLabels: {app: steady}
  template:
    metadata:
      labels: {app: steady}
    spec:
      containers:
        - name: steady
          image: registry.k8s.io/hpa-example
          ports: [{containerPort: 80}]
          resources:
            requests: {cpu: 200m}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: steady
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: steady}
  minReplicas: 1
  maxReplicas: 80
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
      selectPolicy: Max
      policies:
        - {type: Pods, value: 4, periodSeconds: 60}
        - {type: Percent, value: 10, periodSeconds: 60}
