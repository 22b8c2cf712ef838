package hpa

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// newPausedAutoscaler returns the autoscaler web, paused for an hour. extraFields continues the annotation's JSON.
func newPausedAutoscaler(extraFields string) *v1alpha1.HorizontalAutoscaler {
	autoscaler := newAutoscaler("web", "web")
	metav1.SetMetaDataAnnotation(&autoscaler.ObjectMeta, v1alpha1.PauseAnnotation, fmt.Sprintf(`{"until": %q%s}`, time.Now().Add(time.Hour).Format(time.RFC3339), extraFields))
	return autoscaler
}

func TestPauseAppliesUntilItExpires(t *testing.T) {
	for name, testCase := range map[string]struct {
		extraFields                 string
		state                       v1alpha1.State
		replicas, afterManualChange int32
	}{
		"a hold":                    {"", v1alpha1.StatePaused, initialReplicas, 30},
		"a pin above maxReplicas":   {`, "replicas": 20`, v1alpha1.StatePinned, 20, 20},
		"a pin at zero":             {`, "replicas": 0`, v1alpha1.StatePinned, 0, 0},
		"a misspelled key is inert": {`, "replica": 20`, v1alpha1.StateInvalidPause, scaledReplicas, 10},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.createDeployment("web")
				f.autoscalers.Apply(newPausedAutoscaler(testCase.extraFields))
				f.startController()
				advanceTime(time.Minute)
				f.assertReplicas("web", testCase.replicas)
				assertEqual(t, "state", testCase.state, f.getStatus("web").State)

				assertEqual(t, "error", nil, f.setReplicas("web", 30))
				advanceTime(58 * time.Minute)
				f.assertReplicas("web", testCase.afterManualChange)

				advanceTime(time.Minute + syncPeriod)
				if replicas := *f.getDeployment("web").Spec.Replicas; replicas < 1 || replicas > 10 {
					t.Errorf("%d replicas after the pause, expected a count within the bounds", replicas)
				}
				assertEqual(t, "the state has changed", testCase.state != v1alpha1.StateInvalidPause, f.getStatus("web").State == v1alpha1.StateActive)
			})
		})
	}
}

func TestPinAtZeroIsReportedOnlyOnceApplied(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.createDeployment("web")
		f.onScaleUpdate = func(_ int, apply func() error) error {
			assertEqual(t, "state before the write", v1alpha1.StateActive, f.getStatus("web").State)
			return apply()
		}
		f.autoscalers.Apply(newPausedAutoscaler(`, "replicas": 0`))
		f.startController()
		assertEqual(t, "state", v1alpha1.StatePinned, f.getStatus("web").State)
	})
}

func TestComputeStateRanksPinAboveAmbiguousSelectorOnly(t *testing.T) {
	for reason, expected := range map[string]v1alpha1.State{"AmbiguousSelector": v1alpha1.StatePinned, "ConflictingAutoscaler": v1alpha1.StateConflict} {
		assertEqual(t, reason, expected, computeState([]condition{{Reason: reason}, {Reason: v1alpha1.ReasonPinned}}))
	}
}

func TestHistoryContinuesStoredEntriesAndDropsOldest(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.createDeployment("web")
		autoscaler := newAutoscaler("web", "web")
		for i := range int32(v1alpha1.MaxHistoryLength) {
			autoscaler.Status.History = append(autoscaler.Status.History, v1alpha1.Rescale{From: i})
		}
		f.autoscalers.Apply(autoscaler)
		f.startController()
		history := f.getStatus("web").History
		assertEqual(t, "length", v1alpha1.MaxHistoryLength, len(history))
		assertEqual(t, "oldest entry", 1, history[0].From)
		assertEqual(t, "newest entry", v1alpha1.Rescale{
			Time: metav1.Now(), From: initialReplicas, To: scaledReplicas, Metric: "cpu", Value: "200m", Target: "100m", Rule: v1alpha1.RuleMetric,
		}, history[len(history)-1])
	})
}

func TestObserveRecordsEachDesiredCountOnce(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.createDeployment("web")
		start := time.Now()
		f.getMillicores = func(*inventory.Pod) int64 { return targetMillicores * (3 + int64(time.Since(start)/time.Hour)) / 2 }
		autoscaler := newAutoscaler("web", "web")
		autoscaler.Spec.Mode = v1alpha1.ModeObserve
		f.autoscalers.Apply(autoscaler)
		f.startController()
		advanceTime(90 * time.Minute)
		f.assertReplicas("web", initialReplicas)
		status := f.getStatus("web")
		var entries []string
		for _, r := range status.History {
			entries = append(entries, fmt.Sprint(r.From, r.To, r.Observed))
		}
		assertEqual(t, "history", "[2 3 true 2 4 true]", fmt.Sprint(entries))
		assertEqual(t, "events", 2, f.countEvents("WouldRescale"))
		assertEqual(t, "state", v1alpha1.StateObserving, status.State)
	})
}

func TestStateNamesWhatPreventsNormalScaling(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		for _, name := range []string{"web", "scheduled", "stopped"} {
			f.createDeployment(name)
		}
		scheduled := newAutoscaler("scheduled", "scheduled")
		scheduled.Spec.Schedules = []v1alpha1.Schedule{{Name: "never", Cron: "0 0 30 2 *", Duration: "1h", MinReplicas: 1}}
		assertEqual(t, "error", nil, f.setReplicas("stopped", 0))
		f.autoscalers.Apply(newPausedAutoscaler(`, "replicas": 5`), newHPA("native", "web"), scheduled, newAutoscaler("orphan", "absent"), newAutoscaler("stopped", "stopped"))
		f.startController()
		advanceTime(time.Minute)
		for name, expected := range map[string]v1alpha1.State{
			"web": v1alpha1.StateConflict, "scheduled": v1alpha1.StateInvalidSchedule, "orphan": v1alpha1.StateFailing, "stopped": v1alpha1.StateDisabled,
		} {
			assertEqual(t, "state of "+name, expected, f.getStatus(name).State)
		}
	})
}
