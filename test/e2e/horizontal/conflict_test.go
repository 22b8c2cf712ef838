package horizontal

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

const webTargetRef = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}"

// assertConflictBlocksScaling creates an autoscaler and checks that the conflict with other blocks scaling. The demand
// increases only after the conflict is reported, so the autoscaler cannot scale before it detects other.
func assertConflictBlocksScaling(f *horizontalFixture, other string) {
	f.Helper()
	f.createAutoscaler("").waitForState(hasCondition("ConflictingAutoscaler", other))
	f.setCPUDemand("270m")
	f.waitForState(hasDesiredReplicas(3))
	f.assertStable(hasReplicas(1))
}

func TestModeOwnDefersToHPAWithoutReconcilingIt(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "50m")
	hpa := f.withHPAKind().createAutoscaler("")
	assertConflictBlocksScaling(f, "HorizontalPodAutoscaler/web")
	f.waitForEvent("ConflictingAutoscaler", "Observe")
	hpa.waitForState(hasNoConditions)
	hpa.Delete(hpaKind)
	f.waitForState(hasReplicas(3), hasCondition("ValidMetricFound", ""))
}

func TestConflictingAutoscalersAreSuspendedUntilOneObserves(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "50m")
	second := f.withName("second").createAutoscaler(webTargetRef)
	assertConflictBlocksScaling(f, "HorizontalAutoscaler/second")
	second.waitForState(hasCondition("ConflictingAutoscaler", "HorizontalAutoscaler/web"))
	second.Patch(autoscalerKind, "spec: {mode: Observe}")
	f.waitForState(hasReplicas(3))
}

func TestObserveModeDecidesWithoutScaling(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "270m")
	hpa := f.withHPAKind().createAutoscaler("")
	f.createAutoscaler("mode: Observe").waitForState(hasDesiredReplicas(3), hasCondition("ObserveMode", ""), hasCondition("ValidMetricFound", ""))
	hpa.Delete(hpaKind)
	f.assertStable(hasReplicas(1))
	f.Patch(autoscalerKind, "spec: {mode: Scale}")
	f.waitForState(hasReplicas(3))
}

func TestPodsOfOtherOwnersAreExcluded(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "49500u")
	canary := f.withName("canary").createDeployment(1, "900m", func(d *appsv1.Deployment) {
		d.Spec.Template.Labels = map[string]string{"app": "web", "track": "canary"}
		d.Spec.Selector.MatchLabels = d.Spec.Template.Labels
	})
	f.createJob("2")
	canary.createAutoscaler("maxReplicas: 2").waitForState(hasReplicas(2))
	f.createAutoscaler("").waitForState(hasLeftOutPods(3, "OtherOwner"), hasTargets("cpu: 25%/50%"), hasCondition("ValidMetricFound", ""))
	f.assertStable(hasReplicas(1))
}
