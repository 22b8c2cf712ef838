# BusyBox httpd. Each request to /cgi-bin/work appends a byte to a file, whose size /cgi-bin/metrics exports.
apiVersion: v1
kind: ConfigMap
metadata:
  name: httpserver
data:
  work: |
    #!/bin/sh
    echo >>/state/requests
    printf 'Content-Type: text/plain\r\n\r\nok\n'
  metrics: |
    #!/bin/sh
    printf 'Content-Type: text/plain; version=0.0.4\r\n\r\n'
    echo '# TYPE httpserver_requests_total counter'
    echo "httpserver_requests_total{status=\"200\"} $(wc -c </state/requests)"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: httpserver
spec:
  selector:
    matchLabels: {app: httpserver}
  template:
    metadata:
      labels: {app: httpserver}
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/path: /cgi-bin/metrics
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: httpd
          image: localhost/plimsoll/busybox:test
          args: [-c, ": >/state/requests && httpd -f -p 8080 -h /www"]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          volumeMounts:
            - {name: scripts, mountPath: /www/cgi-bin}
            - {name: state, mountPath: /state}
      volumes:
        - {name: scripts, configMap: {name: httpserver, defaultMode: 0555}}
        - {name: state, emptyDir: {}}
