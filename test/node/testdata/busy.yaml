# The pods run a busy loop while /run/busy/on exists on the node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: busy
spec:
  selector:
    matchLabels: {app: busy}
  template:
    metadata:
      labels: {app: busy}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: work
          image: localhost/plimsoll/busybox:test
          args: [-c, "while true; do [ -e /busy/on ] || sleep 1; done"]
          resources:
            limits: {cpu: 50m}
          volumeMounts: [{name: busy, mountPath: /busy}]
      volumes: [{name: busy, hostPath: {path: /run/busy, type: DirectoryOrCreate}}]
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: busy
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: busy}
  minReplicas: 1
  maxReplicas: 3
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 30}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 5}
