// Package combined simulates horizontal and vertical scaling of one resource in virtual time, with the product's
// decision functions. Pods are resized in place.
package combined

import (
	"fmt"
	"math"
	"slices"

	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/bench/traces"
)

const (
	// sizeError is the factor by which the initial request is too large or too small.
	sizeError = 8
	// idleUsage is a fifth of a pod's usage at the target, in millicores.
	idleUsage = 120
)

// comparison holds the runs of one trace and idle usage.
type comparison struct {
	fromLarge, fromSmall outcome
	// These have a fixed request: idealRequest, the one that fromLarge has converged to, and its initial one.
	wellSized, sameSize, oversized outcome
	upstream                       outcome
}

func compare(t trace, idle int64) comparison {
	c := comparison{
		fromLarge: simulate(t, scenario{sizedByDemand, idealRequest * sizeError, idle}),
		fromSmall: simulate(t, scenario{sizedByDemand, idealRequest / sizeError, idle}),
		wellSized: simulate(t, scenario{fixedRequest, idealRequest, idle}),
		oversized: simulate(t, scenario{fixedRequest, idealRequest * sizeError, idle}),
		upstream:  simulate(t, scenario{sizedByUsage, idealRequest, idle}),
	}
	c.sameSize = simulate(t, scenario{fixedRequest, c.fromLarge.requests[0], idle})
	return c
}

// computeMaxSpread returns the highest ratio of the two runs' requests, less one.
func (c comparison) computeMaxSpread() (maxSpread float64) {
	spreads := make([]float64, len(c.fromLarge.requests))
	for i, large := range c.fromLarge.requests {
		small := c.fromSmall.requests[i]
		spreads[i] = float64(max(large, small))/float64(min(large, small)) - 1
	}
	return slices.Max(spreads)
}

func (o outcome) computeUnservedPercent() float64 { return 100 * o.unservedLoad / o.load }

// Run simulates each CSV file in traceDirectory, with and without idle usage.
func Run(traceDirectory string) ([]*report.Result, error) {
	files, err := traces.ReadDirectory(traceDirectory)
	if err != nil {
		return nil, err
	}
	result := &report.Result{Name: "combined", Title: "Trace, idle usage", Conditions: "Simulated in virtual time, without randomness."}
	for _, file := range files {
		t, err := interpolateTrace(file.Points)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		for _, idle := range []int64{0, idleUsage} {
			compare(t, idle).record(result, fmt.Sprintf("%s, %dm", file.Name, idle))
		}
	}
	return []*report.Result{result}, nil
}

func (c comparison) record(result *report.Result, name string) {
	recordValue := func(aspect string, unit report.Unit, value float64) {
		result.Record(report.Plimsoll, report.Metric{Name: name, Aspect: aspect, Unit: unit}, value)
	}
	round := func(value float64) float64 { return math.Round(1000*value) / 1000 }
	requests := c.fromLarge.requests
	recordValue("Request after 3 days", report.Cores, float64(requests[0])/1000)
	recordValue("Widest gap to the undersized start", report.PercentChange, math.Round(100*c.computeMaxSpread()))
	recordValue("Lowest later", report.Cores, float64(slices.Min(requests))/1000)
	recordValue("Highest later", report.Cores, float64(slices.Max(requests))/1000)
	recordValue("Changes", report.Count, float64(c.fromLarge.changeCount))
	recordValue("Core-hours against horizontal alone", report.PercentChange, math.Round(100*(c.fromLarge.coreHours/c.oversized.coreHours-1)))
	recordValue("Unserved %", report.Count, round(c.fromLarge.computeUnservedPercent()))
	recordValue("Fixed at that request", report.Count, round(c.sameSize.computeUnservedPercent()))
	recordValue("Fixed at 1,000m", report.Count, round(c.wellSized.computeUnservedPercent()))
	recordValue("Upstream's last request", report.Cores, float64(c.upstream.requests[len(requests)-1])/1000)
}
