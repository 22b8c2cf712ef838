// Package forecast learns the recurring peaks of a workload's total demand, and requests replicas ahead of them.
//
// Invariants:
//   - A forecast applies only while a replay of the recent history shows that it is worth its cost.
//   - A period without samples is a gap, never zero demand.
//   - The history takes two bytes for each Step, for at most MaxLength.
//
// The package reads no clock and makes no API calls. A Forecaster is not safe for concurrent use.
package forecast

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// The history is replayed after each twelfth of its length, within these bounds.
const (
	minReplayInterval = time.Hour
	maxReplayInterval = 4 * time.Hour
)

// Forecaster holds the history and the forecast of one autoscaler.
type Forecaster struct {
	series    series
	recorder  recorder
	leadTimer leadTimer
	size      workloadSize

	isObserving bool
	// fixedLeadTime is zero, and zone nil, unless the spec sets them.
	fixedLeadTime time.Duration
	zone          *time.Location

	// wasWorthCost is from the checkpoint, until its history has been replayed.
	wasWorthCost bool

	// The remaining fields are the result of the last replay.
	nextReplayAt time.Time
	predictor    predictor
	leadTime     time.Duration
	// best is nil if no pattern could be replayed.
	best                      *replayResult
	isWorthCost, hasShortfall bool
	status                    *v1alpha1.ForecastStatus
}

// Configure applies spec, which must have a forecast. It ignores an invalid lead time or zone, which the CRD rejects.
func (f *Forecaster) Configure(spec *v1alpha1.HorizontalAutoscalerSpec) {
	f.size.minReplicas, f.size.maxReplicas = ptr.Deref(spec.MinReplicas, 1), spec.MaxReplicas
	f.isObserving, f.zone, f.nextReplayAt = spec.Forecast.Mode == v1alpha1.ModeObserve, nil, time.Time{}
	leadTime, _ := duration.Parse(spec.Forecast.LeadTime)
	f.fixedLeadTime = min(max(leadTime, 0), maxLeadTime)
	if name := strings.TrimSpace(spec.Forecast.TimeZone); name != "" {
		f.zone, _ = time.LoadLocation(name)
	}
}

// Decide is decision.Decide with input.ForecastReplicas raised to the forecast. It also records the demand.
func (f *Forecaster) Decide(rules *decision.Rules, input *decision.Input, history *decision.History) *decision.Result {
	input.ForecastReplicas = max(input.ForecastReplicas, f.computeReplicas(input.Now))
	result := decision.Decide(rules, input, history)
	f.observeDecision(input, result)
	// The first measurement after a restart can activate the forecast, and must not scale down without it.
	if replicas := f.computeReplicas(input.Now); replicas > input.ForecastReplicas {
		input.ForecastReplicas = replicas
		return decision.Decide(rules, input, history)
	}
	return result
}

// observeDecision records the demand and the lead time, and replays the history when that is due.
func (f *Forecaster) observeDecision(input *decision.Input, result *decision.Result) {
	f.leadTimer.observeReplicas(input.Now, input.Replicas, result.ReadyPodCount)
	if demand := result.Demand; demand != nil && demand.PodTarget > 0 {
		if f.size.PodTarget == 0 {
			f.nextReplayAt = time.Time{}
		}
		f.size.Demand = *demand
		f.recorder.addSample(&f.series, input.Now, demand)
	}
	if remaining := f.nextReplayAt.Sub(input.Now); remaining <= 0 || remaining > maxReplayInterval {
		f.replayHistory(input.Now)
	} else if peak := f.status.NextPeak; peak != nil && !peak.Time.After(input.Now) {
		f.status = f.buildStatus(input.Now)
	}
}

// computeReplicas returns the replica count that the forecast requires at time now, or zero.
func (f *Forecaster) computeReplicas(now time.Time) int32 {
	if !f.isWorthCost || f.isObserving {
		return 0
	}
	predicted := f.predictor.predictLevel(f.best.pattern, toIndex(now), countSteps(f.leadTime))
	if predicted == gapLevel {
		return 0
	}
	return int32(f.size.countForecastReplicas(predicted))
}

// Status returns an immutable status, or nil before the first Decide.
func (f *Forecaster) Status() *v1alpha1.ForecastStatus { return f.status }

// Length returns the period from the first step of the history to its last.
func (f *Forecaster) Length() time.Duration { return time.Duration(len(f.series.levels)) * Step }

// AddPoints fills the gaps of the history up to time now.
func (f *Forecaster) AddPoints(points []Point, now time.Time) {
	var past series
	for _, p := range points {
		if !p.Time.After(now) {
			past.raiseLevel(toIndex(p.Time), toLevel(p.Demand))
		}
	}
	f.series.fillGaps(&past, toIndex(now))
	f.nextReplayAt = time.Time{}
}

func (f *Forecaster) replayHistory(now time.Time) {
	f.nextReplayAt = now.Add(min(max(f.Length()/12, minReplayInterval), maxReplayInterval))
	f.leadTime = cmp.Or(f.fixedLeadTime, f.leadTimer.computeMedian(), defaultLeadTime)
	zones := listCommonZones()
	if f.zone != nil {
		zones = []*time.Location{f.zone}
	}
	f.predictor = predictor{&f.series, listClockChanges(zones, now.Add(-MaxLength), now.Add(MaxLength)), f.zone != nil}

	margin := 1.0
	if f.isWorthCost || f.wasWorthCost {
		margin = keepMargin
	}
	f.best, f.isWorthCost, f.hasShortfall = nil, false, false
	f.wasWorthCost = f.wasWorthCost && f.size.PodTarget == 0
	for _, pattern := range patterns {
		if f.size.PodTarget == 0 {
			break
		}
		result := f.predictor.replayPattern(pattern, &f.size, countSteps(f.leadTime), cmp.Or(f.leadTimer.computeMedian(), f.leadTime))
		if result == nil {
			continue
		}
		f.hasShortfall = f.hasShortfall || result.unservedBefore >= minGain
		if isWorthCost := result.isWorthCost(margin); f.best == nil || isWorthCost && !f.isWorthCost || isWorthCost == f.isWorthCost && result.computeNetGain() >= f.best.computeNetGain() {
			f.best, f.isWorthCost = result, isWorthCost
		}
	}
	f.status = f.buildStatus(now)
}
