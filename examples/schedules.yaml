# Scales up before known load peaks. CPU usage can still raise the replica count above a schedule's minimum.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: registry.k8s.io/hpa-example
          ports: [{containerPort: 80}]
          resources:
            requests: {cpu: 200m}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  minReplicas: 1
  maxReplicas: 30
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  schedules:
    - name: office-hours
      cron: "45 8 * * mon-fri"
      timeZone: Europe/Paris
      duration: 9h30m
      minReplicas: 4
    - name: monthly-sale
      cron: "50 19 1 * *"
      timeZone: America/New_York
      duration: 2h
      minReplicas: 12
