# Deleting a CRD deletes every object of its kind. kustomize puts CRDs before this policy, so
# `kubectl delete -k` is denied for them and removes everything else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: metrics-server-crd-protection
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/component: crd
        k8s-app: metrics-server
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        operations: [DELETE]
  validations:
    - expression: "false"
      reason: Forbidden
      message: >-
        this CRD is kept, because deleting it deletes every autoscaler of its kind.
        `kubectl delete -k` removes all else, this policy included: repeat it only to delete the autoscalers too
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: metrics-server-crd-protection
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
spec:
  policyName: metrics-server-crd-protection
  validationActions: [Deny]
