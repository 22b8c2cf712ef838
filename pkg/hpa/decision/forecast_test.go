package decision

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestForecastNeverLowersDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SampledFrom([]string{"", "burst: {}, ", "burst: {}, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}, "}).Draw(t, "fields")
		podCount := drawInt(t, "podCount", 1, 10)
		f := newFixture(t, fields+"forecast: {}", int32(podCount), newPods(podCount, rapid.SampledFrom([]int64{100, 500, 700, 1000}).Draw(t, "milliCPU"), setCPULimit))
		f.history.Observe(&f.input)
		without := Decide(f.rules, &f.input, f.history).DesiredReplicas
		f.input.ForecastReplicas = int32(drawInt(t, "forecastReplicas", 1, 100))
		if with := Decide(f.rules, &f.input, f.history).DesiredReplicas; with < without {
			t.Fatalf("%d replicas with the forecast, and %d without", with, without)
		}
	})
}

func TestDemandOfWarmingPodsIsEstimatedOrUnknown(t *testing.T) {
	measureDemand := func(warmingCount int) *Demand {
		return newFixture(t, "warmUpSeconds: 600, forecast: {}", 20, newPods(20-warmingCount, 500), newPods(warmingCount, 900, withAge(6*time.Minute))).decideAndApply().Demand
	}
	if demand := measureDemand(4); demand == nil || demand.Total != 10 {
		t.Errorf("with 4 of 20 pods warming up, the demand is %+v, expected 10 cores", demand)
	}
	if demand := measureDemand(16); demand != nil {
		t.Errorf("with 16 of 20 pods warming up, the demand is %+v, expected none", demand)
	}
}
