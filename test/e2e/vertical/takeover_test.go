package vertical

import (
	"strings"
	"testing"
)

const suspendedGauge = "plimsoll_vertical_standing_down"

// createUpstreamComponent creates a Deployment that runs the image of component under a service account of that name.
func (f *verticalFixture) createUpstreamComponent(component string) {
	f.withName(component).createDeployment(1, func(t *podTemplate) {
		t.Spec.ServiceAccountName, t.Spec.Containers[0].Image = component, "registry.example/autoscaling/"+component+":1.8.1"
	})
}

func (f *verticalFixture) grantClusterWideCreate(serviceAccount, apiGroup, resource string) {
	f.Applyf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s-%[2]s}, rules: [{apiGroups: [%[3]q], resources: [%[4]q], verbs: [create]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s-%[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s-%[2]s}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]
`, f.Namespace, serviceAccount, apiGroup, resource)
}

// TestTakeoverFromUpstreamKeepsAutoscalersAndHistory follows "Taking over from the upstream VPA" in the documentation.
func TestTakeoverFromUpstreamKeepsAutoscalersAndHistory(t *testing.T) {
	upstream, tenant := newFixture(t), newFixture(t)
	t.Cleanup(func() { upstream.WaitUntil(upstream.HasMetric(server, 0, suspendedGauge)) })
	// The tenant's Deployments are never deleted, and have permissions only in their namespace.
	tenant.RunKubectl("create", "rolebinding", "admin", "--clusterrole=cluster-admin", "--group=system:serviceaccounts:"+tenant.Namespace)
	for _, component := range []struct{ name, apiGroup, resource string }{
		{"vpa-admission-controller", "admissionregistration.k8s.io", "mutatingwebhookconfigurations"},
		{"vpa-updater", "", "pods/eviction"},
		{"vpa-recommender", "autoscaling.k8s.io", "verticalpodautoscalercheckpoints"},
	} {
		tenant.createUpstreamComponent(component.name)
		upstream.grantClusterWideCreate(component.name, component.apiGroup, component.resource)
		upstream.createUpstreamComponent(component.name)
	}
	plimsollRecommender := newFixture(t)
	plimsollRecommender.createDeployment(1)
	upstream.WaitUntil(upstream.HasMetric(server, 1, suspendedGauge))
	plimsollRecommender.createVPA("InPlace", "recommenders: [{name: plimsoll}]")
	upstream.WaitUntil(plimsollRecommender.hasTargets(recommendedResources),
		plimsollRecommender.hasCondition("UpdateBlocked", "StockComponentsRunning", upstream.Namespace+"/vpa-recommender"))

	// Only the checkpoint accounts for a CPU target above the usage of 1m.
	f := newFixture(t)
	f.createCheckpoint("web-app", 1440, halfCoreBucket)
	f.createDeployment(1, withUsage("1m", "20Mi"))
	f.createVPA("InPlace", "")
	f.WaitUntil(f.hasEvent("StockComponentsRunning"))
	f.AssertContains(strings.Join(f.ListEventMessages("reason=StockComponentsRunning"), "\n"), "Taking over from the upstream VPA")
	f.RequireNoError(f.hasTargets("")())

	upstream.RunKubectl("delete", "mutatingwebhookconfiguration", "vpa-webhook-config", "--ignore-not-found")
	upstream.RunKubectl("delete", "deployment", "vpa-recommender", "vpa-admission-controller")
	f.WaitUntil(f.hasTargets(recommendedResources), f.hasCondition("UpdateBlocked", "StockComponentsRunning", upstream.Namespace+"/vpa-updater"))
	f.RequireNoError(f.hasPods(1, originalResources)())
	f.RequireNoError(f.isAdmittedWith(&f.newDeployment(1).Spec.Template, originalResources)())

	upstream.RunKubectl("delete", "deployment", "vpa-updater")
	f.WaitUntil(f.HasMetric(server, 0, suspendedGauge), f.hasPods(1, recommendedResources), plimsollRecommender.hasPods(1, recommendedResources), f.hasSavedCheckpoint("web-app", 1440))
}
