package vertical

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/autovpa"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

func (f *verticalFixture) addRecommendLabel() {
	f.RunKubectl("label", "namespace", f.Namespace, autovpa.NamespaceLabel+"=true")
}

func (f *verticalFixture) removeRecommendLabel() {
	f.RunKubectl("label", "namespace", f.Namespace, autovpa.NamespaceLabel+"-")
}

// hasVPAs checks the names of all VPAs in the namespace. A name in expected that ends with "-" is a prefix.
func (f *verticalFixture) hasVPAs(expected ...string) func() error {
	return func() error {
		actual := f.listVPANames()
		if !slices.EqualFunc(actual, expected, func(name, pattern string) bool {
			return name == pattern || strings.HasSuffix(pattern, "-") && strings.HasPrefix(name, pattern)
		}) {
			return fmt.Errorf("VPAs: actual %q, expected %q", actual, expected)
		}
		return nil
	}
}

func (f *verticalFixture) listVPANames() (names []string) {
	list, err := f.NewResourceClient(vpaKind).List(f.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	for _, object := range list.Items {
		names = append(names, object.GetName())
	}
	return names
}

func TestNamespaceLabelMaintainsRecommendOnlyVPAs(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(2)
	f.addRecommendLabel()
	f.WaitUntil(f.hasVPAs("web-deployment-"))
	managed := f.withName(f.listVPANames()[0])
	f.WaitUntil(managed.hasTargets(recommendedResources), managed.hasSavedCheckpoint(managed.Name+"-app", 1))
	f.assertStable(managed.hasPods(2, originalResources))

	long, spec := f.withName(strings.Repeat("x.", 126)+"x"), f.withName("none").newDeployment(0).Spec
	statefulSetKind := appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	f.Create(statefulSetKind, appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template}})
	long.Create(deploymentKind, appsv1.Deployment{Spec: spec})
	f.WaitUntil(f.hasVPAs(managed.Name, "web-statefulset-", "x-x-"))
	f.Delete(statefulSetKind)
	long.Delete(deploymentKind)
	f.WaitUntil(f.hasVPAs(managed.Name))

	f.createVPA("Off", "")
	f.WaitUntil(f.hasVPAs("web"))
	f.Delete(vpaKind)
	f.WaitUntil(f.hasVPAs(managed.Name))

	f.removeRecommendLabel()
	f.WaitUntil(f.hasVPAs())
}

func TestEditedManagedVPAIsAppliedAndKept(t *testing.T) {
	f := newParallelFixture(t)
	f.addRecommendLabel()
	f.createDeployment(1)
	f.withName("zero").createDeployment(0)
	f.WaitUntil(f.hasVPAs("web-deployment-", "zero-deployment-"))
	adopted := f.withName(f.listVPANames()[0])
	adopted.Patch(vpaKind, "spec: {updatePolicy: {updateMode: InPlace}}")
	f.WaitUntil(adopted.hasPods(1, recommendedResources))
	f.removeRecommendLabel()
	f.WaitUntil(f.hasVPAs(adopted.Name))
	f.assertStable(f.hasVPAs(adopted.Name))
	adopted.Delete(vpaKind)
}

func TestManagedVPATargetsCustomOwnerOfReplicaSets(t *testing.T) {
	f := newParallelFixture(t)
	f.addRecommendLabel()
	widgetKind, spec := f.CreateWidgetCRD(), f.newDeployment(1).Spec
	owner := metav1.NewControllerRef(f.Create(widgetKind, "spec: {size: 1, selector: app=web}"), widgetKind)
	f.Create(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{*owner}},
		Spec:       appsv1.ReplicaSetSpec{Selector: spec.Selector, Template: spec.Template},
	})
	f.WaitUntil(f.hasVPAs("web-widget-"))
	f.WaitUntil(f.withName(f.listVPANames()[0]).hasTargets(recommendedResources))
}

// An upgrade of the image alone leaves the ClusterRole without the rule for namespaces.
func TestManagedVPAIsDeletedByNextLeaderOnceRBACAllows(t *testing.T) {
	f := newFixture(t)
	f.addRecommendLabel()
	f.createDeployment(1)
	f.WaitUntil(f.hasVPAs("web-deployment-"))
	managed := f.withName(f.listVPANames()[0])
	f.RequireNoError(server.Stop())
	f.removeRecommendLabel()

	restoreRole := func() {
		f.RequireNoError(cluster.ApplyFiles(f.Context(), "../../../manifests/features/vertical-recommend/rbac-vertical.yaml"))
	}
	t.Cleanup(restoreRole)
	role := f.RunKubectl("get", "clusterrole", "system:metrics-server:vertical", "--output=yaml")
	f.RunKubectl("replace", "--filename="+f.WriteTempFile(strings.Replace(role, "  - namespaces\n", "", 1)))
	f.replaceServer("apply") // Waits for readiness.
	const message = `cannot list resource \"namespaces\"`
	hasLoggedOnce := func() error { return fixture.CheckEqual("log entries", strings.Count(server.ReadLog(), message), 1) }
	f.WaitUntil(hasLoggedOnce, managed.hasTargets(recommendedResources))
	f.assertStable(hasLoggedOnce, f.hasVPAs(managed.Name))

	restoreRole()
	f.WaitUntil(f.hasVPAs())
}
