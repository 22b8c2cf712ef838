# README.md describes every value.

# No image is published. This is the name that `make image` gives its archive.
image:
  repository: localhost/plimsoll/metrics-server
  tag: ""
  digest: "" # sha256:...
  pullPolicy: IfNotPresent
imagePullSecrets: []

horizontalAutoscaling: own # off, own or all
verticalAutoscaling: "off" # off, recommend or apply
vertical: {} # its flags in camel case, such as podRecommendationMinMemoryMb: 32
autoscalingNamespaces: [] # confines both autoscalers and their write permissions; empty means all
customMetrics: internal # off, internal or api
externalMetricsAPI: false
prometheus:
  url: ""
  unconfinedNamespaces: []
  tenant: ""
  username: ""
  # The values below it are keys of this Secret.
  existingSecret: ""
  caKey: ""
  bearerTokenKey: ""
  passwordKey: ""
  clientCertKey: ""
  clientKeyKey: ""
crds:
  horizontal: true
  vertical: true

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
plainManifest: false
commonLabels: {}

serviceAccount:
  create: true
  name: ""
  annotations: {}
  secrets: []
kubeletServiceAccount:
  create: true
  name: ""
rbac:
  create: true
  writeRightsGranted: false

apiService:
  create: true
  v1beta1:
    create: true
  v1:
    create: true
  existingVersions: [] # for a migration without `lookup`: [v1beta1] or [v1beta1, v1]
  annotations: {}
  insecureSkipTLSVerify: false
  caBundle: ""

tls:
  type: metrics-server # metrics-server, helm, cert-manager or existingSecret
  clusterDomain: cluster.local
  managed:
    enabled: true
    lifetime: 8760h
  helm:
    certDurationDays: 365
    lookup: true
  certManager:
    addInjectorAnnotations: true
    existingIssuer:
      enabled: false
      group: cert-manager.io
      kind: Issuer
      name: ""
    privateKey: {}
    duration: ""
    renewBefore: ""
    annotations: {}
    labels: {}
  existingSecret:
    name: ""
    lookup: true

replicas: 1
revisionHistoryLimit: null
updateStrategy: {}
deploymentAnnotations: {}
podDisruptionBudget:
  enabled: false
  minAvailable: null
  maxUnavailable: null
  unhealthyPodEvictionPolicy: AlwaysAllow

defaultArgs:
  - --cert-dir=/tmp
  - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
  - --kubelet-use-node-status-port
  - --metric-resolution=15s
args: []
extraEnv: {}

containerPort: null # 10250, or 4443 on the host's network, where the kubelet has 10250
hostNetwork:
  enabled: false
service:
  type: ClusterIP
  port: 443
  annotations: {}
  labels: {}
networkPolicy:
  enabled: false
  ingressFrom: [] # NetworkPolicy peers; empty means any
  egressTo: []

resources:
  requests:
    cpu: 50m
    memory: 100Mi

startupProbe:
  httpGet: {path: /livez, port: https, scheme: HTTPS}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /livez, port: https, scheme: HTTPS}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 3
readinessProbe:
  httpGet: {path: /readyz, port: https, scheme: HTTPS}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 5

podLabels: {}
podAnnotations: {}
podSecurityContext: {}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
hostUsers: null

priorityClassName: system-cluster-critical
schedulerName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
dnsConfig: {}

tmpVolume:
  emptyDir: {}
extraVolumes: []
extraVolumeMounts: []

metrics:
  enabled: false
  autoscalers: true # series for each autoscaler; false leaves only the totals
serviceMonitor:
  enabled: false
  additionalLabels: {}
  interval: 1m
  scrapeTimeout: 10s
  metricRelabelings: []
  relabelings: []
prometheusRule:
  enabled: false
  additionalLabels: {}
grafanaDashboard: # a ConfigMap for Grafana's sidecar
  enabled: false
  namespace: "" # the release's by default
  labels: {grafana_dashboard: "1"}
  annotations: {}
