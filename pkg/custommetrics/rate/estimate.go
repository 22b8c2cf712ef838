package rate

import (
	"math"
	"slices"
	"time"
)

const (
	// A change shortens the window if it has minChangeScore standard deviations and minRelativeChange.
	minChangeScore    = 4.5
	minRelativeChange = 0.2
	// minRiseWindow is the shortest interval between scrapes. minFallWindow is longer, so that a pause causes no scale-in.
	minRiseWindow = 2 * time.Second
	minFallWindow = 15 * time.Second

	// uncertaintyScore is the number of standard deviations in Estimate.Uncertainty.
	uncertaintyScore = 3
	// minUncertainty covers the error of the timestamps.
	minUncertainty = 0.01
	// A full window gets no more precise, so a higher uncertainty would hide an overload at low rates for good.
	maxFullWindowUncertainty = 0.15
	maxUncertainty           = 0.5
)

// Estimate is the rate per second over the window from Start to End.
type Estimate struct {
	// Total includes the pods that ended within the window.
	Total float64
	// Rates divides Total among the current pods by their recent shares. While the set of pods is constant, each is that
	// pod's own rate.
	Rates      []float64
	Start, End time.Time
	// Uncertainty is the fraction of Total that may be noise.
	Uncertainty float64
	// Dispersion is the variance of the counts relative to that of Poisson arrivals.
	Dispersion float64
	// HasUnknownLoad is set if the window includes load that was not measured, so that Total is a lower bound.
	HasUnknownLoad bool
}

// AllowsScaleIn reports whether a low Total cannot be due to a pause or to load that was not measured.
func (e Estimate) AllowsScaleIn() bool {
	return !e.HasUnknownLoad && e.End.Sub(e.Start) >= minFallWindow
}

// Compute returns the rate of the current pods and the ended ones. All must have a rate, and current must not be empty.
// The window starts no earlier than unknownUntil, once there are samples for that.
func Compute(current, ended []*History, unknownUntil time.Time) Estimate {
	pods := podSet(slices.Concat(current, ended))
	e := Estimate{Start: current[0].points[0].timestamp, End: current[0].getLast().timestamp, Dispersion: estimateDispersion(current)}
	for _, h := range current {
		e.End = minTime(e.End, h.getLast().timestamp)
	}
	for _, h := range pods {
		e.Start = minTime(e.Start, h.points[0].timestamp)
	}
	e.Start = maxTime(e.Start, e.End.Add(-maxWindow))
	if e.HasUnknownLoad = e.End.Sub(unknownUntil) < minRiseWindow; !e.HasUnknownLoad {
		e.Start = maxTime(e.Start, unknownUntil)
	}
	e.Start = pods.findLastChange(e.Start, e.End, max(e.Dispersion, 1))

	m := pods.measure(e.Start, e.End)
	e.Total, e.Rates = m.getRate(), computeShares(current, pods.findLastMembershipChange(), e.Start, e.End)
	for i := range e.Rates {
		e.Rates[i] *= e.Total
	}
	if m.increase > 0 {
		limit := maxUncertainty
		if e.End.Sub(e.Start) == maxWindow {
			limit = maxFullWindowUncertainty
		}
		e.Uncertainty = min(max(uncertaintyScore*math.Sqrt(e.Dispersion*m.variance)/m.increase, minUncertainty), limit)
	}
	return e
}

type podSet []*History

func (pods podSet) measure(start, end time.Time) measurement {
	sum := measurement{seconds: end.Sub(start).Seconds()}
	for _, h := range pods {
		m := h.measure(start, end)
		sum.increase, sum.variance = sum.increase+m.increase, sum.variance+m.variance
	}
	return sum
}

