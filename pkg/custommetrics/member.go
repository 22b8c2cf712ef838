package custommetrics

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/rate"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

const (
	// minGaugeRise is the relative rise of a gauge that starts a fast period.
	minGaugeRise = 0.2
	// maxNewPodAge is how long after it joined a pod's first series are known to have started from zero.
	maxNewPodAge = time.Minute
)

// observation is the result of one scrape for one metric.
type observation struct {
	podscraper.Result
	timestamp time.Time
	// missingErr is set if the pod responded without a matching series.
	missingErr error
	// isUnscheduled is set if the member was not due, and only shared the scrape of another.
	isUnscheduled bool
}

// member is one pod's part of one metric. The mutex of group guards its fields.
type member struct {
	group *podGroup
	pod   *inventory.Pod
	url   string
	// target is nil if the pod cannot be scraped, or has left the group.
	target *target
	// offset is the member's position in the group's scrape interval.
	offset time.Duration

	// last is the latest observation, and series is that of the latest successful one, sorted by ID.
	last        observation
	series      []podscraper.Series
	history     rate.History
	hasAnswered bool
	// hasExported is set once the pod has had a matching series.
	hasExported bool
}

func isScrapable(pod *inventory.Pod) bool {
	return pod.IsRunning && !pod.IsDeleting && pod.Endpoint != nil
}

// isStarting reports whether the pod cannot have served load yet, so that a failed scrape is expected.
func (m *member) isStarting() bool { return !m.hasAnswered && m.pod.Ready() != corev1.ConditionTrue }

// needsSample reports whether the next scrape would give the member its first value.
func (m *member) needsSample() bool {
	return m.last.Err == nil && (!m.hasAnswered || !m.history.HasRate() && (m.last.IsCounter || m.last.missingErr != nil))
}

// describeError adds the pod's name and URL to err.
func (m *member) describeError(err error) error {
	if m.url == "" {
		return fmt.Errorf("pod %s: %w", m.pod.Name, err)
	}
	return fmt.Errorf("pod %s at %s: %w", m.pod.Name, m.url, err)
}

// applyObservation records o, and reports whether the value has risen significantly.
func (m *member) applyObservation(o observation, dispersion float64) (isRising bool) {
	previous := m.last
	if m.last = o; o.Err != nil {
		if m.isStarting() {
			m.history.StartedAt = time.Now()
		}
		return false
	}
	slices.SortFunc(o.Series, func(a, b podscraper.Series) int { return cmp.Compare(a.ID, b.ID) })
	isGauge := !o.IsCounter && len(o.Series) > 0
	if isGauge {
		before := sumSeries(m.series)
		isRising = previous.Err == nil && m.hasAnswered && sumSeries(o.Series) > before*(1+minGaugeRise)
	} else {
		if m.addCounterSample(o); previous.Err != nil && m.hasAnswered && !m.history.HasRate() {
			// The pod restarted while its scrapes failed, so other pods may have served its load.
			m.history.StartedAt, m.group.loadUnknownUntil = o.timestamp, o.timestamp
		}
		isRising = m.history.IsRising(dispersion)
	}
	m.series, m.hasAnswered, m.hasExported = o.Series, true, m.hasExported || len(o.Series) > 0
	return isRising
}

func (m *member) addCounterSample(o observation) {
	increase, isKnown := computeIncrease(m.series, o.Series)
	if !m.hasExported && o.timestamp.Sub(m.history.StartedAt) < maxNewPodAge {
		increase, isKnown = sumSeries(o.Series), true
	}
	if !isKnown {
		m.history.Clear()
	}
	m.history.Add(o.timestamp, increase)
}

// computeIncrease sums the increases of the series that are in both lists, which are sorted by ID. A series that is
// new, gone or reset adds nothing. isKnown is false if that applies to most of the counter, as after a restart.
func computeIncrease(before, after []podscraper.Series) (increase float64, isKnown bool) {
	var continuedTotal float64
	isAnyContinued := false
	for _, current := range after {
		i, isFound := slices.BinarySearchFunc(before, current.ID, func(s podscraper.Series, id uint64) int { return cmp.Compare(s.ID, id) })
		if isFound && current.Value >= before[i].Value {
			increase, continuedTotal, isAnyContinued = increase+current.Value-before[i].Value, continuedTotal+before[i].Value, true
		}
	}
	return increase, len(before)+len(after) == 0 || isAnyContinued && continuedTotal >= sumSeries(before)/2
}

func sumSeries(series []podscraper.Series) (sum float64) {
	for _, s := range series {
		sum += s.Value
	}
	return sum
}
