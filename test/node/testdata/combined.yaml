# Each pod uses its fixed limit of 64m, which is the target of 200% of its request. The checkpoint holds one day of that
# total of 256m, so the request must double for 2 replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: combined
spec:
  replicas: 4
  selector:
    matchLabels: {app: combined}
  template:
    metadata:
      labels: {app: combined}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: work
          image: localhost/plimsoll/busybox:test
          args: [-c, "while true; do :; done"]
          resources:
            requests: {cpu: 32m, memory: 8Mi}
            limits: {cpu: 64m}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscalerCheckpoint
metadata:
  name: combined-work
  annotations:
    autoscaling.plimsoll.dev/demand: '[{"days": [{"peak": 256, "max": 256}]}, {}]'
spec: {vpaObjectName: combined, containerName: work}
status: {version: v3}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: combined
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: combined}
  minReplicas: 2
  preferredReplicas: 2
  maxReplicas: 5
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 200}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 5}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: combined
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: combined}
  updatePolicy: {updateMode: InPlace}
  resourcePolicy:
    containerPolicies:
      - {containerName: work, controlledResources: [cpu], controlledValues: RequestsOnly}
