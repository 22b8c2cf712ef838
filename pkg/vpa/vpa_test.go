package vpa

import (
	"testing"
	"time"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

func TestListUnsavedContainersRequiresSignificantChange(t *testing.T) {
	now := time.Now()
	const sampledMinutes = 1000
	for name, testCase := range map[string]struct {
		age      time.Duration
		growth   float64
		mutate   func(*containerState)
		expected bool
	}{
		"no growth after 24 hours":       {age: 24 * time.Hour},
		"growth before checkpointPeriod": {age: time.Minute, growth: 500},
		"growth after checkpointPeriod":  {age: checkpointPeriod, growth: 1, expected: true},
		"checkpoint without a target":    {mutate: func(a *containerState) { a.lastSave.isTargetMissing = true }, expected: true},
		"changed target":                 {mutate: func(a *containerState) { a.target[resources.CPU]++ }, expected: true},
		"an OOM kill":                    {mutate: func(a *containerState) { a.hasUnsavedOOMKill = true }, expected: true},
		"checkpoint not loaded":          {age: 24 * time.Hour, growth: 500, mutate: func(a *containerState) { a.hasUnsavedOOMKill, a.isLoaded = true, false }},
	} {
		state := newAutoscalerState(now)
		state.loadCheckpoint("app", nil)
		a := state.findContainer("app")
		a.History.Observe(1, recommender.Sample{Timestamp: now, Window: sampledMinutes * time.Minute}, policy.New(&vpav1.VerticalPodAutoscalerSpec{}).ForContainer("app"))
		a.lastSave = savePoint{savedAt: now.Add(-testCase.age), sampledMinutes: sampledMinutes - testCase.growth}
		if testCase.mutate != nil {
			testCase.mutate(a)
		}
		if actual := len(state.listUnsavedContainers(now)) > 0; actual != testCase.expected {
			t.Errorf("%s: expected %t, actual %t", name, testCase.expected, actual)
		}
	}
}

func TestUpstreamDetectorDetectsRecommenderByStatusWrites(t *testing.T) {
	now := time.Now()
	for name, testCase := range map[string]struct {
		recommender string
		age         time.Duration
		expected    bool
	}{
		"a recent write":                  {policy.DefaultRecommender, time.Minute, true},
		"an old write":                    {policy.DefaultRecommender, upstreamWriteTTL, false},
		"a write with a future timestamp": {policy.DefaultRecommender, -time.Hour, false},
		"a write for another recommender": {"other", time.Minute, false},
	} {
		detector := upstreamDetector{lastWriteTimes: map[string]time.Time{}}
		a := &vpacache.Autoscaler{Policy: &policy.Policy{Recommender: testCase.recommender}, LastUpstreamWrite: now.Add(-testCase.age)}
		a.Namespace = "shop"
		detector.handleAutoscalerChange(nil, a)
		if actual := detector.detectComponents(now, "shop").isRunning(); actual != testCase.expected || detector.detectComponents(now, "other").isRunning() || detector.detectComponents(now, "").isRunning() {
			t.Errorf("%s: expected suspension %t in namespace shop only, actual %t", name, testCase.expected, actual)
		}
	}
}

func TestRecordUsageIgnoresNodeClock(t *testing.T) {
	now, vpaPolicy := time.Now(), policy.New(&vpav1.VerticalPodAutoscalerSpec{})
	state := newAutoscalerState(now)
	recordSample := func(name string, milliCores int64, clockSkew time.Duration) {
		state.recordUsage(vpatest.NewRecord(vpatest.NewPod(name, resources.Amounts{1, 1}, now)), &store.Usage{
			Timestamp: inventory.NewTime(now.Add(clockSkew)), LastNewSampleAt: now, Window: time.Minute,
			Containers: []store.ContainerUsage{{Name: "app", CPU: milliCores * 1e6}},
		}, vpaPolicy)
	}
	recordSample("busy", 500, 0)
	recordSample("idle", 10, 30*24*time.Hour)
	if actual := state.findContainer("app").History.Recommend("app", 1, vpaPolicy.ForContainer("app"), now).Target[resources.CPU]; actual != 587 {
		t.Errorf("CPU target: expected 587m from the busy pod, actual %dm", actual)
	}
}
