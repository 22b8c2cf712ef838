package forecast

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// peakFraction is the fraction of the way from a cycle's lowest prediction to its highest at which a peak starts.
const peakFraction = 0.5

func formatPercent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }

func (f *Forecaster) buildStatus(now time.Time) *v1alpha1.ForecastStatus {
	status := &v1alpha1.ForecastStatus{LeadTimeSeconds: int32(f.leadTime.Seconds())}
	if f.best == nil {
		status.Reason, status.Message = v1alpha1.ForecastShortHistory, "a pattern needs three cycles of history: 3 hours, 3 days or 3 weeks"
		if f.size.PodTarget == 0 {
			status.Message = "the first metric has not been measured yet"
		}
		return status
	}
	replay := &v1alpha1.ForecastReplay{UnservedBefore: formatPercent(f.best.unservedBefore), UnservedAfter: formatPercent(f.best.unservedAfter), ExtraCost: formatPercent(f.best.extraCost)}
	status.Replay = replay
	outcome := fmt.Sprintf("in a replay, the %s forecast lowers unserved demand from %s to %s, for %s more replica-hours",
		strings.ToLower(f.best.pattern.name), replay.UnservedBefore, replay.UnservedAfter, replay.ExtraCost)
	switch {
	case f.isWorthCost:
		status.IsActive, status.Reason, status.Message = !f.isObserving, v1alpha1.ForecastActive, outcome
		if status.Pattern, status.NextPeak = f.best.pattern.name, f.findNextPeak(now); f.isObserving {
			status.Reason, status.Message = v1alpha1.ForecastObserving, outcome+"; spec.forecast.mode is Observe, so it is not applied"
		}
	case f.Length() < time.Duration((minCycles+1)*stepsPerDay)*Step:
		status.Reason, status.Message = v1alpha1.ForecastShortHistory, "no hourly pattern is worth its cost, and a daily one needs 3 days of history"
	case !f.hasShortfall:
		status.Reason, status.Message = v1alpha1.ForecastNoShortfall, "in a replay, reacting to the metric leaves under "+formatPercent(minGain)+" of the demand unserved"
	default:
		status.Reason, status.Message = v1alpha1.ForecastNotWorthCost, "no pattern prevents enough for its cost: "+outcome
		if f.Length() < time.Duration((minCycles+1)*7*stepsPerDay)*Step {
			status.Message += "; a weekly pattern needs 3 weeks of history"
		}
	}
	return status
}

// findNextPeak returns the next rise of the prediction above peakFraction of its range, or nil.
func (f *Forecaster) findNextPeak(now time.Time) *v1alpha1.PredictedPeak {
	start, replicas := toIndex(now), make([]float64, f.best.pattern.period+1)
	for i := range replicas {
		replicas[i] = f.size.countForecastReplicas(f.predictor.predictLevel(f.best.pattern, start+int64(i), 0))
	}
	threshold := slices.Min(replicas) + peakFraction*(slices.Max(replicas)-slices.Min(replicas))
	for i := 1; i < len(replicas); i++ {
		if replicas[i-1] <= threshold && replicas[i] > threshold {
			peak := &v1alpha1.PredictedPeak{Time: metav1.NewTime(toTime(start + int64(i)))}
			for ; i < len(replicas) && replicas[i] > threshold; i++ {
				peak.Replicas = max(peak.Replicas, int32(replicas[i]))
			}
			return peak
		}
	}
	return nil
}
