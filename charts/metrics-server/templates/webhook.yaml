{{/* The server sets the path, which holds a secret token. With no `path` here, applying this again leaves it alone. */}}
{{- define "plimsoll.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Ignore
timeoutSeconds: 3
clientConfig:
  service:
    namespace: {{ include "plimsoll.namespace" . | quote }}
    name: {{ include "plimsoll.fullname" . | quote }}
    port: {{ int .Values.service.port }}
  {{- with (include "plimsoll.trust" . | fromYaml).caBundle }}
  caBundle: {{ . }}
  {{- end }}
{{- with include "plimsoll.verticalNamespaceExpressions" . }}
namespaceSelector:
  matchExpressions:
    {{- trim . | nindent 4 }}
{{- end }}
{{- end }}

{{- if (include "plimsoll.features" . | fromYaml).webhook }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "plimsoll.metadata" (dict "root" . "name" "metrics-server-vertical" "clusterScoped" true "annotations" (include "plimsoll.trust" . | fromYaml).annotations) }}
webhooks:
  - name: pods.vertical.plimsoll.dev
    {{- include "plimsoll.webhook" . | nindent 4 }}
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
          object.spec.serviceAccountName != {{ include "plimsoll.serviceAccount" . | quote }} ||
          {{- if .Values.plainManifest }}
          {{- /* kustomize would not rewrite a namespace here, so the account is recognized by its permission. */}}
          !authorizer.serviceAccount(request.namespace, object.spec.serviceAccountName).group("admissionregistration.k8s.io")
          .resource("mutatingwebhookconfigurations").name("metrics-server-vertical").check("patch").allowed()
          {{- else }}
          request.namespace != {{ include "plimsoll.namespace" . | quote }}
          {{- end }}
  - name: autoscalers.vertical.plimsoll.dev
    {{- include "plimsoll.webhook" . | nindent 4 }}
    rules:
      - apiGroups: [autoscaling.k8s.io]
        apiVersions: [v1]
        resources: [verticalpodautoscalers]
        operations: [CREATE, UPDATE]
        scope: Namespaced
{{- end }}
