package horizontal

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const requestRateMetricSpec = "metrics: [{type: Pods, pods: {metric: {name: httpserver_requests_qps}, target: {type: AverageValue, averageValue: 50}}}]"

// withExporter makes a Deployment's pods export metrics, and sets the sandbox annotation to value.
func withExporter(annotation, value string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Annotations[annotation] = value
		d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080}}
	}
}

func (f *horizontalFixture) annotateAutoscaler(key, value string) {
	f.Helper()
	f.Patch(f.autoscalerKind, fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value))
}

func TestInternalApplicationMetrics(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(2), Controllers: sandbox.ListWorkloadControllers(), RBAC: newModeAllRBAC("base/crds.yaml")})
	server := sandboxtest.StartServer(t, cluster, buildServerOptions("all", "--custom-metrics=internal"))
	newServerFixture := func(t *testing.T) *horizontalFixture {
		f := newFixture(t, cluster)
		f.server = server
		return f
	}

	t.Run("both kinds scale on a counter's rate, and hold while scrapes fail", func(t *testing.T) {
		own := newServerFixture(t)
		fixtures := []*horizontalFixture{own, own.withName("native").withHPAKind()}
		for _, f := range fixtures {
			f.createDeployment(1, "0", withExporter(fleet.RequestRate, "175")).createAutoscaler(requestRateMetricSpec)
		}
		for _, f := range fixtures {
			f.waitForState(hasReplicas(4))
		}
		own.annotateTarget(fleet.MetricsFault, fleet.FaultRefuse)
		own.waitForState(hasCondition("FailedGetPodsMetric", ":8080/metrics: connection refused"))
		own.annotateTarget(fleet.RequestRate, "1")
		own.assertStable(hasReplicas(4))
	})

	t.Run("a Service's gauge scales to and from zero", func(t *testing.T) {
		f := newServerFixture(t).createDeployment(1, "0")
		exporter := f.withName("exporter").createDeployment(2, "0", withExporter(fleet.QueueDepth, "25"))
		exporter.Create(corev1.SchemeGroupVersion.WithKind("Service"), "spec: {selector: {app: exporter}, ports: [{port: 8080}]}")
		const spec = "minReplicas: 0, metrics: [{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: exporter}, metric: {name: %s}, target: {type: AverageValue, averageValue: 10}}}]"
		f.createAutoscaler(fmt.Sprintf(spec, "queue_dept")).waitForState(hasCondition("FailedGetObjectMetric", "queue_depth"))
		f.Patch(f.autoscalerKind, "spec: {"+fmt.Sprintf(spec, "queue_depth")+"}")
		f.waitForState(hasReplicas(3))
		exporter.annotateTarget(fleet.QueueDepth, "0")
		f.waitForState(hasReplicas(0))
		exporter.annotateTarget(fleet.QueueDepth, "15")
		f.waitForState(hasReplicas(2))
	})

	t.Run("another server's group is read until the autoscaler opts in", func(t *testing.T) {
		f := newServerFixture(t)
		adapter, err := startAdapter(t.Context(), cluster)
		f.RequireNoError(err)
		adapter.setSource(f.Namespace, "httpserver_requests_qps", divideAmongPods(cluster, 90))
		f.createDeployment(1, "0", withExporter(fleet.RequestRate, "175")).createAutoscaler(requestRateMetricSpec).waitForState(hasReplicas(2))
		f.assertStable(hasReplicas(2))
		for pod, stats := range cluster.Fleet.ListScrapeStats(f.Namespace) {
			f.RequireNoError(fixture.CheckEqual("scrapes of pod "+pod+" before the autoscaler opts in", stats.Count, 0))
		}
		f.annotateAutoscaler(v1alpha1.MetricsSourceAnnotation, v1alpha1.MetricsSourcePlimsoll)
		f.waitForState(hasReplicas(4))
	})
}
