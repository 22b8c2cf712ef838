apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - crds.yaml
  - rbac-vertical.yaml
patches:
  - target: {kind: Deployment, name: metrics-server}
    patch: |
      # The last of two equal flags wins.
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --vertical-autoscaling=recommend
