{{- $features := include "plimsoll.features" . | fromYaml }}
{{- $selector := include "plimsoll.selector" . | fromYaml }}
{{- $keepsOldPod := and .Values.hostNetwork.enabled (include "plimsoll.isReplacingOtherServer" .) }}
{{- $annotations := merge (ternary (dict "plimsoll.dev/replacing-other-server" "true") dict (not (not $keepsOldPod))) (.Values.deploymentAnnotations | default dict) }}
apiVersion: apps/v1
kind: Deployment
{{ include "plimsoll.metadata" (dict "root" . "annotations" $annotations) }}
spec:
  {{- /* A manifest without replicas does not undo `kubectl scale`. */}}
  {{- if not (and .Values.plainManifest (eq (int .Values.replicas) 1)) }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  {{- if ne (.Values.revisionHistoryLimit | quote | trimAll "\"") "" }}
  revisionHistoryLimit: {{ int .Values.revisionHistoryLimit }}
  {{- end }}
  {{- /* The API server needs a moment to see a new endpoint. With this, the Metrics API answers once the rollout has finished. */}}
  minReadySeconds: 5
  strategy:
    {{- if .Values.updateStrategy }}
    {{- toYaml .Values.updateStrategy | nindent 4 }}
    {{- else if and .Values.hostNetwork.enabled (not $keepsOldPod) }}
    {{- /* The new pod may need the port that the old one holds. Another server's pod is never stopped first. */}}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else if dig "podAntiAffinity" "requiredDuringSchedulingIgnoredDuringExecution" list (.Values.affinity | default dict) }}
    {{- /* There may be no node left for a further pod. */}}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ ternary 1 0 (gt (int .Values.replicas) 1) }}}
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "plimsoll.strings" (merge dict $selector (.Values.podLabels | default dict)) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "plimsoll.strings" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "plimsoll.serviceAccount" . | quote }}
      {{- range $field := list "priorityClassName" "schedulerName" "imagePullSecrets" "dnsConfig" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt (int .Values.replicas) 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
      {{- end }}
      nodeSelector: {{- include "plimsoll.strings" (merge dict (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux")) | nindent 8 }}
      {{- if .Values.hostNetwork.enabled }}
      hostNetwork: true
      {{- end }}
      {{- if kindIs "bool" .Values.hostUsers }}
      hostUsers: {{ .Values.hostUsers }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: metrics-server
          image: {{ include "plimsoll.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- include "plimsoll.args" . | nindent 12 }}
          env:
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            {{- if .Values.plainManifest }}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- end }}
            {{- range $name, $value := include "plimsoll.strings" (.Values.extraEnv | default dict) | fromYaml }}
            - name: {{ quote $name }}
              value: {{ toJson $value }}
            {{- end }}
          ports:
            - name: https
              protocol: TCP
              containerPort: {{ include "plimsoll.port" . }}
          {{- range $field := list "resources" "securityContext" "startupProbe" "livenessProbe" "readinessProbe" }}
          {{- with get $.Values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $features.mountedCertificate }}
            - name: certs
              mountPath: /tmp/tls-certs
              readOnly: true
            {{- end }}
            {{- if (.Values.prometheus).existingSecret }}
            - name: prometheus-credentials
              mountPath: /etc/prometheus-credentials
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- /* Helm merges a user's volume source with the default one, and a volume may have only one. */}}
        - name: tmp
          {{- omit .Values.tmpVolume "emptyDir" | default .Values.tmpVolume | toYaml | nindent 10 }}
        {{- if $features.mountedCertificate }}
        - name: certs
          secret:
            secretName: {{ include "plimsoll.certificateSecret" . | quote }}
        {{- end }}
        {{- with (.Values.prometheus).existingSecret }}
        - name: prometheus-credentials
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
