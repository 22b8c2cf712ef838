package rate

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func atSecond(second float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(second * float64(time.Second)))
}

// sampleCounter returns the history of a pod that is scraped every interval seconds from start to end.
func sampleCounter(start, end, interval float64, getIncrease func(from, to float64) float64) *History {
	h := &History{}
	for second := start; second <= end; second += interval {
		h.Add(atSecond(second), getIncrease(second-interval, second))
	}
	return h
}

// newStep returns the increases of a counter whose rate changes from before to after at second.
func newStep(before, second, after float64) func(from, to float64) float64 {
	return func(from, to float64) float64 {
		return before*(min(to, second)-min(from, second)) + after*(max(to, second)-max(from, second))
	}
}

func assertWithin(t *testing.T, name string, expected, actual, tolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= tolerance*expected) {
		t.Errorf("%s: expected %g, actual %g", name, expected, actual)
	}
}

func TestComputeSelectsWindow(t *testing.T) {
	burstEvery10Seconds := func(_, to float64) float64 { return 100 + 2000*max(1-math.Mod(to, 10), 0) }
	for name, testCase := range map[string]struct {
		getIncrease           func(from, to float64) float64
		expectedRate          float64
		expectedWindowSeconds float64
	}{
		"steady":                         {newStep(50, 0, 50), 50, 60},
		"rise":                           {newStep(50, 98, 100), 100, 2},
		"rise from zero":                 {newStep(0, 96, 100), 100, 4},
		"older rise":                     {newStep(50, 70, 100), 100, 30},
		"rise within the counting noise": {newStep(1, 98, 2), 62.0 / 60, 60},
		"fall":                           {newStep(100, 85, 10), (55.0 + 14*10) / 15, 15},
		"pause":                          {newStep(100, 98, 0), 5800.0 / 60, 60},
		"recurring burst":                {burstEvery10Seconds, 250, 60},
	} {
		t.Run(name, func(t *testing.T) {
			e := Compute([]*History{sampleCounter(0, 100, 2, testCase.getIncrease)}, nil, time.Time{})
			assertWithin(t, "rate", testCase.expectedRate, e.Total, 1e-9)
			assertWithin(t, "window", testCase.expectedWindowSeconds, e.End.Sub(e.Start).Seconds(), 0)
		})
	}
}

func TestComputeReturnsEachPodsOwnRateWhileThePodsAreConstant(t *testing.T) {
	e := Compute([]*History{sampleCounter(0, 100, 6, newStep(10, 0, 10)), sampleCounter(91, 100, 3, newStep(30, 0, 30))}, nil, time.Time{})
	assertWithin(t, "first pod", 10, e.Rates[0], 1e-9)
	assertWithin(t, "pod with a short history", 30, e.Rates[1], 1e-9)
}

func TestComputeCountsLoadOnceWhenPodsStartOrEnd(t *testing.T) {
	for _, total := range []float64{2, 200} {
		started := sampleCounter(94, 100, 2, newStep(0, 94, total/2))
		started.StartedAt = atSecond(94)
		e := Compute([]*History{sampleCounter(0, 100, 2, newStep(total, 94, total/2)), started}, nil, time.Time{})
		assertWithin(t, "old pod after a scale-out", total/2, e.Rates[0], 1e-9)
		assertWithin(t, "new pod", total/2, e.Rates[1], 1e-9)

		ended := sampleCounter(0, 90, 6, newStep(total/2, 0, total/2))
		ended.EndedAt = atSecond(94)
		e = Compute([]*History{sampleCounter(0, 100, 2, newStep(total/2, 94, total))}, []*History{ended}, time.Time{})
		assertWithin(t, "remaining pod after a scale-in", total, e.Rates[0], 1e-9)
	}
}

func TestComputeKeepsTheFullWindowUnderSteadyNoise(t *testing.T) {
	const trialCount = 500
	for name, testCase := range map[string]struct{ eventsPerSecond, eventSize float64 }{"rare": {1, 1}, "frequent": {50, 1}, "bytes": {5, 4096}} {
		random := rand.New(rand.NewPCG(1, 2))
		countArrivals := func(from, to float64) (increase float64) {
			for from += random.ExpFloat64() / testCase.eventsPerSecond; from < to; from += random.ExpFloat64() / testCase.eventsPerSecond {
				increase += testCase.eventSize
			}
			return increase
		}
		shortCount, overestimateCount := 0, 0
		for range trialCount {
			var pods []*History
			for i := range 4 {
				pods = append(pods, sampleCounter(1.5*float64(i), 100, 6, countArrivals))
			}
			e := Compute(pods, nil, time.Time{})
			if e.End.Sub(e.Start) < maxWindow {
				shortCount++
			}
			if e.Total*(1-e.Uncertainty) > 4*testCase.eventsPerSecond*testCase.eventSize {
				overestimateCount++
			}
		}
		if shortCount > trialCount/100 || overestimateCount > trialCount/50 {
			t.Errorf("%s: of %d trials, %d had a short window and %d exceeded the true rate beyond the uncertainty", name, trialCount, shortCount, overestimateCount)
		}
	}
}
