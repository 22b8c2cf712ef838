apiVersion: v2
name: metrics-server
description: A test fixture with the object names, selectors, ports and APIService settings of kubernetes-sigs/metrics-server.
version: 3.0.0
