package recommender

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

const (
	mi     = 1 << 20
	day    = 24 * time.Hour
	cpu    = resources.CPU
	memory = resources.Memory
)

var baseTime = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func newDefaultPolicy() *policy.Container {
	return policy.New(&vpav1.VerticalPodAutoscalerSpec{}).ForContainer("app")
}

// addConstantSamples adds a sample of usage every interval, from startTime to startTime+duration inclusive.
func addConstantSamples(h *History, pod PodKey, startTime time.Time, duration, interval time.Duration, usage resources.Amounts) *History {
	containerPolicy := newDefaultPolicy()
	for offset := time.Duration(0); offset <= duration; offset += interval {
		h.Observe(pod, Sample{Timestamp: startTime.Add(offset), Window: interval, Usage: usage}, containerPolicy)
	}
	return h
}

func computeRecommendation(h *History) Container {
	return h.Recommend("app", 1, newDefaultPolicy(), h.LastSeen())
}

func TestRecommendIsIndependentOfResolution(t *testing.T) {
	for length, expected := range map[time.Duration][2]int64{
		0: {25, resources.Max}, time.Hour: {559, 14675}, day: {585, 1174}, 8 * day: {586, 660},
	} {
		for _, interval := range []time.Duration{time.Minute, 15 * time.Second} {
			c := computeRecommendation(addConstantSamples(&History{}, 1, baseTime, length, interval, resources.Amounts{500, mi}))
			if actual := [2]int64{c.LowerBound[cpu], c.UpperBound[cpu]}; c.Target[cpu] != 587 || actual != expected {
				t.Errorf("%s sampled every %s: target %dm in %v, expected 587m in %v", length, interval, c.Target[cpu], actual, expected)
			}
		}
	}
}

func TestHistoryLengthCountsSampledMinutes(t *testing.T) {
	h := addConstantSamples(&History{}, 1, baseTime, 5*time.Minute-time.Second, time.Second, resources.Amounts{500, mi})
	addConstantSamples(h, 2, baseTime.Add(day), 5*time.Minute-time.Second, time.Second, resources.Amounts{500, mi})
	if actual := h.Length().Round(time.Second); actual != 10*time.Minute {
		t.Errorf("Length() = %s after two 5-minute runs, expected 10m", actual)
	}
}

func TestObserveCountsOverlappingAndLateSamplesOnce(t *testing.T) {
	var h History
	for _, second := range []int{60, 75, 75, 30} {
		h.Observe(1, Sample{Timestamp: baseTime.Add(time.Duration(second) * time.Second), Window: time.Minute}, newDefaultPolicy())
	}
	if h.SampledMinutes() != 1.25 {
		t.Errorf("Minutes() = %g, expected 1.25", h.SampledMinutes())
	}
}

func TestObserveUpdatesPeakAtSameTimestamp(t *testing.T) {
	h := addConstantSamples(&History{}, 1, baseTime, 0, time.Minute, resources.Amounts{500, mi})
	addConstantSamples(h, 1, baseTime, 0, time.Minute, resources.Amounts{4000, 512 * mi})
	if actual, expected := computeRecommendation(h).Target, (resources.Amounts{587, 628694953}); actual != expected {
		t.Errorf("target %v, expected %v", actual, expected)
	}
}

func TestRecommendDividesPodMinimumAmongContainers(t *testing.T) {
	h := addConstantSamples(&History{}, 1, baseTime, time.Hour, time.Minute, resources.Amounts{1, mi})
	for containerCount, expected := range map[int]resources.Amounts{1: {25, 250 * mi}, 2: {12, 125 * mi}, 5: {11, 50 * mi}} {
		if actual := h.Recommend("app", containerCount, newDefaultPolicy(), baseTime).Target; actual != expected {
			t.Errorf("target with %d containers is %v, expected %v", containerCount, actual, expected)
		}
	}
}

func TestRecommendUsesBriefMemoryPeak(t *testing.T) {
	h := addConstantSamples(&History{}, 1, baseTime, time.Hour, 15*time.Second, resources.Amounts{1, 100 * mi})
	addConstantSamples(h, 1, baseTime.Add(61*time.Minute), 0, 15*time.Second, resources.Amounts{1, 512 * mi})
	addConstantSamples(h, 1, baseTime.Add(62*time.Minute), time.Hour, 15*time.Second, resources.Amounts{1, 100 * mi})
	if actual := computeRecommendation(h).Target[memory]; actual != 628694953 {
		t.Errorf("memory target is %d, expected 628694953", actual)
	}
	addConstantSamples(h, 1, baseTime.Add(3*time.Hour), 5*day, time.Minute, resources.Amounts{1, 100 * mi})
	if actual := computeRecommendation(h).Target[memory]; actual != 250*mi {
		t.Errorf("memory target after 5 days is %d, expected 250Mi", actual)
	}
}

