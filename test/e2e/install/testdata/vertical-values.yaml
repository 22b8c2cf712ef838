# Each key of `vertical` except vpaObjectNamespace, with the flag that it must render.
verticalAutoscaling: apply
prometheus: {url: "http://127.0.0.1:9090"}
vertical:
  interval: 1m30s # --vertical-autoscaling-interval=1m30s
  nativeSidecars: false # --vertical-autoscaling-native-sidecars=false
  recommenderName: frugal # --recommender-name=frugal
  ignoredVpaObjectNamespaces: [kube-system, 20270108] # --ignored-vpa-object-namespaces=kube-system,20270108
  podRecommendationMinCpuMillicores: 0 # --pod-recommendation-min-cpu-millicores=0
  podRecommendationMinMemoryMb: 32 # --pod-recommendation-min-memory-mb=32
  targetCpuPercentile: 0.95 # --target-cpu-percentile=0.95
  targetMemoryPercentile: "0.99" # --target-memory-percentile=0.99
  recommendationLowerBoundCpuPercentile: .4 # --recommendation-lower-bound-cpu-percentile=0.4
  recommendationLowerBoundMemoryPercentile: 0.6 # --recommendation-lower-bound-memory-percentile=0.6
  recommendationUpperBoundCpuPercentile: 0.99 # --recommendation-upper-bound-cpu-percentile=0.99
  recommendationUpperBoundMemoryPercentile: 1.0 # --recommendation-upper-bound-memory-percentile=1
  recommendationMarginFraction: 0 # --recommendation-margin-fraction=0
  cpuHistogramDecayHalfLife: 12h # --cpu-histogram-decay-half-life=12h
  memoryHistogramDecayHalfLife: 48h0m0s # --memory-histogram-decay-half-life=48h0m0s
  confidenceIntervalCpu: 1.5h # --confidence-interval-cpu=1.5h
  confidenceIntervalMemory: 12h # --confidence-interval-memory=12h
  roundCpuMillicores: 10 # --round-cpu-millicores=10
  roundMemoryBytes: 134217728 # --round-memory-bytes=134217728
  containerRecommendationMaxAllowedCpu: 7.5 # --container-recommendation-max-allowed-cpu=7.5
  containerRecommendationMaxAllowedMemory: 68719476736 # --container-recommendation-max-allowed-memory=68719476736
  cpuIntegerPostProcessorEnabled: true # --cpu-integer-post-processor-enabled=true
  oomBumpUpRatio: 1.5 # --oom-bump-up-ratio=1.5
  oomMinBumpUpBytes: 104857600 # --oom-min-bump-up-bytes=104857600
  evictAfterOomThreshold: 5m # --evict-after-oom-threshold=5m
  memoryAggregationInterval: 12h # --memory-aggregation-interval=12h
  memoryAggregationIntervalCount: 16 # --memory-aggregation-interval-count=16
  minReplicas: 1 # --min-replicas=1
  evictionTolerance: 0.25 # --eviction-tolerance=0.25
  evictionRateLimit: -1 # --eviction-rate-limit=-1
  evictionRateBurst: "5" # --eviction-rate-burst=5
  podUpdateThreshold: 0.2 # --pod-update-threshold=0.2
  inRecommendationBoundsEvictionLifetimeThreshold: 0 # --in-recommendation-bounds-eviction-lifetime-threshold=0
  maxAllowedCpuBoost: 4000m # --max-allowed-cpu-boost=4000m
  historyLength: 2w # --history-length=2w
  historyResolution: 5m # --history-resolution=5m
  historyCpuMetric: cpu_seconds_total # --history-cpu-metric=cpu_seconds_total
  historyMemoryMetric: working_set_bytes # --history-memory-metric=working_set_bytes
  historyLabelMatchers: cluster="a&b", zone=~"eu\\d" # --history-label-matchers=cluster="a&b", zone=~"eu\\d"
  prometheusCadvisorJobName: kubelet # --prometheus-cadvisor-job-name=kubelet
  containerNamespaceLabel: k8s_namespace # --container-namespace-label=k8s_namespace
  containerPodNameLabel: pod_name # --container-pod-name-label=pod_name
  containerNameLabel: container_name # --container-name-label=container_name
