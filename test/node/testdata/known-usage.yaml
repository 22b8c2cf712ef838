# One pod that is throttled at its CPU limit, and one that allocates 128 MiB.
apiVersion: v1
kind: Pod
metadata:
  name: cpu-load
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: busy-loop
      image: localhost/plimsoll/busybox:test
      args: [-c, "while true; do true; done"]
      resources:
        limits: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: memory-load
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: allocate
      image: localhost/plimsoll/busybox:test
      # dd fills its buffer, and then blocks on a pipe that is never read.
      args: [-c, "dd if=/dev/zero bs=128M count=1 | sleep 1d"]
