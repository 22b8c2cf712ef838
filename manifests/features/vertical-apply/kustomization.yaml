apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../vertical-recommend
resources:
  - rbac-vertical-apply.yaml
  - webhook.yaml
patches:
  - target: {kind: Deployment, name: metrics-server}
    patch: |
      # The last of two equal flags wins.
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --vertical-autoscaling=apply
