# Written by commit 369a9de. Never edit it.
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"autoscaling.plimsoll.dev/v1alpha1","kind":"HorizontalAutoscaler","metadata":{"annotations":{},"name":"web","namespace":"default"},"spec":{"behavior":{"scaleDown":{"policies":[{"periodSeconds":30,"type":"Pods","value":1}],"stabilizationWindowSeconds":60}},"burst":{"factor":3},"maxReplicas":4,"metrics":[{"resource":{"name":"cpu","target":{"averageUtilization":50,"type":"Utilization"}},"type":"Resource"}],"minReplicas":2,"mode":"Scale","scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},"schedules":[{"cron":"45 8 * * mon-fri","duration":"9h30m","minReplicas":3,"name":"office-hours","timeZone":"Europe/Paris"}],"warmUpSeconds":1}}
  creationTimestamp: "2027-01-08T11:51:40Z"
  generation: 1
  name: web
  namespace: default
  resourceVersion: "412"
  uid: 90a51261-d0c9-43b9-a9a3-82cff7320793
spec:
  behavior:
    scaleDown:
      policies:
      - periodSeconds: 30
        type: Pods
        value: 1
      selectPolicy: Max
      stabilizationWindowSeconds: 60
    scaleUp:
      policies:
      - periodSeconds: 15
        type: Pods
        value: 4
      - periodSeconds: 15
        type: Percent
        value: 100
      selectPolicy: Max
      stabilizationWindowSeconds: 0
  burst:
    factor: 3
  maxReplicas: 4
  metrics:
  - resource:
      name: cpu
      target:
        averageUtilization: 50
        type: Utilization
    type: Resource
  minReplicas: 2
  mode: Scale
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
  schedules:
  - cron: 45 8 * * mon-fri
    duration: 9h30m
    minReplicas: 3
    name: office-hours
    timeZone: Europe/Paris
  warmUpSeconds: 1
status:
  conditions:
  - lastTransitionTime: "2027-01-08T11:51:40Z"
    message: no stabilization window holds the count
    reason: ReadyForNewScale
    status: "True"
    type: AbleToScale
  - lastTransitionTime: "2027-01-08T11:51:40Z"
    message: every schedule can be read
    reason: ValidSchedules
    status: "True"
    type: SchedulesValid
  - lastTransitionTime: "2027-01-08T11:51:40Z"
    message: the autoscaler last chose a count above zero
    reason: NotScaledToZero
    status: "False"
    type: ScaledToZero
  - lastTransitionTime: "2027-01-08T11:51:43Z"
    message: the count follows cpu
    reason: ValidMetricFound
    status: "True"
    type: ScalingActive
  - lastTransitionTime: "2027-01-08T11:51:43Z"
    message: more than the maximum are wanted
    reason: TooManyReplicas
    status: "True"
    type: ScalingLimited
  currentMetrics:
  - resource:
      current:
        averageUtilization: 150
        averageValue: 300m
      name: cpu
    type: Resource
  currentReplicas: 4
  desiredReplicas: 4
  lastDecision:
    currentReplicas: 4
    desiredReplicas: 4
    message: maxReplicas is 4
    metrics:
    - countedPods: 4
      leftOut:
      - count: 1
        examples:
        - stray
        reason: OtherOwner
      name: cpu
      proposal: 12
      shrinksAt: 37%
      target: 50%
      value: 150%
    proposedReplicas: 12
    rule: Bound
    time: "2027-01-08T11:52:09Z"
  lastScaleTime: "2027-01-08T11:51:43Z"
  observedGeneration: 1
  reference: Deployment/web
  targets: 'cpu: 150%/50%'
