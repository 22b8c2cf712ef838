//go:build prometheus

package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// seededMetric is the first metric of an autoscaler of the Deployment web, with the constant demand of its backfill.
type seededMetric struct {
	spec             string
	expectedDemand   float64
	expectedDuration time.Duration
}

// assertCheckpointsAreSeeded starts a server, and creates an autoscaler for each of metrics in a new namespace.
func assertCheckpointsAreSeeded(t *testing.T, namespace, customMetricsMode string, metrics map[string]seededMetric) {
	t.Helper()
	server := sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{Flags: []string{
		"--metric-resolution=1s", "--horizontal-autoscaling=own", "--custom-metrics=" + customMetricsMode, "--prometheus-url=" + prometheus.URL,
		sandbox.KubeletAccountFlag,
	}})
	defer func() { sandboxtest.RequireNoError(t, server.Stop()) }() // This releases the Lease for the next test.
	fixture.NewInNamespace(t, cluster, "default").RunKubectl("create", "namespace", namespace)
	f := fixture.NewInNamespace(t, cluster, namespace)
	f.Name = "web"
	f.CreateExportingDeployment(1, map[string]string{fleet.RequestRate: "5", fleet.QueueDepth: "1"})
	f.RunKubectl("expose", "deployment", "web", "--name=frontend", "--port=8080")
	for name, metric := range metrics {
		f.Name = name
		f.Create(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind), fmt.Sprintf(`{metadata: {annotations: {%sbacklog: backlog}}, spec: {
			scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, mode: Observe, maxReplicas: 5, forecast: {}, metrics: [%s]}}`,
			v1alpha1.QueryAnnotationPrefix, metric.spec))
	}
	for name, metric := range metrics {
		f.Name = name
		var stored v1alpha1.HorizontalAutoscalerCheckpoint
		f.WaitUntil(func() error { return f.Get(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.CheckpointKind), &stored) })
		points, err := forecast.ReadPoints(&stored)
		f.RequireNoError(err)
		points = slices.DeleteFunc(points, func(point forecast.Point) bool { return backfillEnd.Sub(point.Time) <= forecast.Step }) // These are live.
		t.Run(name, func(t *testing.T) { assertConstantDemand(t, points, metric.expectedDemand, metric.expectedDuration) })
	}
}

func TestServerSeedsAForecastWithoutOtherFeatures(t *testing.T) {
	assertCheckpointsAreSeeded(t, "slow-scrapes", "off", map[string]seededMetric{
		"cpu": {"{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}", 1, 4 * time.Hour},
	})
}

func TestServerSeedsForecastsOfApplicationMetrics(t *testing.T) {
	t.Parallel() // No other parallel test may start a server, because they share the Lease.
	const target = "target: {type: AverageValue, averageValue: 10}"
	assertCheckpointsAreSeeded(t, "requests", "internal", map[string]seededMetric{
		"pods": {"{type: Pods, pods: {metric: {name: httpserver_requests_qps}, " + target + "}}", 22, 4 * time.Hour},
		"object": {
			"{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: frontend}, metric: {name: queue_depth}, " + target + "}}", 8, 4 * time.Hour,
		},
		"external": {"{type: External, external: {metric: {name: backlog, selector: {matchLabels: {queue: a}}}, " + target + "}}", 30, 3 * time.Hour},
	})
}
