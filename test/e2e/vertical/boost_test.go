package vertical

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const tripleBoost = "startupBoost: {cpu: {type: Factor, factor: 3}}"

// stayUnready keeps a pod unready until setPodsReady.
func stayUnready(t *podTemplate) { withAnnotation(fleet.ReadyAfter, "1h")(t) }

func withLimits(cpu, memory string) func(*podTemplate) {
	return func(t *podTemplate) { t.Spec.Containers[0].Resources.Limits = sandbox.NewResourceList(cpu, memory) }
}

func (f *verticalFixture) setPodsReady() {
	f.Helper()
	f.setReadyAfter("0s")
}

// setReadyAfter sets how long the containers of the current pods run before they are ready.
func (f *verticalFixture) setReadyAfter(duration string) {
	f.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, fleet.ReadyAfter, duration)
	for _, pod := range f.listPods() {
		_, err := cluster.Client.CoreV1().Pods(f.Namespace).Patch(f.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) {
			f.RequireNoError(err)
		}
	}
}

// waitForAdmission waits until the webhook would give a pod of the Deployment the resources expected. That shows that
// the server has cached the autoscaler and the namespace's constraints.
func (f *verticalFixture) waitForAdmission(expected string) {
	f.Helper()
	f.WaitUntil(func() error {
		replicaSets, err := cluster.Client.AppsV1().ReplicaSets(f.Namespace).List(f.Context(), metav1.ListOptions{})
		f.RequireNoError(err)
		if err := fixture.CheckEqual("ReplicaSets", len(replicaSets.Items), 1); err != nil {
			return err
		}
		replicaSet := &replicaSets.Items[0]
		pod := &corev1.Pod{ObjectMeta: replicaSet.Spec.Template.ObjectMeta, Spec: replicaSet.Spec.Template.Spec}
		pod.Name, pod.OwnerReferences = "dry-run", []metav1.OwnerReference{*metav1.NewControllerRef(replicaSet, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		if pod, err = cluster.Client.CoreV1().Pods(f.Namespace).Create(f.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return err
		}
		return fixture.CheckEqual("resources of a new pod", formatPodResources(pod), expected)
	})
}

// startBoostedPods scales the Deployment from zero to two pods, and returns them once they run with expected.
func (f *verticalFixture) startBoostedPods(expected string) []corev1.Pod {
	f.Helper()
	f.RunKubectl("scale", "deployment", f.Name, "--replicas=2")
	pods := f.WaitForRunningPods(2)
	f.RequireNoError(f.hasPods(2, expected)())
	return pods
}

func TestStartupBoostExampleEndsAfterItsDuration(t *testing.T) {
	f := newParallelFixture(t)
	f.Name = "slow-start"
	example, err := os.ReadFile("../../../examples/vertical/startup-boost.yaml")
	f.RequireNoError(err)
	autoscaler, workload, _ := strings.Cut(string(example), "---\n")
	var d appsv1.Deployment
	f.RequireNoError(yaml.UnmarshalStrict([]byte(workload), &d))
	d.Spec.Replicas = new(int32(0))
	stayUnready(&d.Spec.Template)
	f.Create(deploymentKind, &d)
	f.Create(vpaKind, strings.Replace(autoscaler, "durationSeconds: 10", "durationSeconds: 3600", 1))
	const boostedResources = "app=500m/50Mi<1/0"
	f.waitForAdmission(boostedResources)
	before := f.startBoostedPods(boostedResources)

	f.setPodsReady()
	f.RunKubectl("rollout", "status", "deployment", f.Name)
	f.assertStable(f.hasPods(2, boostedResources))
	f.Patch(vpaKind, "spec: {startupBoost: {cpu: {durationSeconds: 5}}}")
	f.WaitUntil(f.hasPods(2, "app=100m/50Mi<200m/0"), f.hasEvent("StartupBoostEnded"), f.hasRemainingPods(before, 2))
}

func TestStartupBoostEndsInPlaceWithinConstraints(t *testing.T) {
	t.Parallel()
	const requestsOnly = ", resourcePolicy: {containerPolicies: [{containerName: app, controlledValues: RequestsOnly}]}"
	for name, tc := range map[string]struct {
		kind, object, extraSpec string
		edit                    func(*podTemplate)
		boosted, unboosted      string
	}{
		"Guaranteed":   {"", "", "", withLimits("100m", "50Mi"), "app=300m/50Mi<300m/50Mi", "app=100m/50Mi<100m/50Mi"},
		"RequestsOnly": {"", "", requestsOnly, withLimits("200m", "50Mi"), "app=199m/50Mi<200m/50Mi", "app=100m/50Mi<200m/50Mi"},
		"LimitRange":   {"LimitRange", "spec: {limits: [{type: Container, max: {cpu: 500m}}]}", "", withLimits("200m", "50Mi"), "app=250m/50Mi<500m/50Mi", "app=100m/50Mi<200m/50Mi"},
		"pod-level resources": {"", "", "", func(t *podTemplate) {
			t.Spec.Resources = &corev1.ResourceRequirements{Requests: sandbox.NewResourceList("150m", "50Mi")}
		}, "app=150m/50Mi", originalResources},
	} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			if tc.kind != "" {
				f.Create(corev1.SchemeGroupVersion.WithKind(tc.kind), tc.object)
			}
			f.createDeployment(0, stayUnready, tc.edit)
			f.createVPA("Off", tripleBoost+tc.extraSpec)
			f.waitForAdmission(tc.boosted)
			before := f.startBoostedPods(tc.boosted)
			f.setPodsReady()
			f.WaitUntil(f.hasPods(2, tc.unboosted), f.hasRemainingPods(before, 2))
		})
	}
}

