# One workload of each kind, none of which runs a pod. The tests replace NAME.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: NAME}
    spec:
      replicas: 0
      selector: &selector {matchLabels: {app: NAME}}
      template: &template
        metadata: {labels: {app: NAME}}
        spec: &pod
          nodeSelector: {pool: none}
          initContainers:
            - {name: setup, image: "registry.example/setup:1"}
            - {name: proxy, image: "registry.example/proxy:1", restartPolicy: Always, resources: {requests: {cpu: 500m}}}
            - {name: migrate, image: "registry.example/migrate:1"}
          containers:
            - {name: logger, image: "registry.example/logger:1"}
            - name: app
              image: registry.example/app:1
              env: [{name: LEVEL, value: info}]
              resources:
                requests: {cpu: "1", memory: 100Mi, ephemeral-storage: 1Gi}
                limits: {memory: 200Mi}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME}, spec: {replicas: 0, selector: *selector, template: *template}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: NAME}, spec: {selector: *selector, template: *template}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: NAME}
    spec: {schedule: "@daily", suspend: true, jobTemplate: {spec: {template: {spec: {<<: *pod, restartPolicy: Never}}}}}
