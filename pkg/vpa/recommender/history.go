// Package recommender computes recommended requests from the usage samples of a workload's containers.
//
// A History aggregates the samples of all containers with one name, across the pods of a workload. It can be saved as a
// VerticalPodAutoscalerCheckpoint. The package reads no clock and makes no API calls. A History is not safe for
// concurrent use.
package recommender

import (
	"cmp"
	"hash/fnv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/histogram"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

const (
	// The width of the first bucket of each histogram.
	milliCoresPerUnit = 10
	bytesPerUnit      = 1e7
	// A CPU sample's weight is proportional to its window, so the history is independent of the metric resolution.
	weightPerMinute = 0.1
	weightPerPeak   = 1
)

// PodKey is a hash of a pod's UID, which identifies the pod within a workload in less memory.
type PodKey uint64

// NewPodKey returns the key of the pod with the given UID.
func NewPodKey(uid types.UID) PodKey {
	hash := fnv.New64a()
	hash.Write([]byte(uid))
	return PodKey(hash.Sum64())
}

// Sample is the usage of one container over the Window that ends at its timestamp.
type Sample struct {
	Timestamp time.Time
	Window    time.Duration
	Usage     resources.Amounts
	// IsStartup excludes the CPU usage, which is that of a boosted start-up.
	IsStartup bool
}

// History is the aggregated usage of the containers with one name. The zero value is empty and ready for use.
type History struct {
	cpu histogram.Histogram
	// memory holds the peaks of finished intervals, and openPeaks those of the current intervals.
	memory    histogram.Histogram
	openPeaks map[PodKey]memoryPeak
	// usageMemory is memory without the OOM bumps. It is nil while the two do not differ significantly.
	usageMemory *histogram.Histogram

	firstSampleAt, lastSampleAt time.Time
	// sampledMinutes is the total duration of the sample windows, summed over all pods.
	sampledMinutes float64

	// oomMemoryFloor is the memory required by the OOM kills up to oomMemoryFloorAt. It is kept outside the histogram,
	// because one OOM kill among many pods would not change a percentile.
	oomMemoryFloor   int64
	oomMemoryFloorAt time.Time
	raisedRange      raisedRange
	// oomKillsCountedUntil is the time up to which a loaded checkpoint already includes OOM kills.
	oomKillsCountedUntil time.Time

	// demand is nil unless ObserveDemand has been called.
	demand *[resources.KindCount]demand.History
	// highMemoryPeak is a high percentile of the memory peaks at the last recommendation.
	highMemoryPeak int64
	// basis describes the last recommendation, and savedBasis the one in the checkpoint.
	basis, savedBasis [resources.KindCount]v1alpha1.ResourceBasis
}

// memoryPeak is one pod's maximum memory usage in the current interval. Times are in Unix milliseconds.
type memoryPeak struct {
	intervalEnd                int64
	usageBytes, oomBumpedBytes int64
	lastSampleAt               int64
	lastOOMKillAt              int64
}

func (p memoryPeak) maxBytes() int64 { return max(p.usageBytes, p.oomBumpedBytes) }

func (p memoryPeak) addToHistogram(h *histogram.Histogram) {
	if p.maxBytes() > 0 {
		h.Add(float64(p.maxBytes())/bytesPerUnit, weightPerPeak, time.UnixMilli(p.intervalEnd))
	}
}

func (p memoryPeak) addUsageToHistogram(h *histogram.Histogram) {
	p.oomBumpedBytes = 0
	p.addToHistogram(h)
}

// finishPeak adds p to the histograms of finished intervals.
func (h *History) finishPeak(p memoryPeak) {
	if p.oomBumpedBytes > p.usageBytes {
		h.forkUsageMemory()
	} else if !h.isInfluencedByOOMKill(h.lastSampleAt) {
		h.usageMemory = nil
	}
	p.addToHistogram(&h.memory)
	if h.usageMemory != nil {
		p.addUsageToHistogram(h.usageMemory)
	}
}

// Observe records sample, and reports whether its memory is a new peak for pod. A sample older than the pod's previous
// one is dropped. One with the same timestamp updates only memory: a pod's timestamp is that of its oldest container
// sample, so it can stay constant while other containers have new samples.
func (h *History) Observe(pod PodKey, sample Sample, containerPolicy *policy.Container) (isNewPeak bool) {
	h.applyDefaults(containerPolicy.Defaults)
	previousSampleAt := h.openPeaks[pod].lastSampleAt
	if sample.Timestamp.UnixMilli() < previousSampleAt {
		return false
	}
	if !sample.IsStartup && sample.Timestamp.UnixMilli() > previousSampleAt {
		minutes := min(sample.Window, sample.Timestamp.Sub(time.UnixMilli(previousSampleAt))).Minutes()
		h.cpu.Add(float64(sample.Usage[resources.CPU])/milliCoresPerUnit, minutes*weightPerMinute, sample.Timestamp)
		h.sampledMinutes += minutes
		h.extendTimeRange(sample.Timestamp, sample.Timestamp)
	}
	p := h.advancePeak(pod, sample.Timestamp, containerPolicy.PeakInterval)
	isNewPeak = sample.Usage[resources.Memory] > p.usageBytes
	p.usageBytes, p.lastSampleAt = max(p.usageBytes, sample.Usage[resources.Memory]), sample.Timestamp.UnixMilli()
	h.setPeak(pod, p)
	return isNewPeak
}

// ObserveOOMKill records that a container with at least memoryBytes was OOM-killed at killedAt. It requires no earlier
// sample, and reports whether the OOM kill was recorded; a duplicate or expired one is not.
func (h *History) ObserveOOMKill(pod PodKey, killedAt, now time.Time, memoryBytes int64, containerPolicy *policy.Container) bool {
	if killedAt.UnixMilli() <= h.openPeaks[pod].lastOOMKillAt || !killedAt.After(h.oomKillsCountedUntil) || now.Sub(killedAt) > containerPolicy.PeakInterval {
		return false
	}
	h.applyDefaults(containerPolicy.Defaults)
	reportedAt := killedAt.UnixMilli()
	if killedAt.After(now) {
		killedAt = now // The node's clock is ahead.
	}
	p := h.advancePeak(pod, killedAt, containerPolicy.PeakInterval)
	baseBytes := max(memoryBytes, p.usageBytes)
	requiredBytes := max(min(baseBytes+containerPolicy.OOMMinBumpUp, resources.Max), resources.Truncate(float64(baseBytes)*containerPolicy.OOMBumpUpRatio))
	p.oomBumpedBytes, p.lastOOMKillAt = max(p.oomBumpedBytes, requiredBytes), reportedAt
	h.setPeak(pod, p)
	if !h.isInfluencedByOOMKill(now) {
		h.raisedRange = raisedRange{}
	}
	h.raisedRange = h.raisedRange.union(newRaisedRange(memoryBytes, requiredBytes, containerPolicy))
	if requiredBytes >= h.getOOMMemoryFloor(now, containerPolicy) {
		h.oomMemoryFloor, h.oomMemoryFloorAt = requiredBytes, killedAt
	}
	return true
}

// FlushDeletedPods moves the open peaks of deleted pods into the memory histogram.
func (h *History) FlushDeletedPods(podExists func(PodKey) bool) {
	for pod, p := range h.openPeaks {
		if !podExists(pod) {
			h.finishPeak(p)
			delete(h.openPeaks, pod)
		}
	}
}

// Merge adds a history of a different time range, such as a checkpoint that was loaded after sampling began.
func (h *History) Merge(other *History) {
	if h.cpu.HalfLife() != 0 {
		other.setHalfLives(h.cpu.HalfLife(), h.memory.HalfLife())
	}
	h.mergeDemand(other)
	h.savedBasis = cmp.Or(h.savedBasis, other.savedBasis)
	h.cpu.Merge(&other.cpu)
	if h.usageMemory != nil || other.usageMemory != nil {
		h.forkUsageMemory()
		h.usageMemory.Merge(other.getUsageMemory())
	}
	h.memory.Merge(&other.memory)
	h.raisedRange = h.raisedRange.union(other.raisedRange)
	if other.oomMemoryFloorAt.After(h.oomMemoryFloorAt) {
		h.oomMemoryFloor, h.oomMemoryFloorAt = other.oomMemoryFloor, other.oomMemoryFloorAt
	}
	h.sampledMinutes += other.sampledMinutes
	if !other.firstSampleAt.IsZero() {
		h.extendTimeRange(other.firstSampleAt, other.lastSampleAt)
	}
	for pod, otherPeak := range other.openPeaks {
		currentPeak, hasPeak := h.openPeaks[pod]
		if hasPeak && currentPeak.lastSampleAt >= otherPeak.intervalEnd {
			h.finishPeak(otherPeak)
			continue
		}
		h.setPeak(pod, memoryPeak{
			intervalEnd: otherPeak.intervalEnd, usageBytes: max(currentPeak.usageBytes, otherPeak.usageBytes), oomBumpedBytes: max(currentPeak.oomBumpedBytes, otherPeak.oomBumpedBytes),
			lastSampleAt: max(currentPeak.lastSampleAt, otherPeak.lastSampleAt), lastOOMKillAt: max(currentPeak.lastOOMKillAt, otherPeak.lastOOMKillAt),
		})
	}
	if other.oomKillsCountedUntil.After(h.oomKillsCountedUntil) {
		h.oomKillsCountedUntil = other.oomKillsCountedUntil
	}
}

// SampledMinutes returns the total duration of the sample windows, summed over all pods.
func (h *History) SampledMinutes() float64 { return h.sampledMinutes }

// LastSeen returns the time of the latest sample or OOM kill.
func (h *History) LastSeen() time.Time {
	if h.oomMemoryFloorAt.After(h.lastSampleAt) {
		return h.oomMemoryFloorAt
	}
	return h.lastSampleAt
}

// Length returns the time from the first sample to the last, or the total sampled duration if that is less.
func (h *History) Length() time.Duration {
	span := max(h.lastSampleAt.Sub(h.firstSampleAt), 0)
	if h.sampledMinutes < span.Minutes() {
		return time.Duration(h.sampledMinutes * float64(time.Minute))
	}
	return span
}

func (h *History) applyDefaults(defaults *policy.Defaults) {
	h.setHalfLives(defaults.Estimators[resources.CPU].HalfLife, defaults.Estimators[resources.Memory].HalfLife)
}

func (h *History) setHalfLives(cpu, memory time.Duration) {
	h.cpu.SetHalfLife(cpu, h.lastSampleAt)
	h.memory.SetHalfLife(memory, h.lastSampleAt)
	h.getUsageMemory().SetHalfLife(memory, h.lastSampleAt)
}

func (h *History) extendTimeRange(first, last time.Time) {
	if h.firstSampleAt.IsZero() || first.Before(h.firstSampleAt) {
		h.firstSampleAt = first
	}
	if last.After(h.lastSampleAt) {
		h.lastSampleAt = last
	}
}

// advancePeak returns the pod's peak for the interval that contains timestamp. It adds the peak of an earlier interval
// to the memory histogram.
func (h *History) advancePeak(pod PodKey, timestamp time.Time, interval time.Duration) memoryPeak {
	p, hasPeak := h.openPeaks[pod]
	timestampMillis, intervalMillis := timestamp.UnixMilli(), interval.Milliseconds()
	switch {
	case !hasPeak:
		p.intervalEnd = timestampMillis + intervalMillis
	case timestampMillis >= p.intervalEnd:
		h.finishPeak(p)
		p.intervalEnd += ((timestampMillis-p.intervalEnd)/intervalMillis + 1) * intervalMillis
		p.usageBytes, p.oomBumpedBytes = 0, 0
	}
	return p
}

func (h *History) setPeak(pod PodKey, p memoryPeak) {
	if h.openPeaks == nil {
		h.openPeaks = map[PodKey]memoryPeak{}
	}
	h.openPeaks[pod] = p
}

func (h *History) getOOMMemoryFloor(now time.Time, containerPolicy *policy.Container) int64 {
	if now.Sub(h.oomMemoryFloorAt) > containerPolicy.PeakInterval {
		return 0
	}
	return h.oomMemoryFloor
}