func TestStartupBoostLeavesQuotaForEveryReplica(t *testing.T) {
	f := newParallelFixture(t)
	f.Create(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), "spec: {hard: {requests.cpu: 600m}}")
	f.createDeployment(2)
	f.createVPA("Off", tripleBoost)
	f.waitForAdmission("app=200m/50Mi") // Two replicas and a surge pod share the quota.

	before := f.listPods()
	f.Patch(deploymentKind, "spec: {template: {metadata: {annotations: {"+fleet.ReadyAfter+": 1h}}}}")
	f.WaitUntil(f.hasPodCounts(map[string]int{originalResources: 2, "app=200m/50Mi": 1}))
	f.WaitUntil(func() error {
		f.setPodsReady()
		return errors.Join(f.hasRemainingPods(before, 0)(), f.hasPods(2, originalResources)())
	})
}

func TestBoostedPodsAreNotEvictedAndAddNoCPUHistory(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(0, stayUnready)
	f.createVPA("Recreate", tripleBoost)
	f.waitForAdmission("app=300m/50Mi")
	before := f.startBoostedPods("app=300m/50Mi")
	f.WaitUntil(f.hasTargets("app=0/250Mi"))
	f.assertStable(f.hasTargets("app=0/250Mi"), f.hasRemainingPods(before, 2))

	f.Patch(vpaKind, "spec: {updatePolicy: {updateMode: Initial}}")
	f.assertStable(f.hasRemainingPods(before, 2))
	f.setPodsReady()
	f.WaitUntil(f.hasTargets(recommendedResources))

	// The replacements are boosted too, which must not look like a failure of the webhook and pause the evictions.
	f.Patch(vpaKind, "spec: {updatePolicy: {updateMode: Recreate}}")
	f.WaitUntil(func() error {
		f.setPodsReady()
		return f.hasPods(2, recommendedResources)()
	})
	f.assertStable(f.hasRemainingPods(f.listPods(), 2))
}

func TestOOMKilledBoostedPodGetsMoreMemory(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(0, stayUnready, withRequests("100m", "300Mi"))
	f.createVPA("InPlace", tripleBoost)
	f.waitForAdmission("app=300m/300Mi")
	f.RunKubectl("scale", "deployment", f.Name, "--replicas=1")
	pod := f.WaitForRunningPods(1)[0]
	f.RequireNoError(cluster.Fleet.OOMKill(f.Context(), f.Namespace, pod.Name, "app"))
	f.WaitUntil(func() error {
		requests := f.listPods()[0].Spec.Containers[0].Resources.Requests
		return fixture.CheckEqual("more memory and boosted CPU in "+formatResources(requests), requests.Memory().Value() >= 400<<20 && requests.Cpu().MilliValue() == 300, true)
	})
	f.setPodsReady()
	f.WaitUntil(f.hasEvent("StartupBoostEnded"))
}

func TestPodBoostedByUpstreamIsUnboostedOnce(t *testing.T) {
	f := newParallelFixture(t)
	f.RunKubectl("label", "namespace", f.Namespace, withoutWebhookLabel+"=true")
	upstreamAnnotation := withAnnotation("vpaCpuStartupBoost/app", `{"requests":{"cpu":"100m","memory":"50Mi"},"limits":{}}`)
	before := f.createDeployment(2, stayUnready, withRequests("1500m", "50Mi"), upstreamAnnotation)
	f.createVPA("Initial", "recommenders: [{name: other}], "+tripleBoost)
	f.Patch(vpaKind, "status: {recommendation: {containerRecommendations: [{containerName: app, target: {cpu: 500m}}]}}", "status")
	f.assertStable(f.hasPods(2, "app=1500m/50Mi"))
	f.setPodsReady()
	f.WaitUntil(f.hasPods(2, "app=500m/50Mi"), f.hasRemainingPods(before, 2))

	f.Patch(vpaKind, "status: {recommendation: {containerRecommendations: [{containerName: app, target: {cpu: 200m}}]}}", "status")
	f.setReadyAfter("1h")
	f.assertStable(f.hasPods(2, "app=500m/50Mi"))
	f.setPodsReady()
	f.assertStable(f.hasPods(2, "app=500m/50Mi"))
}

func TestInfeasibleUnboostIsReportedAndEvictsNoPod(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(0, withAnnotation(fleet.Resize, corev1.PodReasonInfeasible), stayUnready)
	f.createVPA("InPlaceOrRecreate", tripleBoost)
	f.waitForAdmission("app=300m/50Mi")
	before := f.startBoostedPods("app=300m/50Mi")
	f.setPodsReady()
	f.WaitUntil(f.hasCondition("UpdateBlocked", "ResizeFailed", "start-up boost"))
	f.assertStable(f.hasRemainingPods(before, 2))
}
