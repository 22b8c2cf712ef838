package demand

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

const day = 24 * time.Hour

var (
	startTime = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	goal      = Goal{Utilization: 0.5, PreferredReplicas: 10, MaxReplicas: 100}
	noLimits  = Limits{Clamp: func(request int64) int64 { return request }}
)

// newHistory returns a history with one constant total for each day, and the time at which it ends.
func newHistory(totals ...int64) (*History, time.Time) {
	h, now := &History{}, startTime
	for _, total := range totals {
		now = now.Add(day)
		h.Observe(now, day, total, 0)
	}
	return h, now
}

func newPods(count int, request, total int64) Pods {
	return Pods{Count: count, MinRequest: request, MaxRequest: request, Total: total, IsMeasured: true}
}

func TestUsualPeakIgnoresOneSurgeOneOutageAndExpiredDays(t *testing.T) {
	h, _ := newHistory(9000, 9000, 9000, 9000, 500, 500, 50000, 500, 0, 500, 500)
	if actual := h.ComputeUsualPeak(); actual != 500 || h.Length() != 7*day {
		t.Errorf("the usual peak is %d over %s, expected 500 over 7 days", actual, h.Length())
	}
}

func TestObserveCountsNeitherGapsNorRepeatedSamples(t *testing.T) {
	var h History
	for _, offset := range []time.Duration{0, 0, -time.Hour, step / 2, step, 30 * day} {
		h.Observe(startTime.Add(offset), step, 700, 7)
	}
	if h.Length() != 3*step || h.ComputeUsualPeak() != 700 || h.LowestPodUsage != 100 {
		t.Errorf("history = %+v, expected 3 steps of 700, and 100 for each pod", h)
	}
}

func TestResizeLimitsEachChange(t *testing.T) {
	for name, testCase := range map[string]struct {
		totals   []int64
		pods     Pods
		limits   Limits
		expected int64
	}{
		"no history":                     {nil, newPods(3, 8192, 5120), noLimits, 8192},
		"no ready pods":                  {[]int64{5120}, Pods{}, noLimits, 0},
		"unmeasured pods":                {[]int64{5120}, Pods{Count: 3, MinRequest: 8192, MaxRequest: 8192}, noLimits, 8192},
		"slightly small":                 {[]int64{5120}, newPods(10, 990, 5120), noLimits, 990},
		"slightly large":                 {[]int64{5120}, newPods(10, 1170, 5120), noLimits, 1170},
		"far too small":                  {[]int64{5120}, newPods(80, 128, 5120), noLimits, 256},
		"far too large, with spare pods": {[]int64{5120}, newPods(3, 8192, 5120), noLimits, 4096},
		"too large, at the target":       {[]int64{5120}, newPods(5, 2048, 5120), noLimits, 1625},
		"a surge must fit maxReplicas":   {[]int64{5120, 102400, 5120}, newPods(10, 1024, 5120), noLimits, 2048},
		"a floor above the request":      {[]int64{5120}, newPods(5, 2048, 5120), Limits{Clamp: noLimits.Clamp, DecreaseFloor: 9000}, 2048},
		"after an OOM kill":              {[]int64{5120}, newPods(10, 1024, 5120), Limits{Clamp: noLimits.Clamp, MinRequest: 5000}, 5000},
		"whole cores":                    {[]int64{4000}, newPods(4, 2000, 4000), Limits{Clamp: func(r int64) int64 { return (r + 999) / 1000 * 1000 }}, 1000},
	} {
		h, now := newHistory(testCase.totals...)
		if actual := h.Resize(now, goal, testCase.pods, testCase.limits); actual != testCase.expected {
			t.Errorf("%s: request = %d, expected %d", name, actual, testCase.expected)
		}
	}
}

func TestResizeWaitsForIntervalAndForPodsAcrossRestart(t *testing.T) {
	saved, now := newHistory(5120)
	saved.Resize(now, goal, newPods(80, 128, 5120), noLimits)
	encoded, err := json.Marshal(saved)
	var loaded, h History
	if err != nil || json.Unmarshal(encoded, &loaded) != nil || !loaded.IsValid() {
		t.Fatalf("%s does not load: %v", encoded, err)
	}
	if h.Merge(&loaded); !reflect.DeepEqual(&h, saved) {
		t.Fatalf("loaded %+v, expected %+v", h, saved)
	}
	for _, testCase := range []struct {
		elapsed           time.Duration
		request, expected int64
	}{{59 * time.Minute, 256, 256}, {time.Hour, 128, 256}, {time.Hour, 256, 512}} {
		if actual := h.Resize(now.Add(testCase.elapsed), goal, newPods(40, testCase.request, 5120), noLimits); actual != testCase.expected {
			t.Errorf("after %s with pods of %d: request = %d, expected %d", testCase.elapsed, testCase.request, actual, testCase.expected)
		}
	}
}

