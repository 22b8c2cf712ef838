package combined

import (
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
)

// trace is a demand at each step of the simulation, as a multiple of its 95th percentile.
type trace []float64

// newTrace samples computeDemand for duration.
func newTrace(duration time.Duration, computeDemand func(elapsed time.Duration) float64) trace {
	t := make(trace, duration/step)
	for i := range t {
		t[i] = computeDemand(time.Duration(i) * step)
	}
	percentile := slices.Sorted(slices.Values(t))[len(t)*95/100]
	for i := range t {
		t[i] /= percentile
	}
	return t
}

// interpolateTrace samples points, which ascend in time, with linear interpolation.
func interpolateTrace(points []forecast.Point) (trace, error) {
	length := points[len(points)-1].Time.Sub(points[0].Time)
	if length < 2*convergenceTime {
		return nil, fmt.Errorf("the trace must span at least %s", 2*convergenceTime)
	}
	return newTrace(length, func(elapsed time.Duration) float64 {
		now := points[0].Time.Add(elapsed)
		i, isExact := slices.BinarySearchFunc(points, now, func(p forecast.Point, t time.Time) int { return p.Time.Compare(t) })
		if isExact {
			return points[i].Demand
		}
		before, after := points[i-1], points[i]
		return before.Demand + (after.Demand-before.Demand)*now.Sub(before.Time).Seconds()/after.Time.Sub(before.Time).Seconds()
	}), nil
}
