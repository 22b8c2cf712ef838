# Self-metrics, alerts and the dashboard, for clusters that run the Prometheus Operator.
metrics:
  enabled: true
serviceMonitor:
  enabled: true
prometheusRule:
  enabled: true
grafanaDashboard:
  enabled: true
