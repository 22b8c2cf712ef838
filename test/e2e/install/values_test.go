package install

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

const pemHeader = "-----BEGIN CERTIFICATE-----"

func TestChartRejectsInvalidValues(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	for content, expected := range map[string]string{
		"replicaCount: 2":                    "replicaCount",
		"service: {nodePort: 30000}":         "nodePort",
		"horizontalAutoscaling: true":        "horizontalAutoscaling",
		"addonResizer: {enabled: true}":      "addonResizer.enabled",
		"rbac: {pspEnabled: true}":           "rbac.pspEnabled",
		"rbac: {create: false}":              "rbac.writeRightsGranted",
		"serviceMonitor: {enabled: true}":    "needs metrics.enabled",
		"args: [--vertical-autoscaling=off]": "verticalAutoscaling",
		"args: [--tls-cert-file=/tls.crt]":   "apiService.caBundle",
		"apiService: {caBundle: LS0tLS1C}":   "must be PEM",
		"tls: {managed: null}":               "--reset-then-reuse-values",
		"tls: {type: existingSecret}":        "no CA",

		"tls: {type: helm, helm: {lookup: false}}":                                 "tls.helm.lookup",
		"kubeletServiceAccount: {name: metrics-server}":                            "must differ",
		"image: {repository: registry.k8s.io/metrics-server/metrics-server}":       "image.repository",
		"apiService: {insecureSkipTLSVerify: true, caBundle: '" + pemHeader + "'}": "exclude each other",
		"podDisruptionBudget: {enabled: true, minAvailable: 1, maxUnavailable: 1}": "exclude each other",
	} {
		if _, err := f.tryRenderChart(f.writeValuesFlag(content)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: actual %v, expected an error that contains %q", content, err, expected)
		}
	}
}

// getField returns the value at a path such as "Service/name spec ports 0 port", or nil if it is absent.
func (objects manifestSet) getField(path string) any {
	segments := strings.Fields(path)
	if objects[segments[0]] == nil {
		return nil
	}
	var value any = objects[segments[0]]
	for _, segment := range segments[1:] {
		if list, ok := value.([]any); ok {
			index, _ := strconv.Atoi(segment)
			value = list[index]
		} else {
			fields, _ := value.(map[string]any)
			value = fields[segment]
		}
	}
	return value
}

