# A pod that computes before it is ready. It starts with five times its CPU request and limit, and returns to 100m and
# 200m, without a restart, 10 seconds after it is ready. Watch with:
# kubectl get pods -l app=slow-start --watch -o custom-columns=NAME:.metadata.name,CPU:..containerStatuses..requests.cpu
# The autoscaler comes first, because only pods that are created after it are boosted.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: slow-start
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: slow-start}
  # With any other mode, the boost multiplies the recommendation, and the pod returns to that.
  updatePolicy:
    updateMode: "Off"
  startupBoost:
    cpu: {type: Factor, factor: 5, durationSeconds: 10}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slow-start
spec:
  selector:
    matchLabels: {app: slow-start}
  template:
    metadata:
      labels: {app: slow-start}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65534}
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c]
          args:
            - |
              i=0; while [ $i -lt 2000000 ]; do i=$((i + 1)); done
              : > /state/ready
              while :; do sleep 3600; done
          readinessProbe:
            exec: {command: [sh, -c, "[ -e /state/ready ]"]}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 50Mi}
            limits: {cpu: 200m}
          volumeMounts: [{name: state, mountPath: /state}]
      volumes: [{name: state, emptyDir: {}}]
