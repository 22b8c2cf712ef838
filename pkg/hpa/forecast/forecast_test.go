package forecast

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

var startTime = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func TestSeriesKeepsHighestLevelOfEachRecentStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s series
		expected, lastIndex := map[int64]level{}, int64(0)
		for range rapid.IntRange(1, 30).Draw(t, "count") {
			index, l := rapid.Int64Range(0, 3*maxSteps).Draw(t, "index"), toLevel(rapid.Float64Range(0, 1e12).Draw(t, "demand"))
			s.raiseLevel(index, l)
			expected[index], lastIndex = max(expected[index], l), max(lastIndex, index)
		}
		for index, l := range expected {
			if index <= lastIndex-maxSteps {
				l = gapLevel
			}
			if actual := s.getLevel(index); actual != l || int64(len(s.levels)) > maxSteps {
				t.Fatalf("step %d of %d is %d, expected %d", index, len(s.levels), actual, l)
			}
		}
	})
}

func TestCheckpointKeepsDemandAndGapsWithin32KiB(t *testing.T) {
	var points []Point
	for i := range 2 * maxSteps {
		if i%100 != 50 {
			points = append(points, Point{startTime.Add(time.Duration(i) * Step), float64(i%3) * math.Pow(10, float64(i%18-3))})
		}
	}
	var saved, loaded Forecaster
	now := points[len(points)-1].Time
	saved.AddPoints(points, now)
	data := saved.Save(now)
	if err := loaded.Load(&data, now); err != nil {
		t.Fatal(err)
	}
	checkpoint := &v1alpha1.HorizontalAutoscalerCheckpoint{Data: loaded.Save(now)}
	encoded, _ := json.Marshal(checkpoint)
	actual, err := ReadPoints(checkpoint)
	expected := slices.DeleteFunc(points, func(p Point) bool { return now.Sub(p.Time) >= MaxLength })
	isClose := func(a, b Point) bool { return a.Time.Equal(b.Time) && math.Abs(a.Demand-b.Demand) <= 0.001*b.Demand }
	if err != nil || !slices.EqualFunc(actual, expected, isClose) || len(encoded) > 24<<10 {
		t.Errorf("%d points in %d bytes (%v), expected the last %d in 24 KiB, which leaves room for metadata", len(actual), len(encoded), err, len(expected))
	}
}

// The format is stored by users, so this data must never change.
func TestVersion1CheckpointIsReadable(t *testing.T) {
	var checkpoint v1alpha1.HorizontalAutoscalerCheckpoint
	if err := json.Unmarshal([]byte(`{"data": {"version": 1, "startTime": "2027-01-04T00:00:00Z", "demand": "QAAAAAABRAA="}}`), &checkpoint); err != nil {
		t.Fatal(err)
	}
	actual, err := ReadPoints(&checkpoint)
	expected := []Point{{startTime, 1}, {startTime.Add(2 * Step), 0}, {startTime.Add(3 * Step), 4}}
	if err != nil || !slices.EqualFunc(actual, expected, func(a, b Point) bool { return a.Time.Equal(b.Time) && a.Demand == b.Demand }) {
		t.Errorf("points = %v (%v), expected %v", actual, err, expected)
	}
}

func FuzzLoadedCheckpointGivesReplicasWithinBounds(f *testing.F) {
	f.Add(slices.Repeat([]byte{0x40, 0, 0x40, 0, 0x50, 0, 0, 0, 0, 1, 0xff, 0xff}, 100), int64(-90000), int32(600))
	f.Fuzz(func(t *testing.T, demand []byte, startOffset int64, leadTimeSeconds int32) {
		var forecaster Forecaster
		spec := &v1alpha1.HorizontalAutoscalerSpec{Forecast: &v1alpha1.Forecast{}}
		spec.MaxReplicas = 50
		forecaster.Configure(spec)
		data := &v1alpha1.CheckpointData{Version: 1, Demand: demand, LeadTimeSeconds: leadTimeSeconds, StartTime: metav1.Unix(startTime.Unix()+startOffset%(1<<36), 0)}
		if forecaster.Load(data, startTime) != nil {
			return
		}
		forecaster.observeDecision(&decision.Input{Now: startTime}, &decision.Result{Demand: &decision.Demand{Total: 1, PodTarget: 1, PodCapacity: 1.25}})
		if replicas := forecaster.computeReplicas(startTime); replicas < 0 || replicas > 50 || forecaster.Length() > MaxLength {
			t.Errorf("%d replicas from a history of %s", replicas, forecaster.Length())
		}
	})
}

func TestLeadTimerMeasuresOnlyScaleOutsThatFinish(t *testing.T) {
	var timer leadTimer
	for _, state := range [][3]int32{{0, 5, 2}, {9, 5, 5}, {10, 8, 5}, {12, 9, 5}, {17, 9, 8}, {20, 12, 9}, {21, 9, 9}, {30, 20, 9}, {200, 20, 20}} {
		timer.observeReplicas(startTime.Add(time.Duration(state[0])*time.Minute), state[1], state[2])
	}
	if expected := []time.Duration{7 * time.Minute}; !slices.Equal(timer.samples, expected) {
		t.Errorf("samples = %v, expected %v", timer.samples, expected)
	}
}

func TestSaturationDoesNotFillGap(t *testing.T) {
	var s series
	var r recorder
	for _, minute := range []int{0, 1, 90, 91} {
		r.addSample(&s, startTime.Add(time.Duration(minute)*time.Minute), &decision.Demand{Total: 8, PodTarget: 1, PodValue: 2})
	}
	if count := len(slices.DeleteFunc(s.levels, func(l level) bool { return l == gapLevel })); count != 2 {
		t.Errorf("%d steps have a level, expected the 2 that were measured", count)
	}
}

// The peak shrinks each day, so the forecast passes through the range in which it is kept but not switched on.
func TestCheckpointKeepsForecastState(t *testing.T) {
	newForecaster := func() *Forecaster {
		f := &Forecaster{}
		f.Configure(&v1alpha1.HorizontalAutoscalerSpec{Forecast: &v1alpha1.Forecast{LeadTime: "10m"}})
		f.size.maxReplicas, f.size.Demand = 100, decision.Demand{PodTarget: 10, PodCapacity: 12.5}
		return f
	}
	running, keptCount := newForecaster(), 0
	for index := range 28 * stepsPerDay {
		now, demand := startTime.Add(time.Duration(index)*Step), 400.0
		if index%stepsPerDay/stepsPerHour == 9 {
			demand = 800 - 400*float64(index)/float64(28*stepsPerDay)
		}
		if running.series.raiseLevel(toIndex(now), toLevel(demand)); index%stepsPerDay != 0 {
			continue
		}
		running.replayHistory(now)
		data := running.Save(now)
		isActiveAfterLoad := func() bool {
			restarted := newForecaster()
			if err := restarted.Load(&data, now); err != nil {
				t.Fatal(err)
			}
			restarted.replayHistory(now)
			return restarted.status.IsActive
		}
		if actual := isActiveAfterLoad(); actual != running.status.IsActive {
			t.Errorf("at %s, IsActive is %t after a restart, expected %t", now, actual, running.status.IsActive)
		}
		if data.IsWorthCost = false; isActiveAfterLoad() != running.status.IsActive {
			keptCount++
		}
	}
	if keptCount == 0 {
		t.Error("no day depends on the saved state")
	}
}
