// Package e2e tests the Metrics API through a real control plane.
//
// Most tests share one cluster and one server, which has only upstream's RBAC permissions. Each test uses its own
// namespace and nodes.
package e2e

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const oneSecondResolution = "--metric-resolution=1s"

var (
	sharedCluster *sandbox.Cluster
	sharedServer  *sandbox.Server
)

func TestMain(m *testing.M) {
	sandboxtest.Main(m, sandbox.Options{
		Nodes:       sandbox.NewNodeSpecs(2),
		RBAC:        sandbox.UpstreamRBAC,
		Controllers: sandbox.ListWorkloadControllers(sandbox.HPAController),
		ControllerManagerFlags: []string{
			"--horizontal-pod-autoscaler-sync-period=1s",
			"--horizontal-pod-autoscaler-downscale-stabilization=2s",
		},
	}, func(ctx context.Context, cluster *sandbox.Cluster) (err error) {
		sharedCluster = cluster
		sharedServer, err = cluster.StartServer(ctx, sandbox.ServerOptions{Flags: []string{oneSecondResolution}})
		return err
	})
}

// metricsFixture adds a Metrics API client and simulated pods to the shared fixture.
type metricsFixture struct {
	fixture.Fixture
	// api queries the Metrics API through kube-apiserver.
	api metricsClient
}

// newParallelFixture makes t a parallel test on the shared cluster.
func newParallelFixture(t *testing.T) *metricsFixture {
	t.Parallel()
	return newFixture(t, sharedCluster)
}

func newFixture(t *testing.T, cluster *sandbox.Cluster) *metricsFixture {
	f := &metricsFixture{Fixture: fixture.New(t, cluster)}
	f.api = f.newMetricsClient(cluster.Config)
	return f
}

func (f *metricsFixture) labelSelector() string { return fixture.NamespaceLabel + "=" + f.Namespace }

// addPod creates a pod whose containers, app and proxy, use 300m and 96Mi in total unless edits change it.
func (f *metricsFixture) addPod(name string, node *fleet.Node, edits ...func(*corev1.Pod)) {
	f.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{fixture.NamespaceLabel: f.Namespace, "app": name},
			Annotations: map[string]string{fleet.CPU: "app=250m,proxy=50m", fleet.Memory: "app=64Mi,proxy=32Mi"},
		},
		Spec: corev1.PodSpec{
			NodeName:   node.Name,
			Containers: []corev1.Container{sandbox.NewContainer("app", nil, nil), sandbox.NewContainer("proxy", nil, nil)},
		},
	}
	for _, edit := range edits {
		edit(pod)
	}
	_, err := f.Cluster.Client.CoreV1().Pods(f.Namespace).Create(f.Context(), pod, metav1.CreateOptions{})
	f.RequireNoError(err)
}

func withAnnotation(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations[key] = value }
}

// addServedPods calls addPod for each name and waits until the API serves the pods' usage.
func (f *metricsFixture) addServedPods(node *fleet.Node, names ...string) {
	f.Helper()
	for _, name := range names {
		f.addPod(name, node)
	}
	for _, name := range names {
		f.WaitUntil(f.api.hasPodUsage(name, "300m", "96Mi"))
	}
}

func (f *metricsFixture) deletePod(name string) {
	f.Helper()
	f.RequireNoError(f.Cluster.Client.CoreV1().Pods(f.Namespace).Delete(f.Context(), name, metav1.DeleteOptions{}))
}

// buildReplicaOptions returns options for a replica that scrapes only the test's nodes and is not behind the Service.
func (f *metricsFixture) buildReplicaOptions(flags ...string) sandbox.ServerOptions {
	return sandbox.ServerOptions{IsStandalone: true, Flags: append([]string{oneSecondResolution, "--node-selector=" + f.labelSelector()}, flags...)}
}

func (f *metricsFixture) startReplica(flags ...string) *sandbox.Server {
	f.Helper()
	return sandboxtest.StartServer(f.T, f.Cluster, f.buildReplicaOptions(flags...))
}

func (f *metricsFixture) launchReplica(flags ...string) *sandbox.Server {
	f.Helper()
	return sandboxtest.LaunchServer(f.T, f.Cluster, f.buildReplicaOptions(flags...))
}

// metricsClient queries the Metrics API with one client configuration. Its predicates return a fixture.Check.
type metricsClient struct {
	ctx   context.Context
	rest  rest.Interface
	pods  metricsclient.PodMetricsInterface
	nodes metricsclient.NodeMetricsInterface
}

func (f *metricsFixture) newMetricsClient(config *rest.Config) metricsClient {
	client := metricsclient.NewForConfigOrDie(config)
	return metricsClient{f.Context(), client.RESTClient(), client.PodMetricses(f.Namespace), client.NodeMetricses()}
}

func (c metricsClient) getPod(name string) (*metricsv1beta1.PodMetrics, error) {
	return c.pods.Get(c.ctx, name, metav1.GetOptions{})
}

func (c metricsClient) hasPodUsage(name, cpu, memory string) func() error {
	return func() error {
		pod, err := c.getPod(name)
		if err != nil {
			return err
		}
		return checkUsage("pod "+name, sumUsage(pod), sandbox.NewResourceList(cpu, memory))
	}
}

// matchesNodeUsage checks that the API serves the simulated node's actual usage.
func (c metricsClient) matchesNodeUsage(node *fleet.Node) func() error {
	return func() error {
		served, err := c.nodes.Get(c.ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		usage := node.Usage()
		return checkUsage("node "+node.Name, served.Usage, sandbox.NewResourceList(fmt.Sprintf("%f", usage.Cores), fmt.Sprintf("%.0f", usage.MemoryBytes)))
	}
}

func (c metricsClient) isPodMissing(name, message string) func() error {
	return func() error {
		_, err := c.getPod(name)
		return checkNotFound(err, message)
	}
}

func (c metricsClient) isNodeMissing(node *fleet.Node, message string) func() error {
	return func() error {
		_, err := c.nodes.Get(c.ctx, node.Name, metav1.GetOptions{})
		return checkNotFound(err, message)
	}
}

func checkNotFound(err error, message string) error {
	if !apierrors.IsNotFound(err) || !strings.Contains(err.Error(), message) {
		return fmt.Errorf("expected a 404 that mentions %q, actual %v", message, err) //nolint:errorlint // err may be nil
	}
	return nil
}

func sumUsage(pod *metricsv1beta1.PodMetrics) corev1.ResourceList {
	sums := corev1.ResourceList{}
	for _, container := range pod.Containers {
		for name, quantity := range container.Usage {
			quantity.Add(sums[name])
			sums[name] = quantity
		}
	}
	return sums
}

// checkUsage checks that actual is within 1% of expected for each resource in expected.
func checkUsage(subject string, actual, expected corev1.ResourceList) error {
	for name, expectedQuantity := range expected {
		quantity, ok := actual[name]
		if !ok || !isWithinOnePercent(quantity, expectedQuantity) {
			return fmt.Errorf("%s uses %s of %s, expected %s", subject, &quantity, name, &expectedQuantity)
		}
	}
	return nil
}

func isWithinOnePercent(actual, expected resource.Quantity) bool {
	return math.Abs(actual.AsApproximateFloat64()-expected.AsApproximateFloat64()) <= expected.AsApproximateFloat64()/100
}