func TestChartRendersValues(t *testing.T) {
	t.Parallel()
	const (
		deployment = "Deployment/metrics-server spec "
		pod        = deployment + "template spec "
		container  = pod + "containers 0 "
		apiService = "APIService/v1beta1.metrics.k8s.io "
		budget     = "PodDisruptionBudget/metrics-server spec "

		crdAnnotations = "CustomResourceDefinition/horizontalautoscalers.autoscaling.plimsoll.dev metadata annotations "
	)
	digest := "sha256:" + strings.Repeat("0a", 32)
	type fieldValues = map[string]any
	for name, test := range map[string]struct {
		values   string
		expected fieldValues
	}{
		"TLS verification is enabled by default": {"", fieldValues{
			apiService + "spec insecureSkipTLSVerify": nil, apiService + "spec caBundle": nil,
			"Secret/metrics-server-serving-certificate data": nil, "NetworkPolicy/metrics-server": nil,
		}},
		"insecureSkipTLSVerify disables CA injection": {"apiService: {insecureSkipTLSVerify: true}", fieldValues{
			apiService + "spec insecureSkipTLSVerify": true, apiService + "metadata annotations": nil,
		}},
		"a user-provided CA replaces the managed one": {"apiService: {caBundle: '" + pemHeader + "'}", fieldValues{
			apiService + "spec caBundle": "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t", "Secret/metrics-server-serving-certificate": nil,
		}},
		"cert-manager's Secret is mounted and its CA injected": {"tls: {type: cert-manager}", fieldValues{
			pod + "volumes 1 secret secretName": "metrics-server", "Certificate/metrics-server spec secretName": "metrics-server",
			apiService + "metadata annotations cert-manager.io/inject-ca-from": "kube-system/metrics-server",
		}},
		"existingVersions keeps verification disabled and defers v1": {"apiService: {existingVersions: [v1beta1]}", fieldValues{
			apiService + "spec insecureSkipTLSVerify": true, "APIService/v1.metrics.k8s.io": nil,
			apiService + "metadata annotations": fieldValues{"plimsoll.dev/inject-ca-from": "kube-system/metrics-server-serving-certificate"},
		}},
		"existingVersions keeps a registered v1": {"apiService: {existingVersions: [v1beta1, v1]}", fieldValues{
			"APIService/v1.metrics.k8s.io spec insecureSkipTLSVerify": true,
		}},
		"a digest replaces the default tag": {"image: {repository: r, digest: '" + digest + "'}", fieldValues{container + "image": "r@" + digest}},
		"a digest follows an explicit tag":  {"image: {repository: r, tag: v1, digest: '@" + digest + "'}", fieldValues{container + "image": "r:v1@" + digest}},
		"v1 can be disabled": {"apiService: {v1: {create: false}}", fieldValues{
			"APIService/v1.metrics.k8s.io": nil, apiService + "spec version": "v1beta1",
		}},
		"v1beta1 can be disabled": {"apiService: {v1beta1: {create: false}, existingVersions: [v1beta1]}", fieldValues{
			apiService: nil, "APIService/v1.metrics.k8s.io spec version": "v1",
		}},
		"extraEnv is a map of strings": {`extraEnv: {GOGC: 50, NOTE: "a: \"b\" #c"}`, fieldValues{
			container + "env 1": fieldValues{"name": "GOGC", "value": "50"}, container + "env 2 value": `a: "b" #c`,
		}},
		"cert-manager's issuer group and private key are propagated": {
			"tls: {type: cert-manager, certManager: {existingIssuer: {enabled: true, group: example.com, name: ca}, privateKey: {algorithm: ECDSA, size: 384, encoding: ''}}}", fieldValues{
				"Certificate/metrics-server spec issuerRef group": "example.com",
				"Certificate/metrics-server spec privateKey":      fieldValues{"algorithm": "ECDSA", "size": 384.0},
			}},
		"the Prometheus job is named after the release": {"{metrics: {enabled: true}, serviceMonitor: {enabled: true}}", fieldValues{
			"ServiceMonitor/metrics-server spec jobLabel": "app.kubernetes.io/instance",
		}},
		"GitOps tools do not prune the CRD": {"", fieldValues{
			crdAnnotations + "argocd.argoproj.io/sync-options": "Delete=false,Prune=false", crdAnnotations + "kustomize.toolkit.fluxcd.io/prune": "disabled",
		}},
		"an unquoted off disables autoscaling": {"horizontalAutoscaling: off\nverticalAutoscaling: off", fieldValues{
			"ClusterRole/system:metrics-server:workloads": nil,
		}},
		"numbers in labels and tags are rendered as strings": {"{commonLabels: {team: 7}, podAnnotations: {scrape: true}, image: {repository: r, tag: 20270105}}", fieldValues{
			"Service/metrics-server metadata labels team": "7", deployment + "template metadata annotations scrape": "true",
			container + "image": "r:20270105",
		}},
		"zero and false are not treated as unset": {"{revisionHistoryLimit: 0, hostUsers: false, podDisruptionBudget: {enabled: true, minAvailable: 0}}", fieldValues{
			deployment + "revisionHistoryLimit": 0.0, pod + "hostUsers": false, budget + "minAvailable": 0.0, budget + "maxUnavailable": nil,
		}},
		"the default PodDisruptionBudget does not block a drain": {"podDisruptionBudget: {enabled: true}", fieldValues{
			budget + "maxUnavailable": 1.0, budget + "unhealthyPodEvictionPolicy": "AlwaysAllow",
		}},
		"hostNetwork avoids the kubelet's port": {"hostNetwork: {enabled: true}", fieldValues{
			container + "ports 0 containerPort": 4443.0, container + "args 0": "--secure-port=4443",
			deployment + "strategy rollingUpdate maxSurge": 0.0,
		}},
		"another temporary volume replaces the default": {"tmpVolume: {hostPath: {path: /scratch}}", fieldValues{
			pod + "volumes 0 emptyDir": nil, pod + "volumes 0 hostPath path": "/scratch",
		}},
		"names and namespaces can be overridden": {"{fullnameOverride: m, namespaceOverride: obs, service: {port: 8443}}", fieldValues{
			apiService + "spec service":                    fieldValues{"name": "m", "namespace": "obs", "port": 8443.0},
			"RoleBinding/m-auth-reader metadata namespace": "kube-system", "RoleBinding/m-auth-reader subjects 0 namespace": "obs",
		}},
		"disabled features of upstream's chart are accepted": {"{rbac: {pspEnabled: false}, addonResizer: {enabled: false, nanny: {cpu: 0m}}}", fieldValues{
			deployment + "selector matchLabels": fieldValues{"app.kubernetes.io/name": "metrics-server", "app.kubernetes.io/instance": "metrics-server"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newHelmFixture(t, nil)
			objects := parseManifests(t, f.renderChart(f.writeValuesFlag(test.values)))
			for path, expected := range test.expected {
				if actual := objects.getField(path); !reflect.DeepEqual(actual, expected) {
					t.Errorf("%s is %#v, expected %#v", path, actual, expected)
				}
			}
		})
	}
}

func TestChartAppendsArgsVerbatim(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	const argument = `--node-selector=a in (b, c), d: "e" #f`
	objects := parseManifests(t, f.renderChart(f.writeValuesFlag(fmt.Sprintf("args: [%q]", argument))))
	args := convertManifest[appsv1.Deployment](t, objects, "Deployment/metrics-server").Spec.Template.Spec.Containers[0].Args
	if slices.Index(args, argument) != len(args)-1 {
		t.Errorf("actual args %q, expected %q last", args, argument)
	}
}
