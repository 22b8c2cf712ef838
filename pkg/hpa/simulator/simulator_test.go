package simulator

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
)

const (
	day = 24 * time.Hour
	// Each of these has a target of 6 for each pod, given a request of 10.
	cpuMetric      = "{resource: {name: cpu, target: {averageUtilization: 60}}}"
	podsMetric     = "{pods: {metric: {name: rate}, target: {averageValue: 6}}}"
	externalMetric = "{external: {metric: {name: queue}, target: {averageValue: 6}}}"
	valueMetric    = "{object: {metric: {name: backlog}, target: {type: Value, value: 6}}}"
	memoryMetric   = "{containerResource: {name: memory, container: db, target: {averageUtilization: 60}}}"
)

// monday has no daylight saving transition in the following five weeks.
var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// newTrace samples computeDemand each minute, with 3% noise.
func newTrace(start time.Time, length time.Duration, computeDemand func(time.Time) float64) (trace []forecast.Point) {
	rng := rand.New(rand.NewPCG(1, 2))
	for t := start; t.Sub(start) <= length; t = t.Add(time.Minute) {
		trace = append(trace, forecast.Point{Time: t, Demand: computeDemand(t) * (1 + 0.03*rng.NormFloat64())})
	}
	return trace
}

func selectDemand(isPeak bool) float64 {
	if isPeak {
		return 48
	}
	return 12
}

func computeDailyStep(t time.Time) float64 {
	return selectDemand(t.Hour() == 9 || t.Hour() == 10 || t.Hour() == 18)
}

func newOptions(t testing.TB, metric, fields string, excluded time.Duration) Options {
	t.Helper()
	var spec v1alpha1.HorizontalAutoscalerSpec
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{maxReplicas: 50, metrics: [%s], %s}", metric, fields), &spec); err != nil {
		t.Fatal(err)
	}
	return Options{Spec: &spec, PodCapacity: 10, PodRequest: 10, StartupTime: 10 * time.Minute, Excluded: excluded}
}

func mustReplay(t testing.TB, trace []forecast.Point, metric, fields string, excluded time.Duration) *Result {
	t.Helper()
	result, err := Replay(t.Context(), trace, newOptions(t, metric, fields, excluded))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestForecastPreventsRecurringShortfall(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	computeParisStep := func(t time.Time) float64 { return computeDailyStep(t.In(paris)) }
	// The demand of the sixth day is multiplied by factor.
	newIncidentTrace := func(factor float64) []forecast.Point {
		return newTrace(monday, 8*day, func(t time.Time) float64 {
			if t.Weekday() == time.Saturday {
				return factor * computeDailyStep(t)
			}
			return computeDailyStep(t)
		})
	}
	for name, testCase := range map[string]struct {
		metric, forecast, pattern string
		trace                     []forecast.Point
		scored                    time.Duration
		maxExtraCost              float64
	}{
		"daily CPU":                {cpuMetric, "{}", "Daily", newTrace(monday, 5*day, computeDailyStep), day, 0.25},
		"a daily Pods metric":      {podsMetric, "{}", "Daily", newTrace(monday, 5*day, computeDailyStep), day, 0.25},
		"a daily Value target":     {valueMetric, "{}", "Daily", newTrace(monday, 5*day, computeDailyStep), day, 0.25},
		"after an outage":          {externalMetric, "{}", "Daily", newIncidentTrace(0), 2*day - time.Hour, 0.25},
		"after a spike":            {externalMetric, "{}", "Daily", newIncidentTrace(4), 2*day - time.Hour, 0.25},
		"spring, in a named zone":  {externalMetric, "{timeZone: Europe/Paris}", "Daily", newTrace(time.Date(2027, 3, 24, 0, 0, 0, 0, time.UTC), 6*day, computeParisStep), 2 * day, 0.25},
		"autumn, in no named zone": {externalMetric, "{}", "Daily", newTrace(time.Date(2027, 10, 27, 0, 0, 0, 0, time.UTC), 6*day, computeParisStep), 2 * day, 0.5},
		"hourly": {externalMetric, "{leadTime: 10m}", "Hourly", newTrace(monday, 12*time.Hour, func(t time.Time) float64 {
			return selectDemand(t.Minute() >= 30 && t.Minute() < 50)
		}), 6 * time.Hour, 0.4},
		"weekly": {externalMetric, "{}", "Weekly", newTrace(monday, 23*day, func(t time.Time) float64 {
			return selectDemand(t.Weekday() == time.Tuesday && t.Hour()%4 == 1)
		}), day, 0.25},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			excluded := testCase.trace[len(testCase.trace)-1].Time.Sub(testCase.trace[0].Time) - testCase.scored
			// The baseline needs no learning.
			baseline := mustReplay(t, testCase.trace[(excluded-time.Hour)/time.Minute:], testCase.metric, "", time.Hour)
			actual := mustReplay(t, testCase.trace, testCase.metric, "forecast: "+testCase.forecast, excluded)
			if actual.Unserved > baseline.Unserved/5 || actual.ReplicaHours > (1+testCase.maxExtraCost)*baseline.ReplicaHours || actual.Forecast.Pattern != testCase.pattern {
				t.Errorf("%+v with %+v, expected a fifth of the shortfall of %+v from the pattern %s", actual.Score, *actual.Forecast, baseline.Score, testCase.pattern)
			}
		})
	}
}

