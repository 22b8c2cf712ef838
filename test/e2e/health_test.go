package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// readinessGracePeriod is how long a replica waits for 99% of the nodes and pods.
const readinessGracePeriod = 30 * time.Second

func (f *metricsFixture) isUnready(replica *sandbox.Server) func() error {
	return func() error {
		body, err := replica.Get(f.Context(), "/readyz")
		if err == nil {
			return errors.New("expected /readyz to fail, but the replica is ready")
		}
		return fixture.CheckContains("/readyz", body, "[-]metric-storage-ready", "[+]metric-informer-sync")
	}
}

func TestProbesServeUpstreamChecksAnonymously(t *testing.T) {
	f := newParallelFixture(t)
	anonymous := f.newClientsByRoute(f.Cluster.NewAnonymousConfig())["directly"]
	for path, checks := range map[string][]string{
		"/readyz": {"[+]metric-storage-ready ok", "[+]metric-informer-sync ok", "[+]metadata-informer-sync ok"},
		"/livez":  {"[+]metric-collection-timely ok", "[+]metadata-informer-sync ok"},
	} {
		body, err := anonymous.rest.Get().AbsPath(path).Param("verbose", "true").DoRaw(t.Context())
		f.RequireNoError(err)
		f.AssertContains(string(body), checks...)
	}
}

func TestReplicaWithoutNodesIsReady(t *testing.T) {
	f := newParallelFixture(t)
	replica := f.startReplica()
	f.RequireNoError(f.HasMetric(replica, 0, "plimsoll_nodes")())
}

// The shared server is the healthy peer.
func TestReadinessRequiresAScrapeWhileAPeerIsHealthy(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	node.SetFault(fleet.Fail(http.StatusUnauthorized))
	replica := f.launchReplica()
	f.WaitUntil(f.isUnready(replica))
	sandboxtest.AssertHoldsFor(t, readinessGracePeriod, f.isUnready(replica))
	f.AssertHoldsUntil(f.HasScraped(replica, 3), f.isUnready(replica))
	f.RequireNoError(f.IsEndpointOK(replica, "/livez")())

	node.SetFault(nil)
	f.WaitUntil(f.IsEndpointOK(replica, "/readyz"))

	node.Stop()
	f.WaitUntil(f.isUnready(replica))
	f.RequireNoError(f.IsEndpointOK(replica, "/livez")())
}

func TestReadinessWaitsForPodsUntilGracePeriodExpires(t *testing.T) {
	f := newParallelFixture(t)
	healthy, failing := f.AddNode(fleet.NodeSpec{}), f.AddNode(fleet.NodeSpec{})
	f.addServedPods(healthy, "scraped")
	f.addServedPods(failing, "unscraped")
	failing.SetFault(fleet.Fail(http.StatusInternalServerError))

	replica := f.startReplica()
	if elapsed := time.Since(replica.StartTime); elapsed < readinessGracePeriod {
		t.Errorf("ready after %s with half of the pods missing", elapsed)
	}
	f.RequireNoError(f.newMetricsClient(replica.Config()).hasPodUsage("scraped", "300m", "96Mi")())
	f.RequireNoError(f.HasMetric(replica, 1, "plimsoll_pods", "state=missing")())
}

func TestSelfMetricsTrackAddedAndDeletedNodes(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(node, "web")
	replica := f.startReplica()
	f.RequireNoError(f.newMetricsClient(replica.Config()).hasPodUsage("web", "300m", "96Mi")())
	f.WaitUntil(f.HasMetric(replica, 1, "metrics_server_storage_points", "type=node"))
	f.WaitUntil(f.HasMetric(replica, 2, "metrics_server_storage_points", "type=container"))
	f.WaitUntil(f.HasMetric(replica, 1, "plimsoll_pods", "state=served"))

	node.SetFault(fleet.Fail(http.StatusInternalServerError))
	for _, series := range [][]string{
		{"metrics_server_api_metric_freshness_seconds"},
		{"metrics_server_kubelet_request_total", "success=true"},
		{"metrics_server_kubelet_request_total", "success=false"},
		{"metrics_server_kubelet_request_duration_seconds", "node=" + node.Name},
		{"metrics_server_kubelet_last_request_time_seconds", "node=" + node.Name},
		{"metrics_server_manager_tick_duration_seconds"},
		{"plimsoll_scrape_failures_total"},
		{"apiserver_request_total", "group=metrics.k8s.io", "resource=pods"},
		{"rest_client_requests_total"},
		{"go_goroutines"},
	} {
		f.WaitUntil(f.HasMetricAtLeast(replica, 1, series[0], series[1:]...))
	}
	// Upstream's RBAC permissions were sufficient for every request to kube-apiserver.
	f.RequireNoError(f.HasMetric(replica, 0, "rest_client_requests_total", "code=403")())

	f.RequireNoError(f.Cluster.Fleet.RemoveNode(t.Context(), node.Name))
	f.WaitUntil(func() error {
		text, err := replica.Get(t.Context(), "/metrics")
		for line := range strings.Lines(text) {
			if strings.Contains(line, node.Name) || strings.Contains(line, fmt.Sprintf(":%d", node.Port)) {
				return fmt.Errorf("the deleted node is still in /metrics: %s", line)
			}
		}
		return err
	})
	for _, family := range []string{"metrics_server_storage_points", "plimsoll_pods", "plimsoll_nodes"} {
		f.WaitUntil(f.HasMetric(replica, 0, family))
	}
}
