apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
      annotations: {sandbox.plimsoll.dev/cpu: 99.5m, sandbox.plimsoll.dev/memory: 64Mi}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: registry.example/api:1
          resources:
            requests: {cpu: 200m, memory: 128Mi}
