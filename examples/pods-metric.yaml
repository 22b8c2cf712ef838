# Targets 50 requests per second per pod, with no Prometheus or adapter. The pods export the counter
# httpserver_requests_total, and the name httpserver_requests_qps selects its rate. Replace the image with your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: httpserver
spec:
  selector:
    matchLabels: {app: httpserver}
  template:
    metadata:
      labels: {app: httpserver}
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/path: /metrics
    spec:
      containers:
        - name: httpserver
          image: registry.example/httpserver:1.0.0
          ports: [{containerPort: 8080}]
          resources:
            requests: {cpu: 200m}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: httpserver
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: httpserver}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: httpserver_requests_qps}
        target: {type: AverageValue, averageValue: 50}
