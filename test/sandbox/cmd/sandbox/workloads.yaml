apiVersion: apps/v1
kind: Deployment
metadata:
  name: php-apache
  annotations:
    sandbox.plimsoll.dev/cpu-demand: 40m
spec:
  selector:
    matchLabels: {app: php-apache}
  template:
    metadata:
      labels: {app: php-apache}
      annotations:
        sandbox.plimsoll.dev/memory: 24Mi
    spec:
      containers:
        - name: php-apache
          image: registry.k8s.io/hpa-example
          resources:
            requests: {cpu: 200m}
            limits: {cpu: 500m}
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: php-apache
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: php-apache}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  behavior:
    scaleDown:
      # The default of five minutes is too long for the demo.
      stabilizationWindowSeconds: 10
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    sandbox.plimsoll.dev/cpu-demand: 750m
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        sandbox.plimsoll.dev/cpu: proxy=50m
        sandbox.plimsoll.dev/memory: app=200Mi,proxy=40Mi
    spec:
      containers:
        - name: app
          image: registry.example/shop:1.0.0
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
        - name: proxy
          image: registry.example/proxy:1.0.0
          resources:
            requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: httpserver
  annotations:
    sandbox.plimsoll.dev/request-rate: "30"
spec:
  selector:
    matchLabels: {app: httpserver}
  template:
    metadata:
      labels: {app: httpserver}
    spec:
      containers:
        - name: httpserver
          image: registry.example/httpserver:1.0.0
          ports: [{name: metrics, containerPort: 8080}]
---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  name: httpserver
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: httpserver}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: httpserver_requests_qps}
        target: {type: AverageValue, averageValue: 50}
