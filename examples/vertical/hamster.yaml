# Two pods that request 100m of CPU and use about 500m. Within a minute or two they are resized, without a restart, to
# about 587m. Watch with: kubectl get vpa hamster --watch
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hamster
spec:
  replicas: 2
  selector:
    matchLabels: {app: hamster}
  template:
    metadata:
      labels: {app: hamster}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65534}
      containers:
        - name: hamster
          image: busybox:1.37
          command: [sh, -c]
          # A busy loop that runs for half of the time.
          args:
            - |
              while :; do :; done &
              while :; do sleep 0.5; kill -STOP $!; sleep 0.5; kill -CONT $!; done
          resources:
            requests: {cpu: 100m, memory: 50Mi}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: hamster
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: hamster}
  updatePolicy:
    updateMode: InPlaceOrRecreate
  resourcePolicy:
    containerPolicies:
      - containerName: "*"
        minAllowed: {cpu: 100m, memory: 50Mi}
        maxAllowed: {cpu: "1", memory: 500Mi}
