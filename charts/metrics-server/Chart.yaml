apiVersion: v2
name: metrics-server
description: Plimsoll, a Kubernetes metrics server with horizontal and vertical autoscaling built in.
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [metrics, autoscaling]
