package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// The subtests disrupt the whole cluster, so they run sequentially in a dedicated one.
func TestServerCoexistsWithControlPlane(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(1), RBAC: sandbox.UpstreamRBAC})
	server := sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{Flags: []string{oneSecondResolution}})
	t.Run("controllers ignore the Metrics API", func(t *testing.T) { testControllersIgnoreMetricsAPI(newFixture(t, cluster), server) })
	t.Run("kube-apiserver outage", func(t *testing.T) { testAPIServerOutage(newFixture(t, cluster), server) })
}

// The garbage collector, quota and namespace controllers act on every discovered resource with the verbs they need.
func testControllersIgnoreMetricsAPI(f *metricsFixture, server *sandbox.Server) {
	f.Cleanup(func() { f.RequireNoError(f.Cluster.StartControllerManager(f.Context(), nil)) })
	f.RequireNoError(f.Cluster.StartControllerManager(f.Context(), sandbox.ListWorkloadControllers()))
	f.RunKubectl("create", "quota", "pods", "--hard=pods=5")
	f.RunKubectl("wait", "quota/pods", "--for=jsonpath={.status.used.pods}=0", "--timeout=2m")
	for _, name := range []string{"garbage-collected", "namespace-deleted"} {
		f.RunKubectl("create", "deployment", name, "--image=registry.example/app")
	}
	f.WaitUntil(f.HasMetric(server, 2, "plimsoll_pods", "state=served"))
	f.RunKubectl("delete", "deployment", "garbage-collected", "--cascade=foreground", "--timeout=2m")
	f.RunKubectl("delete", "namespace", f.Namespace, "--timeout=2m")

	for line := range strings.Lines(f.Cluster.ControllerManager().ReadLog()) {
		if strings.Contains(line, "metrics.k8s.io") {
			f.Errorf("kube-controller-manager logged: %s", line)
		}
	}
	f.RequireNoError(f.HasMetric(server, 0, "apiserver_request_total", "group=metrics.k8s.io")())
	f.RequireNoError(f.HasMetric(server, 0, "apiserver_longrunning_requests", "group=metrics.k8s.io")())
}

func testAPIServerOutage(f *metricsFixture, server *sandbox.Server) {
	node := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(node, "kept", "deleted")
	direct := f.newMetricsClient(server.Config())

	restartAPIServer := sync.OnceFunc(func() { f.RequireNoError(f.Cluster.StartAPIServer(f.Context())) })
	f.Cleanup(restartAPIServer)
	f.Cluster.KillAPIServer()
	outageStart := time.Now()
	f.WaitUntil(func() error {
		pod, err := direct.getPod("kept")
		if err == nil && pod.Timestamp.Sub(outageStart) < 3*time.Second {
			err = fmt.Errorf("the latest sample is from %s", pod.Timestamp)
		}
		return err
	})
	f.RequireNoError(f.IsEndpointOK(server, "/livez")())
	f.RequireNoError(f.IsEndpointOK(server, "/readyz")())

	restartAPIServer()
	f.RequireNoError(f.Cluster.Client.CoreV1().Pods(f.Namespace).Delete(f.Context(), "deleted", *metav1.NewDeleteOptions(0)))
	added := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(added, "added")
	f.WaitUntil(f.api.isPodMissing("deleted", `"deleted" not found`))
	f.RequireNoError(f.api.hasPodUsage("kept", "300m", "96Mi")())
}
