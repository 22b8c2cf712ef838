package horizontal

import (
	"errors"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestLeaderWithoutKubeletsReleasesLeaseOnlyToHealthyPeer(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers()})
	f := newFixture(t, cluster)
	node := cluster.Fleet.Nodes()[0]
	options := buildServerOptions("own", "--kubelet-request-timeout=3s")
	options.HasReadinessProbe = true
	first := sandboxtest.StartServer(t, cluster, options)
	f.WaitUntil(f.HasMetric(first, 1, runningGauge))
	firstToken := node.LastToken()
	second := sandboxtest.StartServer(t, cluster, options)
	f.createDeployment(1, "10m").createAutoscaler("")
	f.waitForState(hasDesiredReplicas(1))

	t.Log("Only the leader cannot reach the kubelets.")
	node.SetFault(func(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
		if r.Header.Get("Authorization") == "Bearer "+firstToken {
			fleet.Hang(w, r, healthy)
		} else {
			healthy.ServeHTTP(w, r)
		}
	})
	f.WaitUntil(f.HasMetric(second, 1, runningGauge))
	f.WaitUntil(f.HasMetric(first, 0, runningGauge))
	f.setCPUDemand("180m")
	f.waitForState(hasReplicas(2))

	t.Log("Neither replica can reach the kubelets. The Lease holder is unchanged, and the API stays available.")
	leases := cluster.Client.CoordinationV1().Leases(sandbox.ServerNamespace)
	original, err := leases.Get(t.Context(), sandbox.ServerName, metav1.GetOptions{})
	f.RequireNoError(err)
	checkLeaderAndAPI := func() error {
		lease, err := leases.Get(t.Context(), sandbox.ServerName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		_, readyErr := second.Get(t.Context(), "/readyz")
		_, listErr := cluster.Client.Discovery().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1/nodes").DoRaw(t.Context())
		return errors.Join(readyErr, listErr,
			fixture.CheckEqual("holder", *lease.Spec.HolderIdentity, *original.Spec.HolderIdentity),
			fixture.CheckEqual("transitions", *lease.Spec.LeaseTransitions, *original.Spec.LeaseTransitions))
	}
	node.SetFault(fleet.Hang)
	f.AssertHoldsUntil(f.IsEndpointOK(first, "/readyz"), checkLeaderAndAPI)
	f.AssertHoldsUntil(f.HasScraped(second, 3), checkLeaderAndAPI)
	f.WaitUntil(f.HasMetric(second, 1, runningGauge))
}
