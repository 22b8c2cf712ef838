package sandbox_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

var cluster *sandbox.Cluster

func TestMain(m *testing.M) {
	sandboxtest.Main(m, sandbox.Options{
		Nodes:       []fleet.NodeSpec{{Name: "seeded", Unschedulable: true}},
		Controllers: []string{"deployment", "replicaset"},
		RBAC:        sandbox.UpstreamRBAC,
		Seed: func(yield func(runtime.Object) bool) {
			yield(sandbox.NewRealisticPod("shop", "web-0", "web", "seeded"))
		},
	}, func(_ context.Context, c *sandbox.Cluster) error {
		cluster = c
		return nil
	})
}

func scrapeNode(t *testing.T, config *rest.Config, node *fleet.Node) (int, sandbox.SelfMetrics) {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	sandboxtest.RequireNoError(t, err)
	response, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d/metrics/resource", node.Port))
	sandboxtest.RequireNoError(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode, nil
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	sandboxtest.RequireNoError(t, err)
	return response.StatusCode, families
}

func TestKubeletRequiresNodeMetricsPermission(t *testing.T) {
	t.Parallel()
	serverConfig, err := cluster.NewServiceAccountConfig(t.Context(), sandbox.ServerNamespace, sandbox.ServerName)
	sandboxtest.RequireNoError(t, err)
	unauthorizedConfig, err := cluster.NewUserConfig("unauthorized-user")
	sandboxtest.RequireNoError(t, err)
	invalidTokenConfig := cluster.NewAnonymousConfig()
	invalidTokenConfig.BearerToken = "not-a-token"
	for config, expected := range map[*rest.Config]int{serverConfig: 200, cluster.Config: 200, unauthorizedConfig: 403, invalidTokenConfig: 401, cluster.NewAnonymousConfig(): 401} {
		if actual, _ := scrapeNode(t, config, cluster.Fleet.Node("seeded")); actual != expected {
			t.Errorf("the status is %d, expected %d", actual, expected)
		}
	}
}

func TestSeedCreatesRunningPodsWithoutStatusWrites(t *testing.T) {
	t.Parallel()
	_, families := scrapeNode(t, cluster.Config, cluster.Fleet.Node("seeded"))
	if actual := families.Sum("container_memory_working_set_bytes", "namespace=shop", "pod=web-0"); actual != 240<<20 {
		t.Errorf("memory is %v, expected 240Mi", actual)
	}
	pod, err := cluster.Client.CoreV1().Pods("shop").Get(t.Context(), "web-0", metav1.GetOptions{})
	sandboxtest.RequireNoError(t, err)
	node, err := cluster.Client.CoreV1().Nodes().Get(t.Context(), "seeded", metav1.GetOptions{})
	sandboxtest.RequireNoError(t, err)
	if pod.ResourceVersion != node.ResourceVersion {
		t.Errorf("the pod's resourceVersion is %s, expected the seeded %s", pod.ResourceVersion, node.ResourceVersion)
	}
	if ip := net.ParseIP(pod.Status.PodIP); !ip.IsLoopback() {
		t.Errorf("podIP is %q, expected a loopback address", pod.Status.PodIP)
	}
	if size := pod.Size(); size < 6000 || size > 8000 {
		t.Errorf("a realistic pod has %d bytes, expected about 7 KB", size)
	}
}

func TestFleetTracksUsageThroughDeploymentLifecycle(t *testing.T) {
	t.Parallel()
	ctx, namespace := t.Context(), sandboxtest.CreateNamespace(t, cluster)
	node, err := cluster.Fleet.AddNode(ctx, fleet.NodeSpec{Name: namespace})
	sandboxtest.RequireNoError(t, err)
	runKubectl := func(args ...string) string {
		return sandboxtest.RunKubectl(t, cluster, append(args, "-n", namespace)...)
	}
	waitForPodCores := func(expected float64) {
		t.Helper()
		sandboxtest.WaitUntil(t, func() error {
			if actual := node.Usage().Cores - fleet.SystemUsage().Cores; math.Abs(actual-expected) > 1e-6 {
				return fmt.Errorf("pods use %v cores, expected %v", actual, expected)
			}
			return nil
		})
	}

	deployment := sandbox.NewDeployment(namespace, "web", 2, sandbox.NewContainer("app", sandbox.NewResourceList("200m", ""), sandbox.NewResourceList("500m", "")))
	deployment.Annotations = map[string]string{fleet.CPUDemand: "1200m"}
	deployment.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	_, err = cluster.Client.AppsV1().Deployments(namespace).Create(ctx, deployment, metav1.CreateOptions{})
	sandboxtest.RequireNoError(t, err)
	waitForPodCores(1) // both at their limit

	ips := strings.Fields(runKubectl("get", "pods", "--output=jsonpath={.items[*].status.podIP}"))
	if len(ips) != 2 || ips[0] == ips[1] || !net.ParseIP(ips[0]).IsLoopback() || !net.ParseIP(ips[1]).IsLoopback() {
		t.Errorf("the pod IPs are %q, expected 2 distinct loopback addresses", ips)
	}

	pod := strings.Fields(runKubectl("get", "pods", "--no-headers"))[0]
	runKubectl("patch", "pod", pod, "--subresource=resize", "-p", `{"spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":"2"}}}]}}`)
	waitForPodCores(1.1) // one has its full share

	sandboxtest.RequireNoError(t, cluster.Fleet.CrashContainer(ctx, namespace, pod, "app"))
	waitForPodCores(0.5)
	sandboxtest.RequireNoError(t, cluster.Fleet.OOMKill(ctx, namespace, pod, "app"))
	waitForPodCores(1.1)

	runKubectl("annotate", "--overwrite", "deployment/web", fleet.CPUDemand+"=300m")
	waitForPodCores(0.3)

	runKubectl("scale", "deployment/web", "--replicas=0")
	runKubectl("wait", "--for=delete", "pod/"+pod, "--timeout=2m")
	waitForPodCores(0)
}
