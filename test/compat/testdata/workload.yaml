# A workload that makes both autoscalers act. The fixtures were written while commit 369a9de ran it.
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
      annotations: {sandbox.plimsoll.dev/cpu: 300m, sandbox.plimsoll.dev/memory: 200Mi}
    spec:
      containers:
        - name: app
          image: registry.example/web:1
          resources:
            requests: {cpu: 200m, memory: 128Mi}
            limits: {cpu: "1", memory: 256Mi}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  mode: Scale
  minReplicas: 2
  maxReplicas: 4
  warmUpSeconds: 1
  burst: {factor: 3}
  schedules:
    - {name: office-hours, cron: "45 8 * * mon-fri", timeZone: Europe/Paris, duration: 9h30m, minReplicas: 3}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 60
      policies: [{type: Pods, value: 1, periodSeconds: 30}]
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: web
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy: {updateMode: InPlace}
