// Package histogram estimates percentiles of a series with exponentially decaying sample weights.
//
// Invariants:
//   - Bucket widths grow by 5%, so an estimate is never below the exact percentile and at most about 5% above it.
//   - A sample's weight halves in each half-life.
//   - Only the range of nonempty buckets is stored, typically 10% of bucketCount.
//
// Values are in units of the first bucket's width. The bucket layout is part of the VerticalPodAutoscalerCheckpoint
// format and cannot change. A Histogram is not safe for concurrent use.
package histogram

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// bucketCount is the number of buckets.
	bucketCount = 176
	// DefaultHalfLife applies until SetHalfLife is called.
	DefaultHalfLife = 24 * time.Hour

	bucketGrowthRate = 0.05
	// Decay is implemented by scaling new samples up. When the factor exceeds 2^maxExponent, the weights are rebased.
	maxExponent = 100
	// minWeight is the weight below which the first or last bucket is dropped.
	minWeight = 0.0001
)

// Histogram is a decaying histogram. The zero value is empty and ready for use.
type Histogram struct {
	// referenceTime is the sample time at which the decay factor is 1.
	referenceTime time.Time
	// halfLife is the time in which a sample loses half its weight, or zero if it has not been set.
	halfLife         time.Duration
	firstBucketIndex int
	weights          []float64
}

// findBucketIndex returns the index of the bucket that contains value.
func findBucketIndex(value float64) int {
	if value >= 1 {
		return int(min(math.Log(1+bucketGrowthRate*value)/math.Log(1+bucketGrowthRate), bucketCount-1))
	}
	return 0
}

func computeBucketStart(index int) float64 {
	if index == 1 {
		return 1 // the formula has a rounding error here
	}
	return (math.Pow(1+bucketGrowthRate, float64(index)) - 1) / bucketGrowthRate
}

// IsEmpty reports whether the histogram holds no weight.
func (h *Histogram) IsEmpty() bool { return len(h.weights) == 0 }

// Clone returns an independent copy.
func (h *Histogram) Clone() Histogram {
	return Histogram{referenceTime: h.referenceTime, halfLife: h.halfLife, firstBucketIndex: h.firstBucketIndex, weights: slices.Clone(h.weights)}
}

// HalfLife returns the value of the last SetHalfLife, or zero.
func (h *Histogram) HalfLife() time.Duration { return h.halfLife }

// SetHalfLife sets the decay from lastSampleAt onwards. Earlier samples keep the weight that they have at that time.
func (h *Histogram) SetHalfLife(halfLife time.Duration, lastSampleAt time.Time) {
	if h.halfLife != 0 && h.halfLife != halfLife && lastSampleAt.After(h.referenceTime) {
		h.rebaseWeights(lastSampleAt)
	}
	h.halfLife = halfLife
}

// Add records a sample with the given value, weight and timestamp.
func (h *Histogram) Add(value, weight float64, timestamp time.Time) {
	if h.IsEmpty() || h.countHalfLives(h.referenceTime, timestamp) > maxExponent {
		h.rebaseWeights(timestamp.Round(cmp.Or(h.halfLife, DefaultHalfLife)))
	}
	h.addToBucket(findBucketIndex(value), weight*math.Exp2(h.countHalfLives(h.referenceTime, timestamp)))
	h.trimBuckets()
}

// Merge adds all samples of other. If both have a half-life, it must be the same.
func (h *Histogram) Merge(other *Histogram) {
	h.halfLife = cmp.Or(h.halfLife, other.halfLife)
	if other.IsEmpty() {
		return
	}
	if h.IsEmpty() || other.referenceTime.After(h.referenceTime) {
		h.rebaseWeights(other.referenceTime)
	}
	factor := math.Exp2(h.countHalfLives(h.referenceTime, other.referenceTime))
	for i, weight := range other.weights {
		h.addToBucket(other.firstBucketIndex+i, weight*factor)
	}
	h.trimBuckets()
}

// ComputePercentile returns the upper bound of the first bucket at which the cumulative weight reaches fraction of the total,
// or 0 if the histogram is empty.
func (h *Histogram) ComputePercentile(fraction float64) float64 {
	if h.IsEmpty() {
		return 0
	}
	threshold := fraction * h.sumWeights()
	index, sum := 0, h.weights[0]
	for sum < threshold && index < len(h.weights)-1 {
		index++
		sum += h.weights[index]
	}
	// The last bucket has no upper bound, so its lower bound is used.
	return computeBucketStart(min(h.firstBucketIndex+index+1, bucketCount-1))
}

func (h *Histogram) countHalfLives(from, to time.Time) float64 {
	return float64(to.Sub(from)) / float64(cmp.Or(h.halfLife, DefaultHalfLife))
}

func (h *Histogram) sumWeights() float64 {
	var sum float64
	for _, weight := range h.weights {
		sum += weight
	}
	return sum
}

func (h *Histogram) rebaseWeights(referenceTime time.Time) {
	factor := math.Exp2(h.countHalfLives(referenceTime, h.referenceTime))
	for i := range h.weights {
		h.weights[i] *= factor
	}
	h.referenceTime = referenceTime
	h.trimBuckets()
}

// addToBucket grows h.weights without spare capacity: growth is rare, and spare capacity would cost memory for every
// container.
func (h *Histogram) addToBucket(bucketIndex int, weight float64) {
	if h.IsEmpty() {
		h.firstBucketIndex = bucketIndex
	}
	firstIndex, endIndex := min(h.firstBucketIndex, bucketIndex), max(h.firstBucketIndex+len(h.weights), bucketIndex+1)
	if endIndex-firstIndex > len(h.weights) {
		grownWeights := make([]float64, endIndex-firstIndex)
		copy(grownWeights[h.firstBucketIndex-firstIndex:], h.weights)
		h.firstBucketIndex, h.weights = firstIndex, grownWeights
	}
	h.weights[bucketIndex-h.firstBucketIndex] += weight
}

func (h *Histogram) trimBuckets() {
	for !h.IsEmpty() && h.weights[0] < minWeight {
		h.firstBucketIndex++
		h.weights = h.weights[1:]
	}
	for !h.IsEmpty() && h.weights[len(h.weights)-1] < minWeight {
		h.weights = h.weights[:len(h.weights)-1]
	}
}
