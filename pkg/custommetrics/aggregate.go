package custommetrics

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/rate"
)

// computeSnapshot combines the members' samples.
func (g *podGroup) computeSnapshot() *snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.formerMembers = slices.DeleteFunc(g.formerMembers, func(m *member) bool { return m.history.IsExpired(now) })
	isCounter := slices.ContainsFunc(g.members, func(m *member) bool { return m.last.Err == nil && m.last.IsCounter && len(m.last.Series) > 0 })
	s := &snapshot{isCounter: isCounter}
	measured := g.classifyMembers(s, isCounter, now)
	if index := slices.IndexFunc(measured, func(m *member) bool { return len(m.last.Series) > 0 }); index >= 0 {
		s.exportedName = measured[index].last.Name
	}
	switch {
	case len(measured) > 0 && isCounter:
		g.computeRates(s, measured)
	case len(measured) > 0:
		g.computeGauges(s, measured)
	case s.isIncomplete:
		s.err = cmp.Or(s.partialErr, errNoSampleYet)
	default:
		s.err = cmp.Or(s.partialErr, fmt.Errorf("%s has no ready pods", g.subscription.object))
	}
	return s
}

// classifyMembers returns the members that have a value, and records in s why others have none.
func (g *podGroup) classifyMembers(s *snapshot, isCounter bool, now time.Time) (measured []*member) {
	failedCount := 0
	for _, m := range g.members {
		err := m.findError(isCounter, now)
		switch {
		case m.isStarting():
		case err != nil:
			if failedCount++; failedCount == 1 {
				s.partialErr = m.describeError(err)
			}
		case !m.hasAnswered || isCounter && !m.history.HasRate():
			s.isIncomplete = true
		default:
			measured = append(measured, m)
		}
	}
	if failedCount > 1 {
		s.partialErr = fmt.Errorf("%d of %d pods failed, such as %w", failedCount, len(g.members), s.partialErr)
	}
	return measured
}

// findError returns why m has no usable sample, or nil. A labelled counter is absent until its first increment, so a
// pod that lacks one that another pod has is idle.
func (m *member) findError(isCounter bool, now time.Time) error {
	switch {
	case m.last.Err != nil || !m.hasAnswered:
		return m.last.Err
	case now.Sub(m.last.timestamp) > maxSampleAge:
		return fmt.Errorf("the last sample is more than %s old", maxSampleAge)
	case !isCounter:
		return m.last.missingErr
	case len(m.last.Series) > 0 && !m.last.IsCounter:
		return errors.New("the metric is a gauge here, and a counter in other pods")
	default:
		return nil
	}
}

func (g *podGroup) computeRates(s *snapshot, measured []*member) {
	estimate := rate.Compute(listHistories(measured), listHistories(g.formerMembers), g.loadUnknownUntil)
	s.total, s.timestamp, s.window, s.uncertainty = estimate.Total, estimate.End, estimate.End.Sub(estimate.Start), estimate.Uncertainty
	s.isIncomplete, s.isProvisional = s.isIncomplete || estimate.HasUnknownLoad, !estimate.AllowsScaleIn()
	s.byPod, g.dispersion = make(map[string]float64, len(measured)), estimate.Dispersion
	for i, m := range measured {
		s.byPod[m.pod.Name] = estimate.Rates[i]
	}
}

func listHistories(members []*member) []*rate.History {
	histories := make([]*rate.History, len(members))
	for i, m := range members {
		histories[i] = &m.history
	}
	return histories
}

// computeGauges omits from byPod a pod that joined after another's sample, which may still include its load. Likewise
// the load of a pod that left after a sample may be in none.
func (g *podGroup) computeGauges(s *snapshot, measured []*member) {
	s.timestamp = slices.MinFunc(measured, func(a, b *member) int { return a.last.timestamp.Compare(b.last.timestamp) }).last.timestamp
	s.byPod, s.isIncomplete = make(map[string]float64, len(measured)), s.isIncomplete || g.lastDepartureAt.After(s.timestamp)
	// Unlike a request rate, a gauge such as a shard's queue depth may be high while its pod is down.
	s.isIncomplete = s.isIncomplete || slices.ContainsFunc(g.members, (*member).isStarting)
	for _, m := range measured {
		value := sumSeries(m.last.Series)
		if s.total += value; !m.history.StartedAt.After(s.timestamp) {
			s.byPod[m.pod.Name] = value
		}
	}
}
