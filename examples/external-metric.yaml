# Runs one replica for every 20 orders per second, from a PromQL query. It needs the chart value prometheus.url. The
# query reads only series whose namespace label is the autoscaler's namespace. Replace the image with your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: invoicing
spec:
  selector:
    matchLabels: {app: invoicing}
  template:
    metadata:
      labels: {app: invoicing}
    spec:
      containers:
        - name: invoicing
          image: registry.example/invoicing:1.0.0
          resources:
            requests: {cpu: 200m}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: invoicing
  annotations:
    query.autoscaling.plimsoll.dev/orders_per_second: sum(rate(shop_orders_total[1m]))
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: invoicing}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric: {name: orders_per_second}
        target: {type: AverageValue, averageValue: 20}
