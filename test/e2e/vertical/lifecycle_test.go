package vertical

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

// createOwnedDeployment creates a Widget with widgetSpec, and a Deployment that it controls.
func (f *verticalFixture) createOwnedDeployment(widgetKind schema.GroupVersionKind, widgetSpec string) {
	deployment := f.newDeployment(1)
	deployment.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(f.Create(widgetKind, widgetSpec), widgetKind)}
	f.Create(deploymentKind, deployment)
	f.WaitForRunningPods(1)
}

func (f *verticalFixture) createWidgetVPA(widgetKind schema.GroupVersionKind) {
	f.Create(vpaKind, "spec: {targetRef: {apiVersion: "+widgetKind.GroupVersion().String()+", kind: Widget, name: "+f.Name+"}, updatePolicy: {updateMode: InPlace}}")
}

func TestOverlappingSelectorDoesNotMatchPodsOfAnotherObject(t *testing.T) {
	f := newParallelFixture(t)
	widgetKind, withoutPods := f.CreateWidgetCRD(), f.withName("empty")
	const widgetSpec = "spec: {size: 1, selector: app}"
	f.createOwnedDeployment(widgetKind, widgetSpec)
	f.withName("other").createOwnedDeployment(widgetKind, widgetSpec)
	withoutPods.Create(widgetKind, widgetSpec)
	withoutPods.createWidgetVPA(widgetKind)
	f.createWidgetVPA(widgetKind)
	hasOneResizedPod := f.hasPodCounts(map[string]int{recommendedResources: 1, originalResources: 1})
	f.WaitUntil(hasOneResizedPod, withoutPods.hasCondition(vpav1.NoPodsMatched, "NoPodsMatched"))
	f.assertStable(hasOneResizedPod)
}

func TestFailingScaleSubresourceYieldsRecommendationOrCondition(t *testing.T) {
	f := newParallelFixture(t)
	widgetKind, withoutPods := f.CreateWidgetCRD(), f.withName("empty")
	const specWithoutSize = "spec: {selector: app=web}" // /scale returns status 500.
	f.createOwnedDeployment(widgetKind, specWithoutSize)
	withoutPods.Create(widgetKind, specWithoutSize)
	withoutPods.createWidgetVPA(widgetKind)
	f.createWidgetVPA(widgetKind)
	f.WaitUntil(f.hasTargets(recommendedResources), withoutPods.hasCondition(vpav1.ConfigUnsupported, "TargetLookUpFailed"))
}

func TestRetargetedVPAStartsNewHistory(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(1, withUsage("500m", "512Mi"))
	f.withName("other").createDeployment(1)
	f.createVPA("Off", "")
	f.WaitUntil(f.hasTargets(resourcesAfterPeak), f.hasSavedCheckpoint("web-app", 1))
	f.Patch(vpaKind, "spec: {targetRef: {name: other}}")
	f.WaitUntil(f.hasTargets(recommendedResources), f.checkCheckpoint("web-app", func(c *vpav1.VerticalPodAutoscalerCheckpoint) error {
		return fixture.CheckEqual("target", c.Annotations[checkpoint.TargetAnnotation], "Deployment.apps/other")
	}))
}

func TestSIGTERMSavesCheckpoints(t *testing.T) {
	f := newFixture(t)
	f.createDeployment(1)
	f.createVPA("Off", "")
	f.WaitUntil(f.hasTargets(recommendedResources), f.hasSavedCheckpoint("web-app", 1))
	f.assertStable()
	version := f.getResourceVersion("vpacheckpoint", "web-app")
	defer f.replaceServer("apply")
	f.RequireNoError(server.Stop())
	f.RequireNoError(fixture.CheckEqual("the checkpoint was written", f.getResourceVersion("vpacheckpoint", "web-app") != version, true))
}
