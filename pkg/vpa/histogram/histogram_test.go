package histogram

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

type sample struct {
	Value, Weight float64
	Minute        int
}

func (s sample) timestamp() time.Time { return epoch.Add(time.Duration(s.Minute) * time.Minute) }

func newSampleGenerator(days int) *rapid.Generator[[]sample] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) sample {
		return sample{
			Value:  rapid.Float64Range(0, 90000).Draw(t, "value"),
			Weight: rapid.Float64Range(0.1, 1).Draw(t, "weight"),
			Minute: rapid.IntRange(0, days*1440).Draw(t, "minute"),
		}
	}), 1, 60)
}

func buildHistogram(samples []sample) *Histogram {
	var h Histogram
	for _, s := range samples {
		h.Add(s.Value, s.Weight, s.timestamp())
	}
	return &h
}

// computeExactPercentile is the reference implementation: it sorts the samples and accumulates their decayed weights.
func computeExactPercentile(samples []sample, fraction float64) float64 {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a.Value, b.Value) })
	computeWeight := func(s sample) float64 { return s.Weight * math.Exp2(float64(s.Minute)/1440) }
	var total, sum float64
	for _, s := range sorted {
		total += computeWeight(s)
	}
	for _, s := range sorted {
		if sum += computeWeight(s); sum >= fraction*total {
			return s.Value
		}
	}
	return sorted[len(sorted)-1].Value
}

// checkPercentile allows an error of tolerance in the fraction, and of one bucket upward in the value.
func checkPercentile(t *rapid.T, h *Histogram, samples []sample, tolerance float64) {
	fraction := rapid.Float64Range(0.05, 0.99).Draw(t, "fraction")
	low, high := computeExactPercentile(samples, fraction-tolerance), computeExactPercentile(samples, fraction+tolerance)*(1+bucketGrowthRate)+1
	if actual := h.ComputePercentile(fraction); actual < low*(1-1e-9) || actual > high*(1+1e-9) {
		t.Fatalf("Percentile(%g) = %g, expected %g to %g", fraction, actual, low, high)
	}
}

func TestPercentileIsWithinOneBucketOfExactValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := newSampleGenerator(8).Draw(t, "samples")
		checkPercentile(t, buildHistogram(samples), samples, 1e-9)
	})
}

func TestPercentileIsAccurateAfterRebase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := newSampleGenerator(700).Draw(t, "samples")
		checkPercentile(t, buildHistogram(samples), samples, 0.01)
	})
}

func TestPercentileIsMonotonic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := buildHistogram(newSampleGenerator(30).Draw(t, "samples"))
		for percent := range 100 {
			if a, b := h.ComputePercentile(float64(percent)/100), h.ComputePercentile(float64(percent+1)/100); a > b {
				t.Fatalf("P%d = %g, expected at most the next percentile, %g", percent, a, b)
			}
		}
	})
}

func TestMergeEqualsAddingEverySample(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := newSampleGenerator(8).Draw(t, "a"), newSampleGenerator(8).Draw(t, "b")
		h, other := buildHistogram(a), buildHistogram(b)
		h.Merge(other)
		checkPercentile(t, h, slices.Concat(a, b), 1e-9)
		checkPercentile(t, other, b, 1e-9)
	})
}

func TestSnapshotPreservesPercentilesAndDecay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := newSampleGenerator(8).Draw(t, "before"), newSampleGenerator(8).Draw(t, "after")
		h, err := Load(buildHistogram(before).Save())
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range after {
			h.Add(s.Value, s.Weight, s.timestamp())
		}
		checkPercentile(t, &h, slices.Concat(before, after), 0.005)
	})
}

func TestCloneIsIndependent(t *testing.T) {
	h := buildHistogram([]sample{{Value: 10, Weight: 1}, {Value: 50, Weight: 2}})
	clone := h.Clone()
	clone.Add(10, 100, epoch)
	if h.ComputePercentile(0.5) < 50 || clone.ComputePercentile(0.5) > 12 {
		t.Errorf("medians are %g and %g, expected about 50 and 10", h.ComputePercentile(0.5), clone.ComputePercentile(0.5))
	}
}

func TestPercentileHandlesEdgeCases(t *testing.T) {
	for name, tc := range map[string]struct {
		samples  []sample
		expected float64
	}{
		"empty histogram returns zero":         {nil, 0},
		"zero-weight sample is ignored":        {[]sample{{Value: 7}}, 0},
		"value below 1 is in the first bucket": {[]sample{{Value: 0.1, Weight: 1}}, 1},
		"NaN is in the first bucket":           {[]sample{{Value: math.NaN(), Weight: 1}}, 1},
		"last bucket returns its lower bound":  {[]sample{{Value: math.Inf(1), Weight: 1}}, computeBucketStart(bucketCount - 1)},
	} {
		if actual := buildHistogram(tc.samples).ComputePercentile(0.9); actual != tc.expected {
			t.Errorf("%s: ComputePercentile(0.9) = %g, expected %g", name, actual, tc.expected)
		}
	}
}

func TestSaveNormalizesWeightsAndOmitsZeros(t *testing.T) {
	s := buildHistogram([]sample{{Value: 0, Weight: 100}, {Value: 1.5, Weight: 33.336}, {Value: 50, Weight: 0.001}}).Save()
	if len(s.Weights) != 2 || s.Weights[0] != 10000 || s.Weights[1] != 3334 || math.Abs(s.TotalWeight-133.337) > 1e-9 {
		t.Errorf("Save() = %+v, expected weights {0: 10000, 1: 3334} and total 133.337", s)
	}
}

func TestLoadRejectsInvalidSnapshot(t *testing.T) {
	for _, s := range []Snapshot{
		{TotalWeight: -1}, {TotalWeight: math.NaN()}, {TotalWeight: math.MaxFloat64},
		{TotalWeight: 1, Weights: map[int]uint32{-1: 1}}, {TotalWeight: 1, Weights: map[int]uint32{bucketCount: 1}},
	} {
		if _, err := Load(s); err == nil {
			t.Errorf("Load(%+v) succeeded, expected an error", s)
		}
	}
}
