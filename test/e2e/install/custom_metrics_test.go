package install

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const servesBothAPIsFlag = "--set=customMetrics=api,externalMetricsAPI=true"

func TestChartRendersApplicationMetricsFlags(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	const service = " --custom-metrics-service=kube-system/metrics-server"
	for values, expected := range map[string]string{
		"{}":                           "--custom-metrics=internal" + service,
		"customMetrics: off":           "",
		"horizontalAutoscaling: 'off'": "",
		"{horizontalAutoscaling: 'off', customMetrics: api, externalMetricsAPI: true}": "--custom-metrics=api" + service + " --external-metrics-api",
		"prometheus: {url: 'https://p:9090', existingSecret: s, caKey: ca.crt, unconfinedNamespaces: [a, b]}": "--custom-metrics=internal" + service +
			" --prometheus-ca-file=/etc/prometheus-credentials/ca.crt --prometheus-unconfined-namespaces=a,b --prometheus-url=https://p:9090",
	} {
		deployment := convertManifest[appsv1.Deployment](t, parseManifests(t, f.renderChart(f.writeValuesFlag(values))), "Deployment/metrics-server")
		flags := slices.DeleteFunc(deployment.Spec.Template.Spec.Containers[0].Args, func(flag string) bool {
			return !strings.HasPrefix(flag, "--custom-") && !strings.HasPrefix(flag, "--external-") && !strings.HasPrefix(flag, "--prometheus-")
		})
		f.RequireNoError(fixture.CheckEqual("the flags for "+values, strings.Join(flags, " "), expected))
	}
}

func TestChartLeavesGroupOfAnotherServerAlone(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC}))
	f.RunKubectl("apply", "--filename="+f.WriteTempFile(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.custom.metrics.k8s.io},
		spec: {group: custom.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: adapter}}}`))
	rendered, err := f.tryRunHelm(f.Cluster.Kubeconfig, "template", "metrics-server", chartPath, systemNamespaceFlag, "--dry-run=server", "--take-ownership", servesBothAPIsFlag)
	f.RequireNoError(err)
	objects := parseManifests(t, rendered)
	for name, expected := range map[string]bool{"v1beta1.custom": false, "v1beta2.custom": false, "v1beta1.external": true} {
		f.RequireNoError(fixture.CheckEqual("the chart has APIService "+name, objects["APIService/"+name+".metrics.k8s.io"] != nil, expected))
	}
}

func TestApplicationMetricsAPIsUseManagedCertificate(t *testing.T) {
	t.Parallel()
	f := newChartFixture(t, servesBothAPIsFlag, "--set=horizontalAutoscaling=off")
	f.startReplicas(1)
	for _, version := range []string{"custom.metrics.k8s.io/v1beta2", "custom.metrics.k8s.io/v1beta1", "external.metrics.k8s.io/v1beta1"} {
		f.WaitUntil(func() error {
			_, err := f.Cluster.RunKubectl(t.Context(), "get", "--raw=/apis/"+version)
			return err
		})
	}
}
