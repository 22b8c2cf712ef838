resources:
  - ../../../../../manifests/base
components:
  - ../../../../../manifests/features/horizontal-all
  - ../../../../../manifests/features/vertical-apply
