package horizontal

import (
	"regexp"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestModeAllTakesOverAfterUpstreamControllerStops(t *testing.T) {
	t.Parallel()
	// The HorizontalAutoscaler CRD is initially absent.
	cluster := sandboxtest.Start(t, sandbox.Options{
		Nodes: sandbox.NewNodeSpecs(1), RBAC: newModeAllRBAC(), Controllers: sandbox.ListWorkloadControllers(sandbox.HPAController),
		ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=500ms"},
	})
	f := newFixture(t, cluster).withHPAKind().createDeployment(1, "180m")
	f.RunKubectl("autoscale", "deployment/web", "--cpu=50%", "--max=10")
	server := sandboxtest.StartServer(t, cluster, buildServerOptions("all", "--horizontal-pod-autoscaler-sync-period=1s"))

	t.Log("While the upstream controller runs, only it reconciles the HPA.")
	f.waitForEvent("AnotherController", "kube-controller-manager")
	f.waitForState(hasReplicas(2))
	f.setCPUDemand("270m")
	f.waitForState(hasReplicas(3))
	f.RequireNoError(f.HasMetric(server, 0, "plimsoll_horizontal_rescales_total")())

	t.Log("A missing CRD is logged, and is watched once it is installed.")
	f.RequireNoError(fixture.CheckContains("the log", server.ReadLog(), "CustomResourceDefinition is not installed"))
	f.RequireNoError(cluster.ApplyFiles(t.Context(), "../../../manifests/base/crds.yaml"))
	autoscaler := newFixture(t, cluster).createDeployment(1, "180m").createAutoscaler("")

	t.Log("After the upstream controller stops, the server takes over and kubectl's output is the same.")
	f.RequireNoError(cluster.StartControllerManager(t.Context(), sandbox.ListWorkloadControllers()))
	created := f.withName("fresh").createDeployment(1, "180m").createAutoscaler("")
	f.setCPUDemand("358m")
	f.waitForState(hasReplicas(4))
	f.WaitUntil(func() error {
		output := f.RunKubectl("get", "hpa/web") + f.RunKubectl("describe", "hpa/web")
		expectedOutput := regexp.MustCompile(`(?s)web +Deployment/web +cpu: 45%/50% +1 +10 +4 .*45% \(90m\) / 50%.*4 current / 4 desired.*` +
			`ScalingActive +True +ValidMetricFound.*SuccessfulRescale[^\n]+horizontal-pod-autoscaler +New size: 4`)
		return fixture.CheckEqual(output, expectedOutput.MatchString(output), true)
	})
	created.waitForState(hasReplicas(2))
	autoscaler.waitForState(hasReplicas(2))

	t.Log("Two HPAs that select the same pods are both suspended.")
	f.withName("second").createAutoscaler(webTargetRef).waitForState(hasCondition("AmbiguousSelector", "HorizontalPodAutoscaler/web"))
	f.waitForState(hasCondition("AmbiguousSelector", "HorizontalPodAutoscaler/second"))
}