func TestForecastStaysOffWithoutGain(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for name, testCase := range map[string]struct {
		trace    []forecast.Point
		excluded time.Duration
		reason   v1alpha1.ForecastReason
	}{
		"a smooth cycle": {newTrace(monday, 4*day, func(t time.Time) float64 { return 30 - 20*math.Cos(2*math.Pi*t.Sub(monday).Hours()/24) }), 0, v1alpha1.ForecastNoShortfall},
		"random spikes":  {newTrace(monday, 4*day, func(time.Time) float64 { return selectDemand(rng.IntN(40) == 0) }), 0, v1alpha1.ForecastNotWorthCost},
		"one long surge": {newTrace(monday, 4*day, func(t time.Time) float64 {
			return selectDemand(t.Day() == 5 && t.Hour() < 8 && rng.IntN(10) == 0) * 2
		}), 0, v1alpha1.ForecastNoShortfall},
		"a pattern that ends": {newTrace(monday, 10*day, func(t time.Time) float64 {
			return min(computeDailyStep(t), selectDemand(t.Sub(monday) < 4*day))
		}), 8 * day, v1alpha1.ForecastNotWorthCost},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			baseline, actual := mustReplay(t, testCase.trace, externalMetric, "", testCase.excluded), mustReplay(t, testCase.trace, externalMetric, "forecast: {}", testCase.excluded)
			if actual.Unserved > baseline.Unserved || actual.ReplicaHours > 1.03*baseline.ReplicaHours || actual.Forecast.Reason != testCase.reason {
				t.Errorf("%+v with %+v, expected about %+v and the reason %s", actual.Score, *actual.Forecast, baseline.Score, testCase.reason)
			}
		})
	}
}

func TestForecastStaysOffForPodsThatStartQuickly(t *testing.T) {
	for _, fields := range []string{"forecast: {}", "forecast: {leadTime: 30m}"} {
		options := newOptions(t, externalMetric, fields, 0)
		options.StartupTime = 30 * time.Second
		result, err := Replay(t.Context(), newTrace(monday, 4*day, computeDailyStep), options)
		if err != nil || result.Forecast.IsActive {
			t.Errorf("%s: the forecast is %+v (%v), expected it to be inactive", fields, result.Forecast, err)
		}
	}
}

func TestForecastObeysMaxReplicasAndBehavior(t *testing.T) {
	result := mustReplay(t, newTrace(monday, 4*day, computeDailyStep), externalMetric,
		"forecast: {}, behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}, scaleDown: {policies: [{type: Percent, value: 100, periodSeconds: 15}]}}", 0)
	for i := 4; i < len(result.Timeline); i++ {
		if s := result.Timeline[i]; s.Replicas > result.Timeline[i-4].Replicas+1 {
			t.Fatalf("%d replicas at %s, a minute after %d", s.Replicas, s.Time, result.Timeline[i-4].Replicas)
		}
	}
	if !result.Forecast.IsActive {
		t.Errorf("the forecast is %+v, expected it to be active", *result.Forecast)
	}
}

func TestReplayLosesStepUntilPodsAreReady(t *testing.T) {
	trace := []forecast.Point{{Time: monday, Demand: 12}, {Time: monday.Add(time.Hour), Demand: 12}, {Time: monday.Add(time.Hour + time.Second), Demand: 24}, {Time: monday.Add(2 * time.Hour), Demand: 24}}
	for _, metric := range []string{cpuMetric, podsMetric, externalMetric, valueMetric, memoryMetric} {
		result := mustReplay(t, trace, metric, "", 0)
		// Two pods serve 20 of 24 for the start-up time.
		if last := result.Timeline[len(result.Timeline)-1]; result.Unserved != 4*600 || last.Replicas != 4 || result.Reversals != 0 {
			t.Errorf("%s: %+v and %d replicas, expected 2400 unserved and 4 replicas", metric, result.Score, last.Replicas)
		}
	}
}

