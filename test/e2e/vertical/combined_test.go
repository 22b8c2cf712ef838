package vertical

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// createCombinedWorkload creates 4 pods at their 50% CPU target, a checkpoint with one day of that demand, and both
// autoscalers.
func (f *verticalFixture) createCombinedWorkload(mode string, milliCores, preferredReplicas int) []corev1.Pod {
	f.Helper()
	deployment := f.newDeployment(4, withRequests(fmt.Sprint(milliCores, "m"), "50Mi"), withUsage("0", "20Mi"), withAnnotation(fleet.ReadyAfter, "2s"))
	deployment.Annotations = map[string]string{fleet.CPUDemand: fmt.Sprint(2*milliCores, "m")}
	f.Create(deploymentKind, deployment)
	pods := f.WaitForRunningPods(4)
	f.WaitUntil(func() error { return fixture.CheckEqual("ready pods", countReadyPods(f.listPods()), 4) })
	f.WaitUntil(f.HasScraped(server, 3))
	f.Applyf(`{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscalerCheckpoint, spec: {vpaObjectName: web, containerName: app}, status: {version: v3},
  metadata: {name: web-app, namespace: %[2]s, annotations: {autoscaling.plimsoll.dev/demand: '[{"days":[{"peak":%[1]d,"max":%[1]d}],"sampledAt":%[3]d},{}]'}}}`,
		2*milliCores, f.Namespace, time.Now().Unix())
	f.Create(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind), fmt.Sprintf(`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web},
  minReplicas: 2, maxReplicas: 20, preferredReplicas: %d, behavior: {scaleDown: {stabilizationWindowSeconds: 5}},
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}`, preferredReplicas))
	f.createVPA(mode, "resourcePolicy: {containerPolicies: [{containerName: app, controlledResources: [cpu]}]}")
	return pods
}

func countReadyPods(pods []corev1.Pod) (count int) {
	for _, pod := range pods {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
				count++
			}
		}
	}
	return count
}

// hasCapacity checks that the ready pods, each counted at the lowest request among them, request at least milliCores.
func (f *verticalFixture) hasCapacity(milliCores int64) func() error {
	return func() error {
		pods, lowestRequest := f.listPods(), milliCores
		for i, pod := range pods {
			if countReadyPods(pods[i:i+1]) == 1 {
				lowestRequest = min(lowestRequest, pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue())
			}
		}
		if readyCount := countReadyPods(pods); int64(readyCount)*lowestRequest < milliCores {
			return fmt.Errorf("%d ready pods of at least %dm, expected a total of %dm", readyCount, lowestRequest, milliCores)
		}
		return nil
	}
}

func TestCombinedScalingKeepsCapacityWhileRequestsChange(t *testing.T) {
	f := newFixture(t)
	f.RequireNoError(server.Stop())
	t.Cleanup(func() {
		f.RequireNoError(server.Stop())
		f.replaceServer("apply")
	})
	var err error
	server, err = cluster.StartServer(f.Context(), sandbox.ServerOptions{Flags: []string{
		"--metric-resolution=1s", "--vertical-autoscaling=apply", "--vertical-autoscaling-interval=1s", sandbox.KubeletAccountFlag,
		"--horizontal-autoscaling=own", "--horizontal-pod-autoscaler-sync-period=2s",
	}})
	f.RequireNoError(err)

	t.Run("a decrease in place follows the scale-out", func(t *testing.T) {
		f := newParallelFixture(t)
		original := f.createCombinedWorkload("InPlace", 1024, 5)
		f.AssertHoldsUntil(f.hasPods(5, "app=813m/50Mi"), f.hasCapacity(4000), f.hasRemainingPods(original, 4))
		f.WaitUntil(f.hasCondition("SizedByDemand", "CPU", "about 5 replicas"))
	})
	t.Run("an increase in place precedes the scale-in", func(t *testing.T) {
		f := newParallelFixture(t)
		f.createCombinedWorkload("InPlace", 512, 2)
		f.AssertHoldsUntil(f.hasPods(2, "app=1024m/50Mi"), f.hasCapacity(2048), func() error {
			return fixture.CheckEqual("the workload has at most its 4 pods", len(f.listPods()) <= 4, true)
		})
	})
	t.Run("evictions use a spare replica", func(t *testing.T) {
		f := newParallelFixture(t)
		f.createCombinedWorkload("Recreate", 512, 2)
		f.AssertHoldsUntil(f.hasPods(2, "app=1024m/50Mi"), f.hasCapacity(2048))
	})
}
