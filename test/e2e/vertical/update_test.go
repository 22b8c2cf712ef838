package vertical

import (
	"os"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// The recommended and the initial requests of a container that uses 500m and 20Mi.
const (
	recommendedResources = "app=587m/250Mi"
	originalResources    = "app=100m/50Mi"
)

func TestHamsterExampleIsResizedInPlace(t *testing.T) {
	f := newParallelFixture(t)
	f.Name = "hamster"
	example, err := os.ReadFile("../../../examples/vertical/hamster.yaml")
	f.RequireNoError(err)
	workload, autoscaler, _ := strings.Cut(string(example), "---\n")
	var d appsv1.Deployment
	f.RequireNoError(yaml.UnmarshalStrict([]byte(workload), &d))
	withUsage("500m", "2Mi")(&d.Spec.Template)
	f.Create(deploymentKind, &d)
	before := f.WaitForRunningPods(2)
	f.Create(vpaKind, autoscaler)
	f.RunKubectl("create", "-f", "../../../examples/vertical/recommend-only.yaml")

	const expected = "hamster=587m/250Mi"
	f.WaitUntil(f.hasTargets(expected), f.hasPods(2, expected), f.hasEvent("InPlaceResizedByVPA"), func() error {
		return fixture.CheckEqual("CPU request in the container status", f.listPods()[0].Status.ContainerStatuses[0].Resources.Requests.Cpu().String(), "587m")
	})
	f.RequireNoError(f.hasRemainingPods(before, 2)())
	f.Name = "hamster-advice"
	f.WaitUntil(f.hasTargets(expected))
	if table := f.RunKubectl("get", "vpa", "hamster"); !strings.Contains(table, "587m") {
		t.Errorf("expected 587m in kubectl's output: %s", table)
	}
}

func TestRecreateEvictsPodsAndWebhookMutatesReplacements(t *testing.T) {
	f := newParallelFixture(t)
	before := f.createDeployment(3)
	f.createVPA("Auto", "")
	f.WaitUntil(f.hasPods(3, recommendedResources), f.hasRemainingPods(before, 0), f.hasEvent("EvictedByVPA"), f.hasCondition(vpav1.ConfigDeprecated, "UpdateModeAuto"))
}

func TestPodWithoutControllerIsNotEvicted(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(2)
	pod := f.newDeployment(1).Spec.Template
	pod.Name = "unowned"
	unowned, err := cluster.Client.CoreV1().Pods(f.Namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{})
	f.RequireNoError(err)
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasPodCounts(map[string]int{recommendedResources: 2, originalResources: 1}))
	f.assertStable(f.hasRemainingPods([]corev1.Pod{*unowned}, 1))
}

func TestOffAndInitialModesDoNotUpdateRunningPods(t *testing.T) {
	t.Parallel()
	for mode, replacement := range map[string]string{"Off": originalResources, "Initial": recommendedResources} {
		t.Run(mode, func(t *testing.T) {
			f := newParallelFixture(t)
			before := f.createDeployment(2)
			f.createVPA(mode, "")
			f.WaitUntil(f.hasTargets(recommendedResources))
			f.assertStable(f.hasPods(2, originalResources), f.hasRemainingPods(before, 2))
			f.RunKubectl("rollout", "restart", "deployment", f.Name)
			f.WaitUntil(f.hasRemainingPods(before, 0), f.hasPods(2, replacement))
		})
	}
}

func TestExhaustedDisruptionBudgetBlocksEvictions(t *testing.T) {
	t.Parallel()
	for _, budget := range []string{"minAvailable: 2", "minAvailable: 100%", "maxUnavailable: 0", "maxUnavailable: 0%"} {
		t.Run(budget, func(t *testing.T) {
			f := newParallelFixture(t)
			before := f.createDeployment(2)
			f.Create(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), "spec: {selector: {matchLabels: {app: web}}, "+budget+"}")
			f.createVPA("Recreate", "")
			f.WaitUntil(f.hasCondition("UpdateBlocked", "DisruptionBudget", "needs 2 healthy pods"))
			f.assertStable(f.hasRemainingPods(before, 2))
			f.RequireNoError(cluster.Client.PolicyV1().PodDisruptionBudgets(f.Namespace).Delete(f.Context(), f.Name, metav1.DeleteOptions{}))
			f.WaitUntil(f.hasPods(2, recommendedResources))
		})
	}
}

