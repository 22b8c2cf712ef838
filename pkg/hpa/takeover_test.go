package hpa

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
)

const upstreamManager = "kube-controller-manager"

// setStatusWrites sets one managedFields entry per field manager in writeAges.
func setStatusWrites(hpa *autoscalingv2.HorizontalPodAutoscaler, writeAges map[string]time.Duration) {
	hpa.ManagedFields = nil
	for manager, age := range writeAges {
		hpa.ManagedFields = append(hpa.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, Subresource: "status", Time: new(metav1.NewTime(time.Now().Add(-age)))})
	}
}

func TestTakeoverDelaysScalingUntilConfirmed(t *testing.T) {
	type writeAges = map[string]time.Duration
	for name, testCase := range map[string]struct {
		writeAges            writeAges
		isOverwritten        bool
		minDelayPeriods      int
		expectedWarningCount int
	}{
		"no competing write":             {},
		"completed by a previous leader": {writeAges: writeAges{upstreamManager: time.Hour, controller.FieldManager: time.Minute}},
		"old competing write":            {writeAges: writeAges{upstreamManager: time.Hour}, minDelayPeriods: takeoverConfirmPeriods},
		"recent competing write": {
			writeAges: writeAges{upstreamManager: 0}, minDelayPeriods: takeoverIdlePeriods + takeoverConfirmPeriods, expectedWarningCount: 1,
		},
		"status is overwritten": {
			writeAges: writeAges{upstreamManager: time.Hour}, isOverwritten: true,
			minDelayPeriods: takeoverBackoffPeriods + takeoverConfirmPeriods, expectedWarningCount: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				hpa := newHPA("web", "web")
				setStatusWrites(hpa, testCase.writeAges)
				f.createDeployment("web")
				f.autoscalers.Apply(hpa)
				f.startController()
				if testCase.isOverwritten {
					setStatusWrites(hpa, writeAges{upstreamManager: 0})
					f.autoscalers.Apply(hpa)
				}
				if testCase.minDelayPeriods > 0 {
					advanceTime(time.Duration(testCase.minDelayPeriods) * syncPeriod)
					f.assertReplicas("web", initialReplicas)
					// Each phase of the takeover starts at the next periodic reconcile.
					advanceTime(4 * syncPeriod)
				}
				f.assertReplicas("web", scaledReplicas)
				assertEqual(t, "AnotherController events", testCase.expectedWarningCount, f.countEvents("AnotherController"))
			})
		})
	}
}

func TestTakeoverWritesNothingWhileCompetingControllerIsActive(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		hpa := newHPA("web", "web")
		f.createDeployment("web")
		for i := range 10 {
			setStatusWrites(hpa, map[string]time.Duration{upstreamManager: 0})
			f.autoscalers.Apply(hpa)
			if i == 0 {
				f.startController()
			}
			advanceTime(syncPeriod)
		}
		assertEqual(t, "scale updates", 0, f.readCounter(&f.scaleUpdateCount))
		assertEqual(t, "status patches", 0, f.readCounter(&f.statusPatchCount))

		advanceTime((takeoverIdlePeriods + 1) * syncPeriod)
		f.assertCondition("web", "TakingOver", upstreamManager)
		f.assertReplicas("web", initialReplicas)
	})
}
