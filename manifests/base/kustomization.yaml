apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - crd-protection.yaml
  - serviceaccounts.yaml
  - rbac-metrics.yaml
  - rbac-kubelet.yaml
  - rbac-certificate.yaml
  - rbac-autoscaling.yaml
  - rbac-horizontal.yaml
  - rbac-custom-metrics.yaml
  - certificate.yaml
  - service.yaml
  - deployment.yaml
  - apiservices.yaml