func TestResizeOutcomesHaveDistinctReasons(t *testing.T) {
	t.Parallel()
	for outcome, reason := range map[string]string{"Deferred": "ResizeDeferred", "Infeasible": "ResizeInfeasible", "Error": "ResizeFailed"} {
		t.Run(outcome, func(t *testing.T) {
			f := newParallelFixture(t)
			before := f.createDeployment(2, withAnnotation(fleet.Resize, outcome))
			f.createVPA("InPlace", "")
			f.WaitUntil(f.hasCondition("UpdateBlocked", reason))
			f.RequireNoError(f.hasRemainingPods(before, 2)())
			f.Patch(vpaKind, `{"spec":{"updatePolicy":{"updateMode":"InPlaceOrRecreate"}}}`)
			if outcome == "Deferred" {
				f.assertStable(f.hasRemainingPods(before, 2))
			} else {
				f.WaitUntil(f.hasRemainingPods(before, 0), f.hasPods(2, recommendedResources))
			}
		})
	}
}

func TestPodWhoseQoSClassWouldChangeIsRecreated(t *testing.T) {
	f := newParallelFixture(t)
	before := f.createDeployment(2, withRequests("", ""))
	f.createVPA("InPlaceOrRecreate", "")
	f.WaitUntil(f.hasPods(2, recommendedResources), f.hasRemainingPods(before, 0))
}

func TestRecommendationIsCappedAtTheLargestEligibleNode(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(1, withUsage("3", "20Mi"), func(t *podTemplate) {
		t.Spec.NodeName = "small" // The sandbox's scheduler does not support tolerations.
		t.Spec.NodeSelector, t.Spec.Tolerations = map[string]string{"pool": "small"}, []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpExists}}
	})
	f.createVPA("InPlaceOrRecreate", "")
	f.WaitUntil(f.hasTargets("app=2/250Mi"), f.hasPods(1, "app=2/250Mi"), f.hasCondition("RecommendationCapped", "NodeAllocatable", "cpu"))
}

func TestUpdaterDoesNotModifyAnotherPodOfTheSameName(t *testing.T) {
	f := newParallelFixture(t)
	before := f.createDeployment(1)
	record := inventory.NewPod(&before[0])
	action := updater.Action{Pod: record, From: sizing.NewPod(record), To: sizing.NewPod(record)}
	action.To.Containers[0].Requests[resources.CPU] = 200
	applyAction := func() *updater.BlockedUpdate {
		return updater.New(cluster.Client.CoreV1().RESTClient()).Apply(f.Context(), &updater.Workload{}, &action, &updater.Tracker{}, time.Now())
	}
	record.UID = "previous-pod"
	for _, action.IsEviction = range []bool{true, false} {
		if blocked := applyAction(); blocked == nil || !strings.Contains(strings.ToLower(blocked.Message), "uid") {
			t.Errorf("IsEviction=%t: expected an error about the UID, actual %+v", action.IsEviction, blocked)
		}
	}
	f.WaitUntil(f.hasPods(1, originalResources), f.hasRemainingPods(before, 1))
	record.UID = before[0].UID
	if blocked := applyAction(); blocked != nil {
		t.Errorf("resizing with the pod's UID: %+v", blocked)
	}
}

func TestRequestWithHPAUtilizationTargetIsNotChanged(t *testing.T) {
	f := newParallelFixture(t)
	f.Create(autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), `spec: {
		scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5,
		metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}`)
	f.createDeployment(2)
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasPods(2, "app=100m/250Mi"), f.hasCondition("HorizontalConflict", "UtilizationTarget", "cpu", "HorizontalPodAutoscaler/web"))
	f.assertStable(f.hasRemainingPods(f.listPods(), 2))
}

func TestSingleReplicaIsResizedButNotEvicted(t *testing.T) {
	f := newParallelFixture(t)
	before := f.createDeployment(1)
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasCondition("UpdateBlocked", "TooFewReplicas"))
	f.Patch(vpaKind, `{"spec":{"updatePolicy":{"updateMode":"InPlaceOrRecreate"}}}`)
	f.WaitUntil(f.hasPods(1, recommendedResources))
	f.RequireNoError(f.hasRemainingPods(before, 1)())
}

func TestOOMKillOfDeletedPodWithoutSamplesRaisesMemory(t *testing.T) {
	f := newParallelFixture(t)
	f.Create(deploymentKind, f.newDeployment(1, withRequests("100m", "256Mi"), withAnnotation(fleet.ManualStatus, "true")))
	f.createVPA("Initial", "")
	f.WaitUntil(f.hasPods(1, "app=100m/256Mi"), func() error {
		return fixture.CheckEqual("has status conditions", len(f.getStatus().Conditions) > 0, true)
	})

	pod, pods := f.listPods()[0], cluster.Client.CoreV1().Pods(f.Namespace)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137, StartedAt: metav1.Now(), FinishedAt: metav1.Now()},
	}}}
	_, err := pods.UpdateStatus(f.Context(), &pod, metav1.UpdateOptions{})
	f.RequireNoError(err)
	f.RequireNoError(pods.Delete(f.Context(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}))
	f.WaitUntil(f.hasTargets("app=0/442809964"))
}

