# Runs one worker for every 30 queued messages, and none while the queue is empty. The value is the sum of the gauge
# queue_depth over the Service's pods, so the exporter must have one replica. Replace the images with your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: queue-exporter
spec:
  replicas: 1
  # During a rolling update, two exporters would each report the whole queue.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: queue-exporter}
  template:
    metadata:
      labels: {app: queue-exporter}
    spec:
      containers:
        - name: exporter
          image: registry.example/queue-exporter:1.0.0
          ports: [{name: metrics, containerPort: 8080}]
---
apiVersion: v1
kind: Service
metadata:
  name: queue-exporter
spec:
  selector: {app: queue-exporter}
  ports: [{name: metrics, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: registry.example/worker:1.0.0
          resources:
            requests: {cpu: 200m}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: Object
      object:
        describedObject: {apiVersion: v1, kind: Service, name: queue-exporter}
        metric: {name: queue_depth}
        target: {type: AverageValue, averageValue: 30}
