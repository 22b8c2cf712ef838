# Generated from charts/metrics-server by `make generate`. DO NOT EDIT.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "metrics-server-vertical"
  labels:
    app.kubernetes.io/part-of: plimsoll
    k8s-app: metrics-server
  annotations:
    plimsoll.dev/inject-ca-from: metrics-server-serving-certificate
webhooks:
  - name: pods.vertical.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "kube-system"
        name: "metrics-server"
        port: 443
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    matchConditions:
      - name: not-our-own-pods
        expression: >-
          !has(object.spec.serviceAccountName) ||
          object.spec.serviceAccountName != "metrics-server" ||
          !authorizer.serviceAccount(request.namespace, object.spec.serviceAccountName).group("admissionregistration.k8s.io")
          .resource("mutatingwebhookconfigurations").name("metrics-server-vertical").check("patch").allowed()
  - name: autoscalers.vertical.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "kube-system"
        name: "metrics-server"
        port: 443
    rules:
      - apiGroups: [autoscaling.k8s.io]
        apiVersions: [v1]
        resources: [verticalpodautoscalers]
        operations: [CREATE, UPDATE]
        scope: Namespaced
