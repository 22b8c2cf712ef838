package histogram

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// maxSnapshotWeight is the value to which a Snapshot normalizes the largest bucket weight.
	maxSnapshotWeight = 10000
	// maxTotalWeight is far above any real total, and far enough below math.MaxFloat64 that additions cannot overflow.
	maxTotalWeight = 1e100
)

// Snapshot is the serialized form of a Histogram. Weights holds normalized integer weights by bucket index.
type Snapshot struct {
	ReferenceTime time.Time
	TotalWeight   float64
	Weights       map[int]uint32
}

// Save returns a Snapshot of h. It omits buckets with less than 1/20,000 of the largest weight.
func (h *Histogram) Save() Snapshot {
	if h.IsEmpty() {
		return Snapshot{}
	}
	s := Snapshot{ReferenceTime: h.referenceTime, TotalWeight: h.sumWeights(), Weights: map[int]uint32{}}
	maxWeight := slices.Max(h.weights)
	for i, weight := range h.weights {
		if normalizedWeight := uint32(math.Round(weight / maxWeight * maxSnapshotWeight)); normalizedWeight > 0 {
			s.Weights[h.firstBucketIndex+i] = normalizedWeight
		}
	}
	return s
}

// Load restores a Histogram from s.
func Load(s Snapshot) (Histogram, error) {
	if math.IsNaN(s.TotalWeight) || s.TotalWeight < 0 || s.TotalWeight > maxTotalWeight {
		return Histogram{}, fmt.Errorf("total weight %g is not between 0 and %g", s.TotalWeight, maxTotalWeight)
	}
	var sum float64
	for bucketIndex, normalizedWeight := range s.Weights {
		if bucketIndex < 0 || bucketIndex >= bucketCount {
			return Histogram{}, fmt.Errorf("bucket index %d is not between 0 and %d", bucketIndex, bucketCount-1)
		}
		sum += float64(normalizedWeight)
	}
	h := Histogram{referenceTime: s.ReferenceTime}
	for bucketIndex, normalizedWeight := range s.Weights {
		if normalizedWeight > 0 {
			h.addToBucket(bucketIndex, float64(normalizedWeight)*s.TotalWeight/sum)
		}
	}
	h.trimBuckets()
	return h, nil
}
