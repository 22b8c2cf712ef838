// Package forecasts replays demand traces against a spec with and without spec.forecast.
package forecasts

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/bench/traces"
)

const (
	podTarget = 10
	// usualPeak is the 95th percentile of a scaled trace.
	usualPeak      = 20 * podTarget
	learningPeriod = 7 * 24 * time.Hour
	bisectionCount = 7
)

// workload is a first metric, with a verb for its target, and the demand that one pod can serve.
type workload struct {
	name, metricFormat string
	podCapacity        float64
	isMetricCapped     bool
}

const podsMetricFormat = "{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: '%.3f'}}}"

var workloads = []workload{
	{"requests", podsMetricFormat, 12.5, false},
	{"served requests", podsMetricFormat, 12.5, true},
	{"CPU", "{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: '%.3f'}}}", podTarget / 0.6, true},
}

// Run replays each CSV file in traceDirectory for each kind of metric.
func Run(ctx context.Context, traceDirectory string) ([]*report.Result, error) {
	allTraces, err := traces.ReadDirectory(traceDirectory)
	if err != nil {
		return nil, err
	}
	result := &report.Result{Name: "forecast", Title: "Trace, metric", Conditions: "Simulated in virtual time, without randomness."}
	for _, trace := range allTraces {
		for _, w := range workloads {
			if err := w.compare(ctx, scaleDemand(trace.Points), result, trace.Name+", "+w.name); err != nil {
				return nil, fmt.Errorf("%s: %w", trace.Name, err)
			}
		}
	}
	return []*report.Result{result}, nil
}

func scaleDemand(points []forecast.Point) []forecast.Point {
	demands, scaled := make([]float64, len(points)), slices.Clone(points)
	for i, point := range points {
		demands[i] = point.Demand
	}
	slices.Sort(demands)
	for i := range scaled {
		scaled[i].Demand *= usualPeak / demands[len(demands)*95/100]
	}
	return scaled
}

func (w workload) compare(ctx context.Context, points []forecast.Point, result *report.Result, name string) error {
	without, err := w.replay(ctx, points, podTarget, nil)
	if err != nil {
		return err
	}
	with, err := w.replay(ctx, points, podTarget, &v1alpha1.Forecast{})
	if err != nil {
		return err
	}
	recordValue := func(aspect string, unit report.Unit, fraction float64) {
		result.Record(report.Plimsoll, report.Metric{Name: name, Aspect: aspect, Unit: unit}, math.Round(1e5*fraction)/1e3)
	}
	recordValue("Unserved % without", report.Count, without.UnservedFraction)
	recordValue("With the forecast", report.Count, with.UnservedFraction)
	recordValue("Replica-hours", report.PercentChange, with.ReplicaHours/without.ReplicaHours-1)
	atEqualCost := without
	if with.ReplicaHours > without.ReplicaHours {
		atEqualCost, err = w.replayAtCost(ctx, points, with.ReplicaHours)
	}
	recordValue("Unserved % with a lower target at that cost", report.Count, atEqualCost.UnservedFraction)
	return err
}

// replayAtCost returns the score of the highest target that takes at least replicaHours without a forecast.
func (w workload) replayAtCost(ctx context.Context, points []forecast.Point, replicaHours float64) (simulator.Score, error) {
	low, high := podTarget/2.0, float64(podTarget)
	for range bisectionCount {
		middle := (low + high) / 2
		score, err := w.replay(ctx, points, middle, nil)
		if err != nil {
			return score, err
		}
		if score.ReplicaHours >= replicaHours {
			low = middle
		} else {
			high = middle
		}
	}
	return w.replay(ctx, points, low, nil)
}

func (w workload) replay(ctx context.Context, points []forecast.Point, target float64, forecastSpec *v1alpha1.Forecast) (simulator.Score, error) {
	spec := v1alpha1.HorizontalAutoscalerSpec{Forecast: forecastSpec}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{maxReplicas: 100, metrics: ["+w.metricFormat+"]}", target), &spec); err != nil {
		return simulator.Score{}, err
	}
	result, err := simulator.Replay(ctx, points, simulator.Options{
		Spec: &spec, PodCapacity: w.podCapacity, IsMetricCapped: w.isMetricCapped, StartupTime: 10 * time.Minute, Excluded: learningPeriod,
	})
	if err != nil {
		return simulator.Score{}, err
	}
	return result.Score, nil
}
