{{- /* Rules that span values, and errors that need a longer message than a schema can give. This renders nothing. */}}
{{- $features := include "plimsoll.features" . | fromYaml }}
{{- $trust := include "plimsoll.trust" . | fromYaml }}
{{- $api := .Values.apiService }}
{{- $budget := .Values.podDisruptionBudget }}
{{- $namespaces := include "plimsoll.autoscalingNamespaces" . | fromJsonArray }}
{{- $errors := include "plimsoll.formatErrors" . | fromJsonArray }}

{{- if (.Values.addonResizer).enabled }}
{{- $errors = append $errors "addonResizer.enabled is not supported: set `resources` for your cluster's size" }}
{{- end }}
{{- if .Values.rbac.pspEnabled }}
{{- $errors = append $errors "rbac.pspEnabled is not supported: Kubernetes 1.25 removed PodSecurityPolicy" }}
{{- end }}
{{- if regexMatch "k8s\\.(gcr\\.)?io/metrics-server/metrics-server$" .Values.image.repository }}
{{- $errors = append $errors "image.repository names kubernetes-sigs/metrics-server, which lacks this chart's flags: name a Plimsoll image, and its image.tag" }}
{{- end }}
{{- if and (eq .Values.tls.type "helm") (not .Values.tls.helm.lookup) }}
{{- $errors = append $errors "tls.helm.lookup=false is not supported: the server issues the certificate, and keeps it across upgrades" }}
{{- end }}
{{- if and (eq .Values.tls.type "helm") (not $features.managedCertificate) }}
{{- $errors = append $errors "tls.type=helm issues its own CA: it excludes apiService.caBundle and tls.managed.enabled=false" }}
{{- end }}
{{- if and .Values.tls.certManager.existingIssuer.enabled (not .Values.tls.certManager.existingIssuer.name) }}
{{- $errors = append $errors "tls.certManager.existingIssuer.enabled needs tls.certManager.existingIssuer.name" }}
{{- end }}
{{- if and $api.caBundle (not (contains "-----BEGIN CERTIFICATE-----" $api.caBundle)) }}
{{- $errors = append $errors "apiService.caBundle must be PEM text, not base64" }}
{{- end }}
{{- if and $api.caBundle $api.insecureSkipTLSVerify }}
{{- $errors = append $errors "apiService.caBundle and apiService.insecureSkipTLSVerify exclude each other" }}
{{- else if and $api.caBundle $trust.annotations }}
{{- $errors = append $errors "apiService.caBundle would be overwritten by cert-manager: remove it, or set tls.certManager.addInjectorAnnotations=false" }}
{{- end }}
{{- $noCA := "set apiService.caBundle or, for tls.type=existingSecret, create the Secret first and let Helm reach the cluster" }}
{{- if and $api.create (not (or $api.insecureSkipTLSVerify $trust $api.annotations)) }}
{{- $errors = append $errors (printf "the API server would have no CA to verify the server with: %s; or set apiService.insecureSkipTLSVerify=true" $noCA) }}
{{- end }}
{{- if and $features.webhook (not $trust) }}
{{- $errors = append $errors (print "verticalAutoscaling=apply needs a CA for its webhook: " $noCA) }}
{{- end }}
{{- if and $features.writes (not .Values.rbac.create) (not .Values.rbac.writeRightsGranted) }}
{{- $errors = append $errors "rbac.create=false, but the managed certificate or the autoscalers need RBAC permissions that a plain metrics server lacks: grant those that rbac.create=true renders and set rbac.writeRightsGranted=true, or add the values of profiles/read-only.yaml" }}
{{- end }}
{{- if and $features.writes (eq (include "plimsoll.serviceAccount" .) (include "plimsoll.kubeletServiceAccount" .)) }}
{{- $errors = append $errors "kubeletServiceAccount.name must differ from serviceAccount.name: every kubelet sees its token" }}
{{- end }}
{{- if and $budget.enabled (not (or (kindIs "invalid" $budget.minAvailable) (kindIs "invalid" $budget.maxUnavailable))) }}
{{- $errors = append $errors "podDisruptionBudget.minAvailable and podDisruptionBudget.maxUnavailable exclude each other" }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled (not .Values.metrics.enabled) }}
{{- $errors = append $errors "serviceMonitor.enabled needs metrics.enabled, which lets Prometheus read /metrics" }}
{{- end }}
{{- if and .Values.externalMetricsAPI (ne $features.customMetrics "api") }}
{{- $errors = append $errors "externalMetricsAPI needs customMetrics=api" }}
{{- end }}
{{- if and (.Values.vertical).vpaObjectNamespace (.Values.vertical).ignoredVpaObjectNamespaces }}
{{- $errors = append $errors "vertical.vpaObjectNamespace and vertical.ignoredVpaObjectNamespaces exclude each other" }}
{{- end }}
{{- with include "plimsoll.flagValue" (.Values.vertical).vpaObjectNamespace }}
{{- if and $namespaces (not (has . $namespaces)) }}
{{- $errors = append $errors (printf "vertical.vpaObjectNamespace is %q, which is not in autoscalingNamespaces" .) }}
{{- end }}
{{- end }}
{{- if and .Values.image.digest (contains "@" (print .Values.image.repository .Values.image.tag)) }}
{{- $errors = append $errors "image.digest is set, so image.repository and image.tag must not contain a digest" }}
{{- end }}
{{- with .Values.prometheus }}
{{- if and (not .existingSecret) (or .caKey .bearerTokenKey .passwordKey .clientCertKey .clientKeyKey) }}
{{- $errors = append $errors "prometheus names a key of a Secret: set prometheus.existingSecret" }}
{{- end }}
{{- end }}
{{- range concat (.Values.defaultArgs | default list) (.Values.args | default list) }}
{{- if regexMatch "^--(horizontal|vertical)-autoscaling(=|$)" . }}
{{- $errors = append $errors (printf "args has %s: set horizontalAutoscaling or verticalAutoscaling, which also grant the RBAC permissions" .) }}
{{- else if regexMatch "^--(custom-metrics|external-metrics-api)(=|$)" . }}
{{- $errors = append $errors (printf "args has %s: set customMetrics or externalMetricsAPI, which also create the APIServices and the RBAC permissions" .) }}
{{- else if regexMatch "^--autoscaling-namespaces(=|$)" . }}
{{- $errors = append $errors (printf "args has %s: set autoscalingNamespaces, which also confines the RBAC permissions and the webhook" .) }}
{{- else if and $features.webhook (regexMatch "^--(vpa-object-namespace|ignored-vpa-object-namespaces)(=|$)" .) }}
{{- $errors = append $errors (printf "args has %s: set vertical.vpaObjectNamespace or vertical.ignoredVpaObjectNamespaces, which also set the webhook's namespaceSelector" .) }}
{{- else if and $features.managedCertificate (hasPrefix "--tls-cert-file" .) }}
{{- $errors = append $errors "args has --tls-cert-file: set apiService.caBundle to that certificate's CA, or tls.managed.enabled=false" }}
{{- end }}
{{- end }}

{{- with $errors }}
{{- fail (print "these values cannot be used:\n- " (join "\n- " .)) }}
{{- end }}