func TestCappedMetricDelaysScaleOut(t *testing.T) {
	trace := []forecast.Point{{Time: monday, Demand: 12}, {Time: monday.Add(time.Second), Demand: 48}, {Time: monday.Add(time.Hour), Demand: 48}}
	for _, metric := range []string{podsMetric, externalMetric} {
		// Two pods that each serve 10 ask for 4 replicas, and the whole demand for 8.
		for isCapped, expected := range map[bool]int32{true: 4, false: 8} {
			options := newOptions(t, metric, "", 0)
			options.IsMetricCapped = isCapped
			result, err := Replay(t.Context(), trace, options)
			if err != nil {
				t.Fatal(err)
			}
			if actual := result.Timeline[5*time.Minute/ReplayStep].Replicas; actual != expected {
				t.Errorf("%s with IsMetricCapped %t: %d replicas, expected %d", metric, isCapped, actual, expected)
			}
		}
	}
}

func TestReplayRejectsInputThatItCannotSimulate(t *testing.T) {
	newTrace := func(length time.Duration, demand float64) []forecast.Point {
		return []forecast.Point{{Time: monday, Demand: demand}, {Time: monday.Add(length), Demand: demand}}
	}
	spec := &v1alpha1.HorizontalAutoscalerSpec{}
	spec.MaxReplicas = math.MaxInt32
	valid := Options{Spec: spec, PodCapacity: 1, PodRequest: 1}
	for expected, testCase := range map[string]struct {
		trace   []forecast.Point
		options Options
	}{
		"two points":       {nil, valid},
		"the limit is 400": {newTrace(401*day, 1), valid},
		"check that it":    {newTrace(day, 1e9), valid},
		"must be finite":   {newTrace(day, math.NaN()), valid},
		"pod request":      {newTrace(day, 1), Options{Spec: spec, PodCapacity: 1}},
		"pod capacity":     {newTrace(day, 1), Options{Spec: spec, PodRequest: 1}},
		"excluded period":  {newTrace(day, 1), Options{Spec: spec, PodCapacity: 1, PodRequest: 1, Excluded: day}},
	} {
		if _, err := Replay(t.Context(), testCase.trace, testCase.options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
}

func TestComputeScoreSumsUnservedDemandReplicasAndReversals(t *testing.T) {
	actual := ComputeScore([]Snapshot{
		{Demand: 3, Capacity: 2, Replicas: 2, Pods: 2},
		{Demand: 3, Capacity: 2, Replicas: 4, Pods: 3},
		{Demand: 2, Capacity: 4, Replicas: 5, Pods: 5},
		{Demand: 1, Capacity: 4, Replicas: 3, Pods: 4},
		{Demand: 1, Capacity: 3, Replicas: 4, Pods: 4},
	}, time.Hour)
	if expected := (Score{Unserved: 7200, UnservedFraction: 0.2, ReplicaHours: 18, Reversals: 2}); actual != expected {
		t.Errorf("score = %+v, expected %+v", actual, expected)
	}
}

func BenchmarkReplay60DaysOf50Replicas(b *testing.B) {
	trace := newTrace(monday, 60*day, func(t time.Time) float64 { return 240 + computeDailyStep(t) })
	for _, metric := range []string{cpuMetric, podsMetric} {
		b.Run(metric[1:5], func(b *testing.B) {
			for b.Loop() {
				mustReplay(b, trace, metric, "forecast: {}", 0)
			}
		})
	}
}

// BenchmarkReplayScaleDowns replays two hours of a demand that falls to almost zero every 30 minutes.
func BenchmarkReplayScaleDowns(b *testing.B) {
	for _, replicas := range []float64{1000, 10_000} {
		b.Run(fmt.Sprint("replicas=", replicas), func(b *testing.B) {
			trace := newTrace(monday, 2*time.Hour, func(t time.Time) float64 { return 6 + 6*replicas*float64(1-t.Minute()/15%2) })
			options := newOptions(b, externalMetric, "", 0)
			options.Spec.MaxReplicas, options.StartupTime = int32(replicas), time.Minute
			benchmarktest.MeasureCPU(b, func() {
				if _, err := Replay(b.Context(), trace, options); err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}
