package horizontal

import (
	"syscall"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestStoppedLeaderDoesNotScaleWhenItContinues(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers()})
	f := newFixture(t, cluster)
	first := sandboxtest.StartServer(t, cluster, buildServerOptions("own"))
	f.WaitUntil(f.HasMetric(first, 1, runningGauge))
	f.server = sandboxtest.StartServer(t, cluster, buildServerOptions("own"))
	f.createDeployment(4, "400m").createAutoscaler("maxReplicas: 4, " + onePodPerHalfHour)
	f.waitForState(hasDesiredReplicas(4))

	f.RequireNoError(syscall.Kill(first.PID(), syscall.SIGSTOP))
	f.setCPUDemand("10m")
	f.waitForState(hasReplicas(3), hasRule("Policy"))

	// The first replica's history lacks that scale-down, so its policy would allow another.
	f.RequireNoError(syscall.Kill(first.PID(), syscall.SIGCONT))
	f.AssertHoldsUntil(f.HasMetric(first, 0, runningGauge), f.hasState(hasReplicas(3)))
	f.assertStable(hasReplicas(3))
}