func TestOOMKilledPodIsReplacedWithMoreMemory(t *testing.T) {
	f := newParallelFixture(t)
	before := f.createDeployment(2, withRequests("587m", "256Mi"))
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasTargets(recommendedResources))
	f.RequireNoError(cluster.Fleet.OOMKill(f.Context(), f.Namespace, before[0].Name, "app"))
	f.WaitUntil(f.hasRemainingPods(before[:1], 0), func() error { return fixture.CheckEqual("pods", len(f.listPods()), 2) })
	for _, pod := range f.listPods() {
		if pod.UID != before[1].UID {
			f.RequireNoError(fixture.CheckEqual("resources of the replacement pod", formatPodResources(&pod), "app=587m/442809964"))
		}
	}
}

func TestEvictionsStopWhenReplacementsAreUnchanged(t *testing.T) {
	f := newParallelFixture(t)
	f.RunKubectl("label", "namespace", f.Namespace, withoutWebhookLabel+"=true")
	before := f.createDeployment(3)
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasCondition("UpdateBlocked", "ReplacementsUnchanged", "webhook"), f.hasPods(3, originalResources))
	f.assertStable(f.hasRemainingPods(before, 2), f.hasRemainingPods(f.listPods(), 3))
}

// proxyPolicy enables autoscaling of the native sidecar named proxy.
const proxyPolicy = "resourcePolicy: {containerPolicies: [{containerName: proxy}]}"

func TestNativeSidecarIsSizedWithinPodLevelResources(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(1, withUsage("app=500m,proxy=500m", "app=20Mi,proxy=20Mi"), func(t *podTemplate) {
		proxy := sandbox.NewContainer("proxy", sandbox.NewResourceList("100m", "50Mi"), nil)
		proxy.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		t.Spec.InitContainers = []corev1.Container{sandbox.NewContainer("setup", sandbox.NewResourceList("10m", "10Mi"), nil), proxy}
		t.Spec.Resources = &corev1.ResourceRequirements{Requests: sandbox.NewResourceList("1", "1Gi")}
	})
	f.createVPA("Initial", proxyPolicy)
	f.WaitUntil(f.hasTargets("app=587m/125Mi proxy=587m/125Mi"), f.hasCondition("RecommendationCapped", "PodResources"))
	f.RunKubectl("delete", "pods", "--all")
	f.WaitUntil(f.hasPods(1, "app=500m/125Mi setup=10m/10Mi proxy=500m/125Mi"))
}

func TestNativeSidecarIsResizedInPlace(t *testing.T) {
	f := newParallelFixture(t)
	before := f.createDeployment(1, withUsage("app=500m,proxy=500m", "app=20Mi,proxy=20Mi"), func(t *podTemplate) {
		t.Spec.InitContainers = []corev1.Container{sandbox.NewContainer("proxy", sandbox.NewResourceList("100m", "50Mi"), nil)}
		t.Spec.InitContainers[0].RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
	})
	f.createVPA("InPlace", proxyPolicy)
	f.WaitUntil(f.hasPods(1, "app=587m/125Mi proxy=587m/125Mi"), f.hasRemainingPods(before, 1))
}

func TestShortHistoryDoesNotEvictToReduceRequests(t *testing.T) {
	f := newParallelFixture(t)
	f.createCheckpoint("web-app", 10, 0)
	before := f.createDeployment(2, withRequests("8", "250Mi"), withUsage("1m", "20Mi"))
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasCondition(vpav1.LowConfidence, "ShortHistory"), func() error {
		upperBound := f.getStatus().Recommendation.ContainerRecommendations[0].UpperBound
		return fixture.CheckEqual("the request is above the upper bound "+formatResources(upperBound), upperBound.Cpu().Value() < 8, true)
	})
	f.assertStable(f.hasRemainingPods(before, 2))
}

func TestInPlaceResizeKeepsMemoryAboveUsage(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(1, withRequests("100m", "4Gi"), withUsage("1m", "1000Mi"))
	f.createVPAWithRecommendations("InPlace", "[{containerName: app, target: {memory: 100Mi}, upperBound: {memory: 200Mi}}]")
	f.WaitUntil(f.hasPods(1, "app=100m/1150Mi"))
	f.assertStable(f.hasPods(1, "app=100m/1150Mi"), f.hasTargets("app=0/100Mi"))
}

func TestOldestVPAControlsPods(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(1)
	f.createVPA("InPlace", "")
	// Creation times are in whole seconds and a tie is broken by name, so this name must sort after "web".
	newer := f.withName("web-newer")
	newer.Create(vpaKind, f.formatVPA("InPlace", `resourcePolicy: {containerPolicies: [{containerName: app, minAllowed: {cpu: 1}}]}`))
	f.WaitUntil(newer.hasCondition("UpdateBlocked", "OtherAutoscaler", "web"), newer.hasTargets("app=1/250Mi"), f.hasPods(1, recommendedResources))
}
