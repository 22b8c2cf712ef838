package simulate

import (
	"math"
	"strconv"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
)

// bucket summarizes the consecutive steps in one column of a plot.
type bucket struct {
	// demand is the highest demand, and capacity is the capacity in the same step.
	demand, capacity float64
	minDemand        float64
	// shortfall is the highest excess of demand over capacity in any step.
	shortfall float64
}

// downsample returns exactly count buckets. A timeline with fewer steps repeats them.
func downsample(timeline []simulator.Snapshot, count int) []bucket {
	buckets := make([]bucket, count)
	for i := range buckets {
		b, start := &buckets[i], i*len(timeline)/count
		b.minDemand = timeline[start].Demand
		for _, s := range timeline[start:max(start+1, (i+1)*len(timeline)/count)] {
			if s.Demand >= b.demand {
				b.demand, b.capacity = s.Demand, s.Capacity
			}
			b.minDemand, b.shortfall = min(b.minDemand, s.Demand), max(b.shortfall, s.Demand-s.Capacity)
		}
	}
	return buckets
}

// scale is the range of the vertical axes that all plots of a report share.
type scale struct{ maxValue, maxShortfall float64 }

// computeScale rounds maxValue up to a value whose half is also a short label.
func computeScale(results []Result) (s scale) {
	for _, result := range results {
		for _, buckets := range [][]bucket{result.chartBuckets, result.svgBuckets} {
			for _, b := range buckets {
				s.maxValue, s.maxShortfall = max(s.maxValue, b.demand, b.capacity), max(s.maxShortfall, b.shortfall)
			}
		}
	}
	if s.maxValue == 0 {
		return scale{maxValue: 1}
	}
	unit := math.Pow(10, math.Floor(math.Log10(s.maxValue)))
	if s.maxValue < 2*unit {
		unit /= 5
	}
	s.maxValue = math.Ceil(s.maxValue/unit) * unit
	return s
}

// formatAmount returns value with three significant digits and a decimal suffix of Kubernetes quantities.
func formatAmount(value float64) string {
	suffixes := []string{"", "k", "M", "G", "T", "P"}
	for ; value >= 999.5 && len(suffixes) > 1; value /= 1000 {
		suffixes = suffixes[1:]
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + suffixes[0]
}
