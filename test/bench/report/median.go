package report

import (
	"fmt"
	"slices"
)

// MergeRuns returns one result for each name in results, with the median and the range of each value over its runs.
func MergeRuns(results []*Result) (merged []*Result) {
	runsByName := map[string][]*Result{}
	for _, result := range results {
		runsByName[result.Name] = append(runsByName[result.Name], result)
	}
	for _, result := range results {
		if runs := runsByName[result.Name]; runs[0] == result {
			merged = append(merged, mergeCase(runs))
		}
	}
	return merged
}

func mergeCase(runs []*Result) *Result {
	if len(runs) == 1 {
		return runs[0]
	}
	merged := *runs[0]
	merged.RunCount, merged.Measurements = len(runs), nil
	for _, first := range runs[0].Measurements {
		measurement := Measurement{Metric: first.Metric, Values: map[Variant]float64{}, Ranges: map[Variant][2]float64{}}
		for variant := range first.Values {
			var values []float64
			for _, run := range runs {
				if value, isMeasured := run.FindMeasurement(first.Name, first.Aspect).Values[variant]; isMeasured {
					values = append(values, value)
				}
			}
			measurement.Values[variant], measurement.Ranges[variant] = ComputeMedian(values), [2]float64{slices.Min(values), slices.Max(values)}
		}
		for _, run := range runs {
			if ratio, hasRatio := run.FindMeasurement(first.Name, first.Aspect).Ratio(); hasRatio {
				measurement.RunRatios = append(measurement.RunRatios, ratio)
			}
		}
		if len(measurement.RunRatios) < len(runs) {
			measurement.RunRatios = nil
		}
		merged.Measurements = append(merged.Measurements, measurement)
	}
	return &merged
}

// formatConditions returns the paragraph below a result's tables.
func (r *Result) formatConditions() string {
	if r.RunCount > 1 {
		return fmt.Sprintf("%s Each value is the median of %d runs, with their range.\n", r.Conditions, r.RunCount)
	}
	return r.Conditions + "\n"
}

// ComputeMedian returns the median of values, which must not be empty.
func ComputeMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
