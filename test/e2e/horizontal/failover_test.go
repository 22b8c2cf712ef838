package horizontal

import (
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const onePodPerHalfHour = "behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1, periodSeconds: 1800}]}}"

// writeResponseDroppingKubeconfig returns the path of a kubeconfig for a proxy that forwards writes of deployment's /scale
// and replaces their responses with 504.
func writeResponseDroppingKubeconfig(t *testing.T, cluster *sandbox.Cluster, deployment string) string {
	t.Helper()
	address, err := url.Parse(cluster.Config.Host)
	sandboxtest.RequireNoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(cluster.NewAnonymousConfig())
	sandboxtest.RequireNoError(t, err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusGatewayTimeout) }
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusOK && r.Request.Method == http.MethodPut && strings.HasSuffix(r.Request.URL.Path, "/"+deployment+"/scale") {
			return errors.New("response dropped")
		}
		return nil
	}
	server, err := serveTLS(cluster, proxy, "127.0.0.1")
	sandboxtest.RequireNoError(t, err)
	config, err := cluster.NewServiceAccountConfig(t.Context(), sandbox.ServerNamespace, sandbox.ServerName)
	sandboxtest.RequireNoError(t, err)
	config.Host = server.URL
	path, err := cluster.WriteKubeconfig(config)
	sandboxtest.RequireNoError(t, err)
	return path
}

func TestFailoverPreservesStabilizationWindowsAndPolicies(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers()})
	f := newFixture(t, cluster)
	first := sandboxtest.StartServer(t, cluster, buildServerOptions("own", "--kubeconfig="+writeResponseDroppingKubeconfig(t, cluster, "response-lost")))
	f.WaitUntil(f.HasMetric(first, 1, runningGauge))
	second := sandboxtest.StartServer(t, cluster, buildServerOptions("own"))

	f.server = second
	f.createDeployment(1, "10m").createAutoscaler("")
	rateLimited := f.withName("rate-limited").createDeployment(4, "10m").createAutoscaler(onePodPerHalfHour)
	responseLost := f.withName("response-lost").createDeployment(4, "10m").createAutoscaler(onePodPerHalfHour)
	stabilized := f.withName("stabilized").createDeployment(1, "270m").createAutoscaler("maxReplicas: 3, behavior: {scaleDown: {stabilizationWindowSeconds: 3600}}")
	unrecorded := f.withName("unrecorded").createDeployment(4, "400m").createAutoscaler("maxReplicas: 4, " + onePodPerHalfHour)
	stabilized.waitForState(hasReplicas(3))
	stabilized.setCPUDemand("10m")
	unrecorded.waitForState(hasDesiredReplicas(4))
	assertLimitsApply := func() {
		t.Helper()
		stabilized.waitForState(hasReplicas(3), hasRule("Window"))
		rateLimited.waitForState(hasReplicas(3), hasRule("Policy"))
		responseLost.waitForState(hasReplicas(3), hasRule("Policy"), hasCondition("NotScaledToZero", ""))
	}
	assertLimitsApply()
	f.WaitUntil(f.HasMetric(second, 0, runningGauge))

	t.Log("The leader is killed after a rescale that is not recorded in the status.")
	first.Kill()
	unrecorded.setReplicas(3)
	unrecorded.setCPUDemand("10m")
	f.setCPUDemand("180m")
	f.waitForState(hasReplicas(2))
	unrecorded.waitForState(hasRule("Policy"))
	unrecorded.assertStable(hasReplicas(3))
	assertLimitsApply()

	t.Log("A replica that loses the Lease stops scaling, and keeps serving.")
	lease := fixture.Fixture{T: t, Cluster: cluster, Namespace: sandbox.ServerNamespace, Name: sandbox.ServerName}
	leaseKind := coordinationv1.SchemeGroupVersion.WithKind("Lease")
	lease.Patch(leaseKind, "spec: {holderIdentity: another, leaseDurationSeconds: 3600}")
	f.WaitUntil(f.HasMetric(second, 0, runningGauge))
	f.setCPUDemand("270m")
	f.WaitUntil(func() error {
		top, err := cluster.RunKubectl(t.Context(), "top", "pods", "--namespace="+f.Namespace, "--selector=app=web")
		return errors.Join(err, fixture.CheckContains("kubectl top", top, "135m"))
	})
	f.AssertHoldsUntil(f.HasScraped(second, 4), f.hasState(hasReplicas(2)), f.HasMetric(second, 0, runningGauge))

	t.Log("It resumes scaling when it reacquires the Lease.")
	lease.Patch(leaseKind, `spec: {holderIdentity: ""}`)
	f.waitForState(hasReplicas(3))
	assertLimitsApply()
}
