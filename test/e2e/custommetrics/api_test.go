package custommetrics

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	requestRateMetric = `{type: Pods, pods: {metric: {name: httpserver_requests_qps}, target: {type: AverageValue, averageValue: 50}}}`
	queueDepthMetric  = `{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: queue},
		metric: {name: queue_depth}, target: {type: AverageValue, averageValue: 10}}}`
)

var nativeKind = autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")

func createNativeHPA(f fixture.Fixture, metrics ...string) {
	f.Helper()
	f.Create(nativeKind, fmt.Sprintf(`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}, maxReplicas: 10, metrics: [%s]}`,
		f.Name, strings.Join(metrics, ", ")))
}

// createQueueService creates the Service queue, whose two pods export a total depth.
func createQueueService(f fixture.Fixture, depth string) {
	f.Helper()
	f.Name = "queue"
	f.CreateExportingDeployment(2, map[string]string{fleet.QueueDepth: depth})
	f.Create(corev1.SchemeGroupVersion.WithKind("Service"), `spec: {selector: {app: queue}, ports: [{port: 8080}]}`)
}

func formatMetricPath(f fixture.Fixture, version, suffix string) string {
	return "/apis/custom.metrics.k8s.io/" + version + "/namespaces/" + f.Namespace + "/" + suffix
}

// hasRawValues checks that kubectl get --raw returns expectedCount items in version, each within 10% of expectedValue.
func hasRawValues(f fixture.Fixture, version, suffix string, expectedCount int, expectedValue float64) fixture.Check {
	return func() error {
		output, err := f.Cluster.RunKubectl(f.Context(), "get", "--raw", formatMetricPath(f, version, suffix))
		var list struct {
			APIVersion string
			Items      []struct{ Value resource.Quantity }
		}
		if err := cmp.Or(err, json.Unmarshal([]byte(output), &list)); err != nil {
			return err
		}
		for _, item := range list.Items {
			if math.Abs(item.Value.AsApproximateFloat64()-expectedValue) > expectedValue/10 {
				return fmt.Errorf("expected values of %v in %s", expectedValue, output)
			}
		}
		return cmp.Or(fixture.CheckEqual("apiVersion", list.APIVersion, "custom.metrics.k8s.io/"+version), fixture.CheckEqual("items", len(list.Items), expectedCount))
	}
}

func TestAPIServesBothVersionsThroughTheAggregator(t *testing.T) {
	t.Parallel()
	f := fixture.New(t, shared.cluster)
	f.CreateExportingDeployment(2, map[string]string{fleet.RequestRate: "200"})
	createQueueService(f, "30")
	createNativeHPA(f, requestRateMetric, queueDepthMetric)
	pods := f.WaitForRunningPods(2)

	for _, version := range []string{"v1beta2", "v1beta1"} {
		f.WaitUntil(hasRawValues(f, version, "pods/*/httpserver_requests_qps?labelSelector=app%3Dweb", 2, 100))
		f.WaitUntil(hasRawValues(f, version, "pods/"+pods[0].Name+"/httpserver_requests_qps", 1, 100))
		f.WaitUntil(hasRawValues(f, version, "services/queue/queue_depth", 1, 30))
		discovery := f.RunKubectl("get", "--raw", "/apis/custom.metrics.k8s.io/"+version)
		if f.AssertContains(discovery, `"pods/*"`); strings.Contains(discovery, "queue_depth") {
			t.Errorf("discovery lists a tenant's metric: %s", discovery)
		}
	}
	f.AssertContains(f.RunKubectl("get", "--raw", "/apis/custom.metrics.k8s.io"), `"preferredVersion":{"groupVersion":"custom.metrics.k8s.io/v1beta2"`)
	_, err := f.Cluster.RunKubectl(f.Context(), "get", "--raw", formatMetricPath(f, "v1beta2", "pods/*/other"))
	f.AssertContains(fmt.Sprint(err), "NotFound", "is collected only for an autoscaler")
	// kubectl fails if the discovery of a group does, and validation needs the aggregated OpenAPI document.
	f.RunKubectl("api-resources")
	f.RunKubectl("explain", "pods.spec")
}

func TestAPIRequiresPermissionInTheNamespace(t *testing.T) {
	t.Parallel()
	f, other := fixture.New(t, shared.cluster), fixture.New(t, shared.cluster)
	f.CreateExportingDeployment(1, map[string]string{fleet.RequestRate: "50"})
	createNativeHPA(f, requestRateMetric)
	f.RunKubectl("create", "role", "reader", "--verb=get", "--resource=pods")
	f.RunKubectl("patch", "role", "reader", `--patch={"rules": [{"apiGroups": ["custom.metrics.k8s.io"], "resources": ["*"], "verbs": ["get"]}]}`)
	f.RunKubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")

	for _, isDirect := range []bool{false, true} {
		fetchValues := func(user string, scope fixture.Fixture) error {
			config, err := f.Cluster.NewUserConfig(user)
			f.RequireNoError(err)
			if isDirect {
				config = shared.server.ConfigAs(user)
			}
			path := formatMetricPath(scope, "v1beta2", "pods/*/httpserver_requests_qps")
			return kubernetes.NewForConfigOrDie(config).Discovery().RESTClient().Get().AbsPath(path).Do(f.Context()).Error()
		}
		f.WaitUntil(func() error { return fetchValues("reader", f) })
		for user, scope := range map[string]fixture.Fixture{"unprivileged": f, "reader": other} {
			if err := fetchValues(user, scope); !apierrors.IsForbidden(err) {
				t.Errorf("isDirect=%v, user %s: actual error: %v; expected Forbidden", isDirect, user, err)
			}
		}
	}
}

func TestAPILetsControllerManagerScaleWithoutTheBundledLoop(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{
		Nodes:                  sandbox.NewNodeSpecs(1),
		Controllers:            sandbox.ListWorkloadControllers("horizontalpodautoscaling"),
		ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s", "--horizontal-pod-autoscaler-downscale-stabilization=2s"},
	})
	sandboxtest.StartServer(t, cluster, buildServerOptions("api", "off"))
	sandboxtest.RequireNoError(t, cluster.RegisterCustomMetricsAPIs(t.Context(), false))

	web, worker := fixture.New(t, cluster), fixture.New(t, cluster)
	web.CreateExportingDeployment(1, map[string]string{fleet.RequestRate: "180"})
	createNativeHPA(web, requestRateMetric)
	worker.CreateExportingDeployment(1, nil)
	createQueueService(worker, "30")
	createNativeHPA(worker, queueDepthMetric)
	web.WaitUntil(web.HasDeploymentReplicas(4), worker.HasDeploymentReplicas(3))

	web.RunKubectl("annotate", "--overwrite", "deployment/web", fleet.RequestRate+"=20")
	worker.RunKubectl("annotate", "deployment/queue", fleet.MetricsFault+"="+fleet.FaultFail)
	web.AssertHoldsUntil(web.HasDeploymentReplicas(1), worker.HasDeploymentReplicas(3))
	worker.AssertHoldsUntil(worker.HasScalingCondition(nativeKind, "FailedGetObjectMetric", "500"), worker.HasDeploymentReplicas(3))
}
