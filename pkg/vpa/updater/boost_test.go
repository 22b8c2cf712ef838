package updater

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

func withBoostStatus(status BoostStatus) func(*Workload) {
	return func(w *Workload) {
		for i := range w.Pods {
			w.Pods[i].BoostStatus = status
		}
	}
}

func TestPlanOnlyRepairsOOMKillOfBoostedPod(t *testing.T) {
	boosted, stuck, oomKill := withBoostStatus(Boosted), withBoostStatus(BoostStuck), vpatest.WithOOMKill(now, time.Minute)
	lowMemory := amounts{3000, 200 * mi}
	infeasibleUnboost := vpatest.WithResize(amounts{587, 200 * mi}, corev1.PodResizePending, corev1.PodReasonInfeasible, now)
	for name, tc := range map[string]struct {
		workload *Workload
		expected string
	}{
		"no eviction":                            {newWorkload(recreate, 2, lowMemory).withOptions(boosted), ""},
		"no resize":                              {newWorkload(inPlace, 2, lowMemory).withOptions(boosted), ""},
		"an infeasible unboost does not evict":   {newWorkload(inPlaceOrRecreate, 2, lowMemory, infeasibleUnboost).withOptions(stuck), "ResizeFailed"},
		"an OOM kill raises only memory":         {newWorkload(inPlace, 1, lowMemory, oomKill, setUnready).withOptions(boosted), "resize(3000m,600Mi)"},
		"an OOM kill evicts":                     {newWorkload(recreate, 2, lowMemory, oomKill, setUnready).withOptions(boosted), "evict"},
		"an OOM kill does not justify decreases": {newWorkload(recreate, 2, highRequests, oomKill).withOptions(boosted), ""},
	} {
		if actual := formatDecisions(Plan(tc.workload, &Tracker{}, now, acceptAction)); actual != tc.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, tc.expected)
		}
	}
}

func TestPlanNeverResizesToFormerBoostedRequest(t *testing.T) {
	for request, expected := range map[int64]string{400: "resize(586m,600Mi)", 586: ""} {
		w := newWorkload(inPlace, 1, amounts{request, 600 * mi}, vpatest.WithBoost(400, 587), vpatest.SetResized)
		w.TargetSpec.Policy.ForContainer("app").Min = targetRequests
		if actual := formatDecisions(Plan(w, &Tracker{}, now, acceptAction)); actual != expected {
			t.Errorf("request %dm: actual %q, expected %q", request, actual, expected)
		}
	}
}

func TestTrackerVerifiesBoostedReplacementByItsBase(t *testing.T) {
	for baseRequest, expectedPause := range map[int64]bool{587: false, 400: true} {
		w, tracker := newWorkload(recreate, 2, lowRequests), &Tracker{}
		tracker.recordEviction(w, &Plan(w, tracker, now, acceptAction).Actions[0], now)
		w.Pods[0] = newTestPod("replacement", amounts{3000, 600 * mi}, vpatest.WithBoost(baseRequest, 3000))
		tracker.Observe(w, now)
		if isPaused := tracker.countAllowedEvictions(now) == 0; isPaused != expectedPause {
			t.Errorf("base request %dm: evictions are paused: %t, expected %t", baseRequest, isPaused, expectedPause)
		}
	}
}

func TestPlanUsesThresholdsOfPolicy(t *testing.T) {
	withPolicy := func(edit func(*policy.Policy)) func(*Workload) {
		return func(w *Workload) { edit(w.TargetSpec.Policy) }
	}
	withTolerance := func(fraction float64) func(*Workload) {
		return withPolicy(func(p *policy.Policy) { p.EvictionTolerance = fraction })
	}
	withThreshold := func(fraction float64) func(*Workload) {
		return withPolicy(func(p *policy.Policy) { p.UpdateThreshold = fraction })
	}
	withMinAge := func(age time.Duration) func(*Workload) {
		return withPolicy(func(p *policy.Policy) { p.MinAgeForDriftUpdate = age })
	}
	withinBounds := amounts{500, 600 * mi}
	for name, tc := range map[string]struct {
		workload          *Workload
		expectedEvictions int
	}{
		"tolerance 0.25":                    {newWorkload(recreate, 10, lowRequests).withOptions(withTolerance(0.25)), 2},
		"tolerance 0.8":                     {newWorkload(recreate, 10, lowRequests).withOptions(withTolerance(0.8)), 8},
		"tolerance 0 allows one pod":        {newWorkload(recreate, 10, lowRequests).withOptions(withTolerance(0)), 1},
		"drift below a high threshold":      {newWorkload(recreate, 2, withinBounds, setOldStartTime).withOptions(withThreshold(0.2)), 0},
		"drift above a low threshold":       {newWorkload(recreate, 2, amounts{570, 600 * mi}, setOldStartTime).withOptions(withThreshold(0.02)), 1},
		"threshold 0 without drift":         {newWorkload(recreate, 2, targetRequests, setOldStartTime).withOptions(withThreshold(0)), 0},
		"older than a low minimum age":      {newWorkload(recreate, 2, withinBounds).withOptions(withMinAge(time.Minute)), 1},
		"younger than a high minimum age":   {newWorkload(recreate, 2, withinBounds, setOldStartTime).withOptions(withMinAge(24 * time.Hour)), 0},
		"short history prevents a decrease": {newWorkload(recreate, 2, amounts{1000, 600 * mi}).withOptions(withMinAge(0), setShortHistory), 0},
		"long history allows that decrease": {newWorkload(recreate, 2, amounts{1000, 600 * mi}).withOptions(withMinAge(0)), 1},
	} {
		if actual := len(Plan(tc.workload, &Tracker{}, now, acceptAction).Actions); actual != tc.expectedEvictions {
			t.Errorf("%s: %d evictions, expected %d", name, actual, tc.expectedEvictions)
		}
	}
}
