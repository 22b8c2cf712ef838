package decision

import (
	"errors"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

func newStreamedFixture(t *testing.T, target string, replicas int32) *fixture {
	return newFixture(t, "minReplicas: 0, metrics: ["+formatExternalMetric(target)+"], "+unlimitedBehavior, replicas, newPods(int(replicas), 0))
}

// setStreamedValue sets a current streamed result for the last metric, and returns it.
func (f *fixture) setStreamedValue(value int64) *AdapterResult {
	result := &f.setSeries(value).input.AdapterResults[len(f.rules.metrics)-1]
	result.IsStreamed = true
	return result
}

func TestDecideAppliesStreamedValueRatioOncePerSyncPeriod(t *testing.T) {
	for name, testCase := range map[string]struct {
		replicas int32
		// The value is firstValue at the first decision, and laterValue from then on. The target is 100.
		firstValue, laterValue                 int64
		expectedInPeriod, expectedInNextPeriod int32
	}{
		"constant high value":           {4, 200, 200, 8, 16},
		"rising value":                  {4, 200, 300, 12, 36},
		"high value that falls":         {4, 300, 150, 12, 18},
		"constant low value":            {32, 50, 50, 16, 8},
		"falling value":                 {32, 50, 25, 8, 2},
		"low value that rises":          {32, 25, 75, 8, 6},
		"high value after a scale-in":   {32, 25, 200, 16, 32},
		"high value after a wake-up":    {0, 300, 300, 3, 9},
		"low value after a scale-out":   {4, 400, 50, 8, 4},
		"value that reaches the target": {4, 200, 100, 8, 8},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStreamedFixture(t, "value: 100", testCase.replicas)
			f.input.IsScaledToZero = testCase.replicas == 0
			decideEverySecond := func(count int, value int64) {
				for range count {
					f.setStreamedValue(value)
					f.decideAndApply()
					f.input.StatusReplicas = f.input.Replicas
					f.advanceTime(time.Second, newPods(int(f.input.Replicas), 0))
				}
			}
			periodSeconds := int(DefaultSettings().SyncPeriod / time.Second)
			decideEverySecond(1, testCase.firstValue)
			decideEverySecond(periodSeconds-1, testCase.laterValue)
			inPeriod := f.input.Replicas
			decideEverySecond(periodSeconds-1, testCase.laterValue)
			if inPeriod != testCase.expectedInPeriod || f.input.Replicas != testCase.expectedInNextPeriod {
				t.Errorf("expected %d and then %d replicas, actual %d and %d", testCase.expectedInPeriod, testCase.expectedInNextPeriod, inPeriod, f.input.Replicas)
			}
		})
	}
}

func TestDecideLimitsUncertainAndPartialStreamedResults(t *testing.T) {
	scrapeErr := errors.New("connection refused")
	for name, testCase := range map[string]struct {
		replicas         int32
		value            int64
		result           AdapterResult
		expectedReplicas int32
		expectedRule     v1alpha1.Rule
	}{
		"uncertainty reduces a scale-up":           {4, 100, AdapterResult{Uncertainty: 0.25}, 8, v1alpha1.RuleMetric},
		"uncertainty cancels a scale-up":           {4, 60, AdapterResult{Uncertainty: 0.5}, 4, v1alpha1.RuleSlightRise},
		"uncertainty adds nothing to a scale-down": {4, 20, AdapterResult{Uncertainty: 0.5}, 2, v1alpha1.RuleMetric},
		"uncertainty allows a wake-up":             {0, 1, AdapterResult{Uncertainty: 0.5}, 1, v1alpha1.RuleMetric},
		"failed pod allows a scale-up":             {4, 80, AdapterResult{PartialErr: scrapeErr}, 8, v1alpha1.RuleMetric},
		"failed pod allows a wake-up":              {0, 10, AdapterResult{PartialErr: scrapeErr}, 1, v1alpha1.RuleMetric},
		"failed pod is reported at the target":     {4, 40, AdapterResult{PartialErr: scrapeErr}, 4, v1alpha1.RuleNoMetrics},
		"failed pod prevents a scale-down":         {4, 0, AdapterResult{PartialErr: scrapeErr}, 4, v1alpha1.RuleNoMetrics},
		"incomplete sum allows a scale-up":         {4, 80, AdapterResult{IsIncomplete: true}, 8, v1alpha1.RuleMetric},
		"incomplete sum prevents a scale-down":     {4, 0, AdapterResult{IsIncomplete: true}, 4, v1alpha1.RuleUncertainPods},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStreamedFixture(t, "averageValue: 10", testCase.replicas)
			f.input.IsScaledToZero = testCase.replicas == 0
			result := f.setStreamedValue(testCase.value)
			result.Uncertainty, result.PartialErr, result.IsIncomplete = testCase.result.Uncertainty, testCase.result.PartialErr, testCase.result.IsIncomplete
			f.expectDecision(t, testCase.expectedReplicas, testCase.expectedRule)
		})
	}
}

func TestDecideScalesToZeroOnlyIfAMetricCanWakeTheTarget(t *testing.T) {
	const objectMetric = "{type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: depth}, target: {type: AverageValue, averageValue: 10}}}"
	for name, testCase := range map[string]struct {
		sourcePod, otherMetric string
		expectedReplicas       int32
		expectedRule           v1alpha1.Rule
	}{
		"own pods":                        {"pod-0", "", 1, v1alpha1.RuleNoMetrics},
		"an exporter":                     {"exporter", "", 0, v1alpha1.RuleMetric},
		"own pods and an External metric": {"pod-0", formatExternalMetric("averageValue: 10"), 0, v1alpha1.RuleMetric},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "minReplicas: 0, metrics: ["+objectMetric+", "+testCase.otherMetric+"], "+unlimitedBehavior, 4, newPods(4, 0))
			var result *Result
			for range 2 {
				objectResult := *f.setStreamedValue(0)
				objectResult.ByPod = map[string]int64{testCase.sourcePod: 0}
				f.input.AdapterResults[0] = objectResult
				result = f.decideAndApply()
				f.input.StatusReplicas = f.input.Replicas
				f.advanceTime(time.Minute, newPods(int(f.input.Replicas), 0))
			}
			if result.DesiredReplicas != testCase.expectedReplicas || result.Rule != testCase.expectedRule {
				t.Errorf("expected %d replicas by rule %s, actual %d by rule %s", testCase.expectedReplicas, testCase.expectedRule, result.DesiredReplicas, result.Rule)
			}
		})
	}
}
