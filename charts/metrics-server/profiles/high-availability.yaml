# Two replicas, on different nodes where there are several, of which a drain takes one at a time.
replicas: 2
podDisruptionBudget:
  enabled: true
