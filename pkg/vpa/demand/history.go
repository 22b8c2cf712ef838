// Package demand sizes a request that a horizontal utilization target depends on.
//
// Such an autoscaler holds each pod's usage at a fraction of its request, so sizing from that usage would drift without
// end. The total usage of all pods does not depend on the request, apart from the idle usage of each pod.
// The package reads no clock and makes no API calls. A History is not safe for concurrent use.
package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	// step is the period over which samples are averaged.
	step        = 5 * time.Minute
	stepsPerDay = int(24 * time.Hour / step)
	// A day's peak is its 95th percentile: one step in peakRankDivisor is higher.
	peakRankDivisor = 20
	maxHighestSteps = stepsPerDay/peakRankDivisor + 1
	// maxDays covers a weekly cycle.
	maxDays = 7
)

// History holds the total usage of one resource of one container name. Amounts are in millicores or bytes. A day is 24
// hours of samples, so gaps neither count as zero nor expire older days. The zero value is empty.
//
// Its JSON form is stored in checkpoints.
type History struct {
	// Days holds the finished days, oldest first.
	Days []Day `json:"days,omitempty"`
	// HighestSteps holds the highest totals of the current day, in descending order.
	HighestSteps   []int64 `json:"highestSteps,omitempty"`
	StepCount      int     `json:"stepCount,omitempty"`
	LowestPodUsage int64   `json:"lowestPodUsage,omitempty"`
	// SampledAt is the time of the last sample, in Unix seconds.
	SampledAt int64  `json:"sampledAt,omitempty"`
	Sizing    Sizing `json:"sizing,omitzero"`

	openStep accumulator
}

// Day summarizes 24 hours of samples.
type Day struct {
	Peak int64 `json:"peak"`
	Max  int64 `json:"max"`
	// LowestPodUsage is the lowest mean usage of a pod, or zero if unknown.
	LowestPodUsage int64 `json:"lowestPodUsage,omitempty"`
}

// accumulator integrates the samples of an unfinished step over time.
type accumulator struct {
	duration                 time.Duration
	totalSeconds, podSeconds float64
}

// Observe records that the pods used total during the window that ends at timestamp. podCount is zero if unknown. Time
// that an earlier sample covers is not counted again.
func (h *History) Observe(timestamp time.Time, window time.Duration, total int64, podCount int) {
	remaining := min(window, time.Duration(min(timestamp.Unix()-h.SampledAt, int64(window/time.Second)+1))*time.Second)
	h.SampledAt = max(h.SampledAt, timestamp.Unix())
	for remaining > 0 {
		part := min(remaining, step-h.openStep.duration)
		remaining -= part
		h.openStep.duration += part
		h.openStep.totalSeconds += float64(total) * part.Seconds()
		h.openStep.podSeconds += float64(podCount) * part.Seconds()
		if h.openStep.duration == step {
			h.finishStep()
		}
	}
}

func (h *History) finishStep() {
	finished := h.openStep
	h.openStep = accumulator{}
	if finished.podSeconds > 0 {
		podUsage := max(resources.Truncate(finished.totalSeconds/finished.podSeconds), 1)
		h.LowestPodUsage = min(cmp.Or(h.LowestPodUsage, podUsage), podUsage)
		h.Sizing.IdleUsage = min(h.Sizing.IdleUsage, podUsage)
	}
	h.HighestSteps = append(h.HighestSteps, max(resources.Truncate(finished.totalSeconds/step.Seconds()+0.5), 1))
	slices.SortFunc(h.HighestSteps, func(a, b int64) int { return cmp.Compare(b, a) })
	h.HighestSteps = h.HighestSteps[:min(len(h.HighestSteps), maxHighestSteps)]
	if h.StepCount++; h.StepCount >= stepsPerDay {
		h.Days = append(h.Days[max(len(h.Days)+1-maxDays, 0):], h.summarizeCurrentDay())
		h.HighestSteps, h.StepCount, h.LowestPodUsage = nil, 0, 0
	}
}

func (h *History) summarizeCurrentDay() Day {
	if len(h.HighestSteps) == 0 {
		return Day{}
	}
	rank := min(h.StepCount/peakRankDivisor, len(h.HighestSteps)-1)
	return Day{Peak: h.HighestSteps[rank], Max: h.HighestSteps[0], LowestPodUsage: h.LowestPodUsage}
}

// Length returns the sampled duration.
func (h *History) Length() time.Duration {
	return time.Duration(len(h.Days)*stepsPerDay+h.StepCount) * step
}

// ComputeUsualPeak returns the median of the daily peaks, which neither one surge nor one outage changes. During the first
// day it returns that day's peak so far, and zero before the first step.
func (h *History) ComputeUsualPeak() int64 {
	if len(h.Days) == 0 {
		return h.summarizeCurrentDay().Peak
	}
	days := slices.SortedFunc(slices.Values(h.Days), func(a, b Day) int { return cmp.Compare(a.Peak, b.Peak) })
	return (days[(len(days)-1)/2].Peak + days[len(days)/2].Peak) / 2
}

// FindMaxTotal returns the highest step of the history, or zero.
func (h *History) FindMaxTotal() int64 {
	maxTotal, _ := h.findExtremes()
	return maxTotal
}

// findExtremes returns the highest total and the lowest usage of a pod. Each is zero if unknown.
func (h *History) findExtremes() (maxTotal, lowestPodUsage int64) {
	for _, day := range append([]Day{h.summarizeCurrentDay()}, h.Days...) {
		maxTotal = max(maxTotal, day.Max)
		if day.LowestPodUsage > 0 {
			lowestPodUsage = min(cmp.Or(lowestPodUsage, day.LowestPodUsage), day.LowestPodUsage)
		}
	}
	return maxTotal, lowestPodUsage
}

// Merge keeps the longer of the two histories, and the later of their sizes.
func (h *History) Merge(other *History) {
	sizing, sampledAt := h.Sizing, max(h.SampledAt, other.SampledAt)
	if other.Sizing.ChangedAt > sizing.ChangedAt {
		sizing = other.Sizing
	}
	if other.Length() > h.Length() {
		*h = *other
		h.Days, h.HighestSteps = slices.Clone(h.Days), slices.Clone(h.HighestSteps)
	}
	h.Sizing, h.SampledAt = sizing, sampledAt
}

// IsValid reports whether a decoded History is within the ranges that Observe and Resize maintain.
func (h *History) IsValid() bool {
	amounts := append([]int64{h.LowestPodUsage, h.SampledAt, h.Sizing.Request, h.Sizing.ChangedAt, h.Sizing.IdleUsage}, h.HighestSteps...)
	for _, day := range h.Days {
		amounts = append(amounts, day.Peak, day.Max, day.LowestPodUsage)
	}
	return len(h.Days) <= maxDays && len(h.HighestSteps) <= maxHighestSteps && h.StepCount >= 0 && h.StepCount < stepsPerDay &&
		slices.Min(amounts) >= 0 && slices.Max(amounts) <= resources.Max
}
