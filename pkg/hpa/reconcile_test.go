package hpa

import (
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
)

func newObservingAutoscaler(name, target string) *v1alpha1.HorizontalAutoscaler {
	autoscaler := newAutoscaler(name, target)
	autoscaler.Spec.Mode = v1alpha1.ModeObserve
	return autoscaler
}

func TestReconcileScalesOnlyWithoutConflictOrObserveMode(t *testing.T) {
	type objects = []hpacachetest.Object
	for name, testCase := range map[string]struct {
		autoscalers                     objects
		expectedReplicas                int32
		expectedReason, expectedMessage string
	}{
		"single autoscaler":           {objects{newAutoscaler("web", "web")}, scaledReplicas, "ValidMetricFound", "cpu"},
		"Observe mode":                {objects{newObservingAutoscaler("web", "web")}, initialReplicas, "ObserveMode", "spec.mode"},
		"second autoscaler":           {objects{newAutoscaler("web", "web"), newAutoscaler("other", "web")}, initialReplicas, "ConflictingAutoscaler", "HorizontalAutoscaler/other"},
		"HPA on the same target":      {objects{newAutoscaler("web", "web"), newHPA("other", "web")}, initialReplicas, "ConflictingAutoscaler", "HorizontalPodAutoscaler/other"},
		"second autoscaler observing": {objects{newAutoscaler("web", "web"), newObservingAutoscaler("other", "web")}, scaledReplicas, "ValidMetricFound", "cpu"},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.config.Options.Mode = ModeOwn // HPAs are not reconciled.
				f.createDeployment("web")
				f.autoscalers.Apply(testCase.autoscalers...)
				f.startController()
				advanceTime(2 * syncPeriod)

				f.assertReplicas("web", testCase.expectedReplicas)
				f.assertCondition("web", testCase.expectedReason, testCase.expectedMessage)
				assertEqual(t, "status.desiredReplicas", scaledReplicas, f.getStatus("web").DesiredReplicas)
			})
		})
	}
}

func TestReconcileScalesAfterConflictingAutoscalerIsDeleted(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		other := newAutoscaler("other", "web")
		f.createDeployment("web")
		f.autoscalers.Apply(newAutoscaler("web", "web"), other)
		f.startController()
		f.assertReplicas("web", initialReplicas)

		f.autoscalers.Delete(other)
		advanceTime(minReconcileInterval)
		f.assertReplicas("web", scaledReplicas)
	})
}

func TestReconcileWarnsOfMissingTargetUntilItIsCreated(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.autoscalers.Apply(newAutoscaler("web", "web"))
		f.startController()
		f.assertCondition("web", "FailedGetScale", `"web" not found`)

		advanceTime(warningRepeatInterval - time.Second)
		assertEqual(t, "events before warningRepeatInterval", 1, f.countEvents("FailedGetScale"))
		advanceTime(syncPeriod)
		assertEqual(t, "events after warningRepeatInterval", 2, f.countEvents("FailedGetScale"))

		f.createDeployment("web")
		advanceTime(minReconcileInterval)
		f.assertReplicas("web", scaledReplicas)
	})
}
