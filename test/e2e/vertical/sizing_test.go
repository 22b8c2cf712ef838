package vertical

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

func TestQuotaCapReservesRolloutSurge(t *testing.T) {
	f := newParallelFixture(t)
	// A third of the quota lies between the usage of 500m and the target of 587m.
	f.Create(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), "spec: {hard: {requests.cpu: 1650m}}")
	f.createDeployment(2)
	f.createVPA("InPlaceOrRecreate", "")
	const cappedResources = "app=550m/250Mi"
	f.WaitUntil(f.hasTargets(cappedResources), f.hasPods(2, cappedResources), f.hasCondition("RecommendationCapped", "ResourceQuota", "cpu"))

	before := f.listPods()
	f.RunKubectl("rollout", "restart", "deployment", f.Name)
	f.WaitUntil(f.hasRemainingPods(before, 0), f.hasPods(2, cappedResources))
}

func TestReplacementUnderQuotaGetsTarget(t *testing.T) {
	f := newParallelFixture(t)
	f.Create(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), "spec: {hard: {requests.memory: 9728Mi}}")
	f.createDeployment(4, withRequests("100m", "512Mi"), withUsage("10m", "2000Mi"))
	f.createVPAWithRecommendations("InPlace", "[{containerName: app, target: {memory: 2048Mi}, lowerBound: {memory: 2048Mi}}]")
	f.WaitUntil(f.hasPods(4, "app=100m/2Gi"))

	before := f.listPods()
	f.Patch(vpaKind, `{"spec":{"updatePolicy":{"updateMode":"Recreate"}}}`)
	f.Patch(vpaKind, "status: {recommendation: {containerRecommendations: [{containerName: app, target: {memory: 2300Mi}, lowerBound: {memory: 2300Mi}}]}}", "status")
	f.WaitUntil(f.hasRemainingPods(before, 0), f.hasPods(4, "app=100m/2300Mi"))
}

func TestNewPodsKeepRunningRequestUnderObservingAutoscaler(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(2)
	f.createVPA("InPlace", "")
	f.WaitUntil(f.hasPods(2, recommendedResources))
	f.Create(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind), `spec: {
		scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, mode: Observe, maxReplicas: 5,
		metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}`)
	f.WaitUntil(f.hasCondition("HorizontalConflict", "UtilizationTarget", "cpu", "HorizontalAutoscaler/web"))
	f.Patch(vpaKind, `{"spec":{"resourcePolicy":{"containerPolicies":[{"containerName":"app","maxAllowed":{"cpu":"25m"}}]}}}`)
	f.WaitUntil(f.hasTargets("app=25m/250Mi"))

	before := f.listPods()
	f.RunKubectl("rollout", "restart", "deployment", f.Name)
	f.WaitUntil(f.hasRemainingPods(before, 0), f.hasPods(2, recommendedResources))
}
