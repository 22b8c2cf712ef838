apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector: {matchLabels: {app: api}}
  template:
    metadata:
      labels: {app: api}
      annotations: {sandbox.plimsoll.dev/cpu: 100m, sandbox.plimsoll.dev/memory: 64Mi}
    spec:
      containers: [{name: app, image: "registry.example/api:1", resources: {requests: {cpu: 1, memory: 1Gi}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 10
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
      annotations: {sandbox.plimsoll.dev/cpu: 200m, sandbox.plimsoll.dev/memory: 400Mi}
    spec:
      containers: [{name: db, image: "registry.example/db:1", resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 450Mi}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
      annotations: {sandbox.plimsoll.dev/cpu: 5m, sandbox.plimsoll.dev/memory: 20Mi}
    spec:
      containers: [{name: agent, image: "registry.example/agent:1", resources: {limits: {cpu: 500m, memory: 512Mi}}}]
