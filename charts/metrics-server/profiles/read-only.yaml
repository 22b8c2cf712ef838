# A metrics server that writes nothing to the cluster. Nothing verifies its certificate.
horizontalAutoscaling: "off"
apiService:
  insecureSkipTLSVerify: true
tls:
  managed:
    enabled: false
