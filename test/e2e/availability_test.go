package e2e

import (
	"errors"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestReadinessImpliesNodeUsage(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	// At the default resolution, a node's second sample is scraped 10 s after its first.
	replica := f.startReplica("--metric-resolution=15s")
	f.RequireNoError(f.newMetricsClient(replica.Config()).matchesNodeUsage(node)())
}

// The replicas have upstream's RBAC permissions and so no Lease. The Service ignores their readiness,
// as it does until the readiness probe has failed failureThreshold times.
func TestReplicaWithFailingScrapesFailsOverToHealthyPeer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.UpstreamRBAC}))
	node := f.AddNode(fleet.NodeSpec{})
	options := sandbox.ServerOptions{Flags: []string{oneSecondResolution}}

	t.Log("A single replica that has never reached a kubelet makes the API available.")
	node.SetFault(fleet.Fail(http.StatusUnauthorized))
	first := sandboxtest.StartServer(t, f.Cluster, options)
	f.RequireNoError(f.api.isNodeMissing(node, "401")())
	node.SetFault(nil)
	f.WaitUntil(f.api.matchesNodeUsage(node))
	firstToken := node.LastToken()
	stream, err := f.api.nodes.Watch(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	defer stream.Stop()

	t.Log("The first replica's scrapes fail while kube-apiserver is connected to it, and a second replica is healthy.")
	second := sandboxtest.StartServer(t, f.Cluster, options)
	node.SetFault(filterRequests(func(r *http.Request) bool { return r.Header.Get("Authorization") != "Bearer "+firstToken }))
	f.WaitUntil(f.isUnready(first))
	f.addPod("web", node)
	f.WaitUntil(f.api.hasPodUsage("web", "300m", "96Mi"))
	f.AssertHoldsUntil(f.HasScraped(second, 5), func() error {
		_, topErr := f.Cluster.RunKubectl(t.Context(), "top", "pod", "web", "--namespace", f.Namespace)
		return errors.Join(topErr, f.isUnready(first)(), f.IsEndpointOK(second, "/readyz")())
	})
	f.WaitUntil(func() error {
		for {
			select {
			case _, isOpen := <-stream.ResultChan():
				if !isOpen {
					return nil
				}
			case <-time.After(time.Second):
				return errors.New("the watch on the first replica is still open")
			}
		}
	})

	t.Log("The healthy replica exits.")
	second.Kill()
	f.WaitUntil(f.IsEndpointOK(first, "/readyz"))
	f.WaitUntil(f.api.isPodMissing("web", "cannot be scraped"))
}