// findLastChange returns the time of the last significant change of the total rate, or start. It splits the period at
// the most significant change, and repeats that on the later part.
func (pods podSet) findLastChange(start, end time.Time, dispersion float64) time.Time {
	bestScore, bestSplit := minChangeScore, start
	for _, length := range [...]time.Duration{minRiseWindow, 4 * time.Second, 8 * time.Second, minFallWindow, 30 * time.Second} {
		split := end.Add(-length)
		if split.Sub(start) < minRiseWindow {
			break
		}
		recent := pods.measure(split, end)
		score := computeChangeScore(recent, pods.measure(start, split), dispersion)
		if length >= minFallWindow {
			score = math.Abs(score)
		}
		if score > bestScore && !pods.hasOccurredBefore(recent.getRate(), start, split, length) {
			bestScore, bestSplit = score, split
		}
	}
	if bestSplit.Equal(start) {
		return start
	}
	return pods.findLastChange(bestSplit, end, dispersion)
}

// hasOccurredBefore reports whether rate is within 10% of the range of the rates of the periods of the given length
// between start and end. Recurring bursts are then averaged, instead of each being taken for a new level.
func (pods podSet) hasOccurredBefore(rate float64, start, end time.Time, length time.Duration) bool {
	const tolerance = 1.1
	lowest, highest := math.Inf(1), 0.0
	for ; end.Sub(start) >= minRiseWindow; end = end.Add(-length) {
		earlier := pods.measure(maxTime(start, end.Add(-length)), end).getRate()
		lowest, highest = min(lowest, earlier), max(highest, earlier)
	}
	return rate*tolerance >= lowest && rate <= highest*tolerance
}

func (pods podSet) findLastMembershipChange() (last time.Time) {
	for _, h := range pods {
		last = maxTime(last, maxTime(h.StartedAt, h.EndedAt))
	}
	return last
}

// computeShares returns each pod's fraction of the load in the window or, if pods started or ended in it, since then.
func computeShares(current []*History, lastMembershipChange, start, end time.Time) []float64 {
	shares, sum := make([]float64, len(current)), 0.0
	for i, h := range current {
		if lastMembershipChange.After(start) {
			from := minTime(lastMembershipChange, h.points[len(h.points)-2].timestamp)
			shares[i] = h.measure(maxTime(from, h.points[0].timestamp), h.getLast().timestamp).getRate()
		} else {
			shares[i] = h.measure(start, end).increase
		}
		sum += shares[i]
	}
	for i := range shares {
		if shares[i] /= sum; sum == 0 {
			shares[i] = 1 / float64(len(shares))
		}
	}
	return shares
}

// estimateDispersion compares each pod's consecutive intervals, and takes the median so that a step does not count as
// noise. It is above 1 for a counter of bytes, and near 0 for evenly paced events. An estimate just below 1 is more
// likely chance than regularity, and is raised to 1.
func estimateDispersion(current []*History) float64 {
	const (
		maxPodCount, minSampleCount = 32, 8
		// chiSquaredMedian is the median of the statistic below for Poisson arrivals.
		chiSquaredMedian     = 0.455
		maxRegularDispersion = 0.1
	)
	var statistics []float64
	for _, h := range current[:min(len(current), maxPodCount)] {
		for i := 2; i < len(h.points); i++ {
			a, b, c := h.points[i-2], h.points[i-1], h.points[i]
			first, second := b.timestamp.Sub(a.timestamp).Seconds(), c.timestamp.Sub(b.timestamp).Seconds()
			if mean := (c.total - a.total) / (first + second); mean > 0 {
				difference := (c.total-b.total)/second - (b.total-a.total)/first
				statistics = append(statistics, difference*difference/(mean*(1/first+1/second)))
			}
		}
	}
	if len(statistics) < minSampleCount {
		return 1
	}
	slices.Sort(statistics)
	dispersion := statistics[len(statistics)/2] / chiSquaredMedian
	if dispersion < maxRegularDispersion && len(statistics) >= 2*minSampleCount {
		return dispersion
	}
	return max(dispersion, 1)
}