func TestRecommendClampsAllButUncappedTarget(t *testing.T) {
	containerPolicy := newDefaultPolicy()
	containerPolicy.Min, containerPolicy.Max, containerPolicy.ControlledResources = resources.Amounts{100}, resources.Amounts{400}, resources.Set{true, false}
	actual := addConstantSamples(&History{}, 1, baseTime, 0, time.Minute, resources.Amounts{500, mi}).Recommend("app", 1, containerPolicy, baseTime)
	expected := Container{Name: "app", LowerBound: resources.Amounts{100}, Target: resources.Amounts{400}, UpperBound: resources.Amounts{400}, UncappedTarget: resources.Amounts{587}}
	if actual != expected {
		t.Errorf("actual %+v, expected %+v", actual, expected)
	}
}

func TestOOMKillRaisesMemory(t *testing.T) {
	for name, h := range map[string]*History{
		"after a peak of 250Mi":   addConstantSamples(&History{}, 1, baseTime, 0, time.Minute, resources.Amounts{1, 250 * mi}),
		"before the first sample": {},
	} {
		if !h.ObserveOOMKill(1, baseTime, baseTime, 256*mi, newDefaultPolicy()) || h.ObserveOOMKill(1, baseTime, baseTime, 999*mi, newDefaultPolicy()) {
			t.Errorf("%s: expected ObserveOOMKill to return true, then false for the duplicate", name)
		}
		h.FlushDeletedPods(func(PodKey) bool { return false })
		if actual := computeRecommendation(h).Target[memory]; actual != 442809964 {
			t.Errorf("%s: memory target is %d, expected 442809964", name, actual)
		}
	}
}

func TestOOMKillDoesNotAffectCPU(t *testing.T) {
	var h History
	h.ObserveOOMKill(1, baseTime, baseTime, 256*mi, newDefaultPolicy())
	if actual := computeRecommendation(&h).Target[cpu]; actual != 0 {
		t.Errorf("CPU target without a sample is %dm, expected 0", actual)
	}
}

func TestOOMKillsDoNotCompound(t *testing.T) {
	var h History
	for i := range 10 {
		killedAt := baseTime.Add(time.Duration(i) * time.Minute)
		h.ObserveOOMKill(1, killedAt, killedAt, 256*mi, newDefaultPolicy())
	}
	if actual := computeRecommendation(&h).Target[memory]; actual != 442809964 {
		t.Errorf("memory target is %d, expected 442809964", actual)
	}
}

func TestOOMKillSetsMemoryFloorForOneInterval(t *testing.T) {
	var h History
	for pod := range PodKey(50) {
		addConstantSamples(&h, pod, baseTime, 0, time.Minute, resources.Amounts{1, 512 * mi})
	}
	h.ObserveOOMKill(1, baseTime, baseTime, 1000*mi, newDefaultPolicy())
	initialRecommendation, laterRecommendation := computeRecommendation(&h), h.Recommend("app", 1, newDefaultPolicy(), baseTime.Add(day+time.Second))
	if initialRecommendation.Target[memory] != 1200*mi || laterRecommendation.Target[memory] != 628694953 {
		t.Errorf("memory target is %d, and %d a day later; expected 1200Mi and 628694953", initialRecommendation.Target[memory], laterRecommendation.Target[memory])
	}
	if h.ObserveOOMKill(2, baseTime, baseTime.Add(2*day), 1000*mi, newDefaultPolicy()) {
		t.Error("ObserveOOMKill returned true for a 2-day-old OOM kill, expected false")
	}
}

