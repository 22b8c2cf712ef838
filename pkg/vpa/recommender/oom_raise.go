package recommender

import (
	"cmp"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/histogram"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

// oomInfluencePeriod is how long a bumped peak can affect a percentile. After 8 half-lives it has under 0.4% of its
// weight.
const oomInfluencePeriod = 8 * 24 * time.Hour

// OOMRaise describes the effect of OOM kills on a memory recommendation. It is zero if there was no OOM kill.
type OOMRaise struct {
	// UsageTarget and UsageLowerBound are the memory target and lower bound that the usage samples alone yield.
	UsageTarget, UsageLowerBound int64
	// RequiredBytes is the memory that the OOM kills of the last aggregation interval require, or zero.
	RequiredBytes int64

	raisedRange raisedRange
	// influenceEnd is in Unix seconds.
	influenceEnd int64
}

// IsPresent reports whether the history includes an OOM kill.
func (r OOMRaise) IsPresent() bool { return r.influenceEnd != 0 }

// ExplainsRequest reports whether the raise may have set the memory request of a pod that was created at createdAt.
func (r OOMRaise) ExplainsRequest(request int64, createdAt time.Time) bool {
	return request > r.raisedRange.KilledBytes && request <= r.raisedRange.MaxTargetBytes && createdAt.Unix() <= r.influenceEnd
}

// raisedRange bounds the memory targets that a series of OOM kills can produce.
type raisedRange struct {
	// KilledBytes is the lowest memory at which a container was killed.
	KilledBytes    int64 `json:"killedBytes"`
	MaxTargetBytes int64 `json:"maxTargetBytes"`
}

func newRaisedRange(killedBytes, requiredBytes int64, containerPolicy *policy.Container) raisedRange {
	var bumpedPeak histogram.Histogram
	bumpedPeak.Add(float64(requiredBytes)/bytesPerUnit, weightPerPeak, time.Time{})
	e := estimator{kind: resources.Memory, policy: containerPolicy}
	return raisedRange{killedBytes, e.roundUp(max(requiredBytes, e.estimatePercentile(&bumpedPeak, 1)))}
}

func (r raisedRange) union(other raisedRange) raisedRange {
	if r == (raisedRange{}) || other == (raisedRange{}) {
		return cmp.Or(r, other)
	}
	return raisedRange{min(r.KilledBytes, other.KilledBytes), max(r.MaxTargetBytes, other.MaxTargetBytes)}
}

func (h *History) isInfluencedByOOMKill(now time.Time) bool {
	return now.Sub(h.oomMemoryFloorAt) <= oomInfluencePeriod
}

// getUsageMemory returns the finished memory peaks without OOM bumps.
func (h *History) getUsageMemory() *histogram.Histogram { return cmp.Or(h.usageMemory, &h.memory) }

// forkUsageMemory must be called before a bumped peak is added to h.memory.
func (h *History) forkUsageMemory() {
	if h.usageMemory == nil {
		h.usageMemory = new(h.memory.Clone())
	}
}

// computeOOMRaise compares the recommendation with one from usage, the memory peaks without OOM bumps.
func (h *History) computeOOMRaise(e estimator, usage *histogram.Histogram, now time.Time) OOMRaise {
	if h.oomMemoryFloorAt.IsZero() {
		return OOMRaise{}
	}
	estimate := Container{HistoryLength: h.Length()}
	if !usage.IsEmpty() {
		e.estimateResource(&estimate, usage)
	}
	// An annotation may have a floor without a range.
	requestRange := cmp.Or(h.raisedRange, newRaisedRange(0, h.oomMemoryFloor, e.policy))
	return OOMRaise{
		UsageTarget: estimate.Target[resources.Memory], UsageLowerBound: estimate.LowerBound[resources.Memory],
		RequiredBytes: h.getOOMMemoryFloor(now, e.policy),
		raisedRange:   requestRange, influenceEnd: h.oomMemoryFloorAt.Add(oomInfluencePeriod).Unix(),
	}
}
