# Written by commit 369a9de. Never edit it.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscalerCheckpoint
metadata:
  annotations:
    autoscaling.plimsoll.dev/open-peaks: '{"updated":1799409125,"peaks":{"10545020080736068528":[1799495503,209715200,367001600],"1830097926328995017":[1799495503,209715200,0],"3998553826948411865":[1799495503,209715200,0],"4514050569219084588":[1799495506,209715200,0]},"raised":367001600,"raisedAt":1799409125}'
  creationTimestamp: "2027-01-08T11:51:43Z"
  generation: 2
  name: web-app
  namespace: default
  resourceVersion: "384"
  uid: 3c5fec62-460f-421a-910e-69c0102186c3
spec:
  containerName: app
  vpaObjectName: web
status:
  cpuHistogram:
    bucketWeights:
      "18": 10000
    referenceTimestamp: "2027-01-08T00:00:00Z"
    totalWeight: 0.21854756762177002
  firstSampleStart: "2027-01-08T11:51:43Z"
  lastSampleStart: "2027-01-08T11:52:05Z"
  lastUpdateTime: "2027-01-08T11:52:05Z"
  memoryHistogram:
    referenceTimestamp: null
  totalSamplesCount: 2
  version: v3