func TestSurgeAfterDecreaseRaisesRequestOnlyUntilExpiry(t *testing.T) {
	h, now := newHistory(5120)
	for _, testCase := range []struct {
		elapsed  time.Duration
		pods     Pods
		expected int64
	}{{0, newPods(8, 1290, 5120), 1024}, {20 * time.Minute, newPods(25, 1024, 12800), 2048}, {27 * day, newPods(5, 2048, 5120), 2048}, {29 * day, newPods(5, 2048, 5120), 1625}} {
		if actual := h.Resize(now.Add(testCase.elapsed), goal, testCase.pods, noLimits); actual != testCase.expected {
			t.Errorf("after %s: request = %d, expected %d", testCase.elapsed, actual, testCase.expected)
		}
	}
}

func TestPauseWithdrawsPendingDecrease(t *testing.T) {
	h, now := newHistory(5120)
	pods, pausedGoal := newPods(5, 2048, 5120), goal
	pausedGoal.IsPaused = true
	actual := []int64{h.Resize(now, goal, pods, noLimits), h.Resize(now, pausedGoal, pods, noLimits), h.Resize(now.Add(day), pausedGoal, pods, noLimits), h.Resize(now.Add(day), goal, pods, noLimits)}
	if expected := []int64{1625, 2048, 2048, 1625}; !reflect.DeepEqual(actual, expected) {
		t.Errorf("requests = %v, expected %v", actual, expected)
	}
}

func TestIncreaseLateInFirstDayKeepsItsPeak(t *testing.T) {
	var h History
	h.Observe(startTime, 20*time.Hour, 5120, 0)
	h.Resize(startTime, goal, newPods(80, 128, 5120), noLimits)
	if h.Observe(startTime.Add(4*time.Hour), 4*time.Hour, 100, 0); h.ComputeUsualPeak() != 5120 {
		t.Errorf("the usual peak is %d, expected 5120", h.ComputeUsualPeak())
	}
}

func TestTransitionHoldsDecreaseAndEvictionsUntilPodsSuffice(t *testing.T) {
	for name, testCase := range map[string]struct {
		pods         Pods
		target       int64
		canProceed   bool
		minReadyPods int
	}{
		"no change":                       {newPods(8, 1000, 4000), 1000, true, 0},
		"a decrease without spare pods":   {newPods(8, 1000, 4000), 800, false, 9},
		"a decrease after a scale-out":    {newPods(10, 1000, 4000), 800, true, 9},
		"a decrease with unknown usage":   {Pods{Count: 50, MinRequest: 1000, MaxRequest: 1000}, 800, false, 50},
		"samples from before an eviction": {newPods(7, 1000, 3150), 2000, true, 7},
		"an increase at maxReplicas":      {newPods(100, 100, 10000), 200, true, 99},
	} {
		transition := Transition{Replicas: 8}
		transition.AddContainer(testCase.pods, testCase.target)
		if canProceed, minReadyPods := transition.CanProceed(goal), transition.CountMinReadyPods(goal); canProceed != testCase.canProceed || minReadyPods != testCase.minReadyPods {
			t.Errorf("%s: CanProceed = %t with %d ready pods, expected %t with %d", name, canProceed, minReadyPods, testCase.canProceed, testCase.minReadyPods)
		}
	}
}

func FuzzStoredHistoryGivesRequestInRange(f *testing.F) {
	f.Add(`{"days":[{"peak":5,"max":9}],"highestSteps":[3],"stepCount":287,"sampledAt":1,"sizing":{"request":1,"changedAt":1,"decreased":true}}`, uint32(100), uint32(1))
	f.Fuzz(func(t *testing.T, text string, request, total uint32) {
		var h History
		if json.Unmarshal([]byte(text), &h) != nil || !h.IsValid() {
			return
		}
		h.Observe(startTime, step, int64(total), 30)
		if actual := h.Resize(startTime, goal, newPods(30, int64(request), int64(total)), noLimits); actual < 0 || !h.IsValid() {
			t.Errorf("request = %d, history = %+v", actual, h)
		}
	})
}
