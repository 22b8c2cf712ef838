// Package rate estimates the current rate of a counter that is spread over a changing set of pods.
//
// All pods are measured over one common window, so load that moves between pods is counted once. The window is a
// minute long, and starts later only after a change that counting noise does not explain. The package reads no clock
// and knows nothing of Kubernetes.
package rate

import (
	"math"
	"slices"
	"time"
)

// maxWindow is the window under steady load.
const maxWindow = time.Minute

// retention exceeds maxWindow by the time that another pod's last sample can lag.
const retention = maxWindow + 20*time.Second

// History holds one pod's samples. The zero value is that of a pod that has always served, and has no sample.
type History struct {
	// StartedAt and EndedAt delimit the period in which the pod served. Each may be zero.
	StartedAt, EndedAt time.Time
	points             []point
}

// point is the sum of all increases up to a time.
type point struct {
	timestamp time.Time
	total     float64
}

// Add records the increase since the previous sample. That of the first sample is ignored.
func (h *History) Add(timestamp time.Time, increase float64) {
	if len(h.points) == 0 {
		h.points = append(h.points, point{timestamp: timestamp})
		return
	}
	if last := h.getLast(); timestamp.After(last.timestamp) {
		h.points = append(h.points, point{timestamp, last.total + increase})
	}
	for len(h.points) > 2 && timestamp.Sub(h.points[1].timestamp) > retention {
		h.points = slices.Delete(h.points, 0, 1)
	}
}

// Clear discards the samples, for when the increase since the last one is unknown.
func (h *History) Clear() { h.points = h.points[:0] }

// HasRate reports whether there are two samples.
func (h *History) HasRate() bool { return len(h.points) >= 2 }

// IsExpired reports whether the pod ended before any window that can be current at now.
func (h *History) IsExpired(now time.Time) bool {
	return !h.EndedAt.IsZero() && now.Sub(h.EndedAt) > retention
}

// IsRising reports whether the last interval's rate is significantly above the earlier ones'. dispersion is from an Estimate.
func (h *History) IsRising(dispersion float64) bool {
	// A false alarm costs only a few scrapes, so this is lower than minChangeScore.
	const minScore = 3.5
	if len(h.points) < 3 {
		return false
	}
	split := h.points[len(h.points)-2].timestamp
	recent, earlier := h.measure(split, h.getLast().timestamp), h.measure(h.points[0].timestamp, split)
	return computeChangeScore(recent, earlier, max(dispersion, 1)) > minScore
}

func (h *History) getLast() point { return h.points[len(h.points)-1] }

// measurement is the increase in a period.
type measurement struct {
	increase, seconds float64
	// variance is that of increase if events are Poisson arrivals. It exceeds increase where that is extrapolated.
	variance float64
}

func (m measurement) getRate() float64 { return m.increase / m.seconds }

// getExposure returns the length of a fully observed period that would be as precise as m.
func (m measurement) getExposure() float64 {
	if m.variance <= m.increase {
		return m.seconds
	}
	return m.seconds * m.increase / m.variance
}

// measure returns the increase from start to end. A part in which the pod served but was not sampled gets the rate of
// the sampled part, or else that of the nearest interval. h must have a rate.
func (h *History) measure(start, end time.Time) measurement {
	m := measurement{seconds: end.Sub(start).Seconds()}
	if start = maxTime(start, h.StartedAt); !h.EndedAt.IsZero() {
		end = minTime(end, h.EndedAt)
	}
	if !end.After(start) {
		return m
	}
	first, last := h.points[0].timestamp, h.getLast().timestamp
	from, to := maxTime(start, first), minTime(end, last)
	switch {
	case !start.Before(last):
		from, to = h.points[len(h.points)-2].timestamp, last
	case !end.After(first):
		from, to = first, h.points[1].timestamp
	}
	observed, factor := h.interpolateTotal(to)-h.interpolateTotal(from), float64(end.Sub(start))/float64(to.Sub(from))
	m.increase, m.variance = observed*factor, observed*factor*factor
	return m
}

// interpolateTotal returns the total at timestamp, which must lie between the first and the last point.
func (h *History) interpolateTotal(timestamp time.Time) float64 {
	i, isExact := slices.BinarySearchFunc(h.points, timestamp, func(p point, t time.Time) int { return p.timestamp.Compare(t) })
	if isExact {
		return h.points[i].total
	}
	before, after := h.points[i-1], h.points[i]
	return before.total + (after.total-before.total)*float64(timestamp.Sub(before.timestamp))/float64(after.timestamp.Sub(before.timestamp))
}

// computeChangeScore returns by how many standard deviations the rate of recent exceeds that of earlier, or zero if
// they differ by less than minRelativeChange. The square root makes a Poisson count's variance independent of its mean.
func computeChangeScore(recent, earlier measurement, dispersion float64) float64 {
	a, b := recent.getRate(), earlier.getRate()
	if math.Abs(a-b) <= minRelativeChange*min(a, b) {
		return 0
	}
	return 2 * (math.Sqrt(a) - math.Sqrt(b)) / math.Sqrt(dispersion*(1/recent.getExposure()+1/earlier.getExposure()))
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
