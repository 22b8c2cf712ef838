{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "plimsoll.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "plimsoll.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* No selector matches kube-apiserver or a kubelet under every network plugin, so the defaults name no peers. */}}
  ingress:
    - ports:
        - {protocol: TCP, port: {{ include "plimsoll.port" . }}}
      {{- with .Values.networkPolicy.ingressFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- /* OpenShift's DNS pods listen on 5353. */}}
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: UDP, port: 5353}
        - {protocol: TCP, port: 5353}
    {{- /* Kubelets and scraped pods choose their own ports. */}}
    - ports:
        - {protocol: TCP}
      {{- with .Values.networkPolicy.egressTo }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
