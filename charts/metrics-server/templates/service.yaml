apiVersion: v1
kind: Service
{{ include "plimsoll.metadata" (dict "root" . "labels" .Values.service.labels "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "plimsoll.selector" . | nindent 4 }}
  ports:
    - name: https
      protocol: TCP
      appProtocol: https
      port: {{ int .Values.service.port }}
      targetPort: https