func roundTripCheckpoint(t *testing.T, h *History) *vpav1.VerticalPodAutoscalerCheckpoint {
	t.Helper()
	var saved, decoded vpav1.VerticalPodAutoscalerCheckpoint
	if err := h.Save(&saved, h.LastSeen()); err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(saved)
	if err == nil {
		err = json.Unmarshal(encoded, &decoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &decoded
}

func mustLoadCheckpoint(t *testing.T, checkpoint *vpav1.VerticalPodAutoscalerCheckpoint) *History {
	t.Helper()
	h, err := Load(checkpoint)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestCheckpointPreservesOpenPeakAcrossRestarts(t *testing.T) {
	h := addConstantSamples(&History{}, 1, baseTime, time.Hour, time.Minute, resources.Amounts{500, 512 * mi})
	for range 30 {
		restarted := addConstantSamples(&History{}, 1, h.LastSeen().Add(time.Minute), 0, time.Minute, resources.Amounts{500, 10 * mi})
		restarted.Merge(mustLoadCheckpoint(t, roundTripCheckpoint(t, h)))
		h = restarted
	}
	if actual := computeRecommendation(h); actual.Target != (resources.Amounts{587, 628694953}) || actual.HistoryLength != 90*time.Minute {
		t.Errorf("actual %+v, expected target [587 628694953] and 90m of history", actual)
	}
}

func TestCheckpointPreventsDuplicateOOMKill(t *testing.T) {
	var h History
	h.ObserveOOMKill(1, baseTime, baseTime, 256*mi, newDefaultPolicy())
	restarted := mustLoadCheckpoint(t, roundTripCheckpoint(t, &h))
	if restarted.ObserveOOMKill(1, baseTime, baseTime, 442809964, newDefaultPolicy()) || computeRecommendation(restarted) != computeRecommendation(&h) {
		t.Errorf("actual %+v, expected %+v", computeRecommendation(restarted), computeRecommendation(&h))
	}
}

func TestSaveMatchesUpstreamFormat(t *testing.T) {
	status := roundTripCheckpoint(t, addConstantSamples(&History{}, 1, baseTime, day+59*time.Minute, time.Minute, resources.Amounts{500, 512 * mi})).Status
	finishedPeak := math.Exp2(float64(baseTime.Add(day).Sub(status.MemoryHistogram.ReferenceTimestamp.Time)) / float64(day))
	if status.Version != "v3" || status.TotalSamplesCount != 1500 || !status.FirstSampleStart.Time.Equal(baseTime) ||
		status.CPUHistogram.BucketWeights[25] != 10000 || status.MemoryHistogram.BucketWeights[26] != 10000 ||
		math.Abs(status.MemoryHistogram.TotalWeight-finishedPeak) > 1e-9 {
		t.Errorf("status is %+v, expected v3 with 1500 samples, CPU bucket 25, and memory bucket 26 with weight %g", status, finishedPeak)
	}
}

const upstreamCheckpoint = `{"metadata":{"annotations":{"autoscaling.plimsoll.dev/open-peaks":"{\"updated\":1,\"peaks\":{\"1\":[1772355600,9000000000,0]}}"}},
"status":{"version":"v3","lastUpdateTime":"2026-03-01T09:00:00Z","totalSamplesCount":23040,
"firstSampleStart":"2026-02-21T09:00:00Z","lastSampleStart":"2026-03-01T09:00:00Z",
"cpuHistogram":{"referenceTimestamp":"2026-02-21T00:00:00Z","totalWeight":137000.5,"bucketWeights":{"3":120,"25":10000}},
"memoryHistogram":{"referenceTimestamp":"2026-02-22T00:00:00Z","totalWeight":660.1,"bucketWeights":{"26":10000}}}}`

func TestLoadReadsUpstreamCheckpointAndIgnoresStaleAnnotation(t *testing.T) {
	var checkpoint vpav1.VerticalPodAutoscalerCheckpoint
	if err := json.Unmarshal([]byte(upstreamCheckpoint), &checkpoint); err != nil {
		t.Fatal(err)
	}
	actual := computeRecommendation(mustLoadCheckpoint(t, &checkpoint))
	if actual.Target != (resources.Amounts{587, 628694953}) || actual.LowerBound[cpu] != 586 || actual.UpperBound[cpu] != 660 {
		t.Errorf("actual %+v, expected target [587 628694953] and CPU bounds [586 660]", actual)
	}
	checkpoint.Status.Version = "v4"
	if _, err := Load(&checkpoint); err == nil {
		t.Error("Load accepted version v4, expected an error")
	}
}

func FuzzLoadYieldsOrderedBounds(f *testing.F) {
	f.Add([]byte(upstreamCheckpoint))
	f.Fuzz(func(t *testing.T, data []byte) {
		var checkpoint vpav1.VerticalPodAutoscalerCheckpoint
		if json.Unmarshal(data, &checkpoint) != nil {
			return
		}
		if h, err := Load(&checkpoint); err == nil {
			c := computeRecommendation(addConstantSamples(h, 1, baseTime, time.Minute, time.Minute, resources.Amounts{500, mi}))
			if !c.Target.IsAtLeast(c.LowerBound) || !c.UpperBound.IsAtLeast(c.Target) {
				t.Errorf("actual %+v, expected lower bound <= target <= upper bound", c)
			}
		}
	})
}
