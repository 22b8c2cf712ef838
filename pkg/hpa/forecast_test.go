package hpa

import (
	"context"
	"sync"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// fakeHistories stores one checkpoint, and serves four days with a daily peak of 1 core that starts an hour after startTime.
type fakeHistories struct {
	mu                     sync.Mutex
	data                   *v1alpha1.CheckpointData
	writeCount, queryCount int
	// failuresLeft is the number of further calls of any kind that fail.
	failuresLeft int
	startTime    time.Time
}

func (h *fakeHistories) lockAndInjectError() error {
	h.mu.Lock()
	if h.failuresLeft--; h.failuresLeft >= 0 {
		return errInjected
	}
	return nil
}

func (h *fakeHistories) GetCheckpoint(context.Context, hpacache.Key) (*v1alpha1.CheckpointData, error) {
	err := h.lockAndInjectError()
	defer h.mu.Unlock()
	return h.data, err
}

func (h *fakeHistories) ApplyCheckpoint(_ context.Context, _ hpacache.Key, _ types.UID, data *v1alpha1.CheckpointData) error {
	err := h.lockAndInjectError()
	defer h.mu.Unlock()
	if err == nil {
		h.data, h.writeCount = data, h.writeCount+1
	}
	return err
}

func (h *fakeHistories) QueryDemand(context.Context, *hpacache.Autoscaler, *workload.Workload, time.Time, time.Time) (points []forecast.Point, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.queryCount++; h.queryCount == 1 {
		return nil, errInjected
	}
	for age := forecast.Step; age <= 4*24*time.Hour; age += forecast.Step {
		point := forecast.Point{Time: h.startTime.Add(-age), Demand: 0.2}
		if hour := int(point.Time.Sub(h.startTime.Add(-5*24*time.Hour)).Hours()) % 24; hour == 1 {
			point.Demand = 1
		}
		points = append(points, point)
	}
	return points, nil
}

func (h *fakeHistories) getCounts() [2]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return [2]int{h.writeCount, h.queryCount}
}

// startForecast creates a workload at its target whose autoscaler has a forecast, and starts a controller that runs until stop.
func (f *fixture) startForecast(histories *fakeHistories, mode v1alpha1.Mode) (stop func()) {
	f.config.Checkpoints, f.getMillicores = histories, func(*inventory.Pod) int64 { return targetMillicores }
	if f.config.Autoscalers.Get(hpacache.Key{Namespace: namespace, Name: "web"}) == nil {
		f.createDeployment("web")
		autoscaler := newAutoscaler("web", "web")
		autoscaler.Spec.Forecast = &v1alpha1.Forecast{Mode: mode, LeadTime: "10m"}
		f.autoscalers.Apply(autoscaler)
	}
	f.config.Workloads.WatchAllKinds(f.t.Context())
	ctx, cancel := context.WithCancel(f.t.Context())
	go Run(ctx, f.config)
	advanceTime(time.Minute)
	return func() {
		cancel()
		advanceTime(time.Second)
	}
}

func TestForecastIsSeededSavedAndAppliedAfterRestart(t *testing.T) {
	for mode, expectedReplicas := range map[v1alpha1.Mode]int32{v1alpha1.ModeScale: 9, v1alpha1.ModeObserve: initialReplicas} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			histories := &fakeHistories{startTime: time.Now(), failuresLeft: 2}
			f.config.PastDemand = histories
			stop := f.startForecast(histories, mode)
			assertEqual(t, "writes and queries after the import", [2]int{1, 2}, histories.getCounts())
			assertEqual(t, "next peak", histories.startTime.Add(time.Hour).Unix(), f.getStatus("web").Forecast.NextPeak.Time.Unix())
			advanceTime(20 * time.Minute)
			stop()
			assertEqual(t, "writes and queries after a shutdown", [2]int{2, 2}, histories.getCounts())

			f.startForecast(histories, mode)
			advanceTime(25 * time.Minute)
			f.assertReplicas("web", initialReplicas)
			advanceTime(5 * time.Minute)
			f.assertReplicas("web", expectedReplicas)
			assertEqual(t, "queries", 2, histories.getCounts()[1])
		})
	}
}

func TestForecastReplacesOnlyCheckpointsThatItCanRead(t *testing.T) {
	for name, testCase := range map[string]struct {
		data                  v1alpha1.CheckpointData
		isReplaced, hasEvents bool
	}{
		"a later version": {v1alpha1.CheckpointData{Version: 2}, false, true},
		"corrupt demand":  {v1alpha1.CheckpointData{Version: 1, Source: "Deployment/web: cpu", Demand: []byte{1}}, false, true},
		"another metric":  {v1alpha1.CheckpointData{Version: 1, Source: "Deployment/web: memory", Demand: make([]byte, 2000)}, true, false},
	} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			histories := &fakeHistories{data: &testCase.data}
			stop := f.startForecast(histories, v1alpha1.ModeScale)
			advanceTime(2 * time.Hour)
			stop()
			writeCount := histories.getCounts()[0]
			assertEqual(t, name+": is replaced", testCase.isReplaced, writeCount > 0)
			assertEqual(t, name+": has at most one write in 30 minutes, and a last one", true, writeCount <= 5)
			assertEqual(t, name+": has events", testCase.hasEvents, f.countEvents("FailedForecastHistory") > 0)
			assertEqual(t, name+": reason", v1alpha1.ForecastShortHistory, f.getStatus("web").Forecast.Reason)
		})
	}
}

func TestForecastStartsNewHistoryWhenQueryChanges(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		c, object := newLeaderController(t.Context(), f.config), hpacache.Autoscaler{}
		object.Spec.Forecast = &v1alpha1.Forecast{}
		object.Spec.Metrics = []autoscalingv2.MetricSpec{{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "jobs"}}}}
		s := newAutoscalerState(&object, c.options.Settings)
		applyQuery := func(query string) *forecastState {
			edited := object
			edited.Annotations = map[string]string{v1alpha1.QueryAnnotationPrefix + "jobs": query}
			s.setObject(&edited, c.options.Settings)
			c.updateForecastState(s)
			return s.forecast.Load()
		}
		initial := applyQuery("sum(increase(x[1m]))")
		assertEqual(t, "history is kept after reformatting", true, applyQuery("sum(\n  increase(x[1m])\n)") == initial)
		assertEqual(t, "source is kept after an edit", false, applyQuery("sum(rate(x[1m]))").source == initial.source)
	})
}
