# For control planes that cannot reach pod addresses. The server listens on port 4443 of its node.
hostNetwork:
  enabled: true
