package store

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// PendingRate describes a running container, or a node, that needs another sample before it has a CPU rate.
type PendingRate struct {
	// IsNewContainer is set if the container has no baseline, or started too recently for a full window.
	IsNewContainer bool
	// Since is when the wait began, and LastScrapeAt when the node's last scrape result was ingested.
	Since, LastScrapeAt time.Time
}

// ListPendingRates returns the pending rates of pod's containers. Inventory handlers added after New may call it.
func (s *Store) ListPendingRates(pod *inventory.Pod) []PendingRate {
	if n := s.findNode(pod.NodeName()); n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		if e := n.findPodEntry(pod); e != nil {
			return n.appendPendingRates(nil, e)
		}
	}
	return nil
}

func (n *node) appendPendingRates(pending []PendingRate, e *entry) []PendingRate {
	appendRate := func(isNewContainer bool, since monoTime) {
		// The containers of a node usually wait for the same scrape (see BenchmarkIngestPendingRates).
		rate := PendingRate{isNewContainer, n.store.toTime(since), n.store.toTime(n.lastScrapeAt)}
		if len(pending) == 0 || pending[len(pending)-1] != rate {
			pending = append(pending, rate)
		}
	}
	if e == &n.self && len(e.series) > 0 && !e.series[0].hasCurrentRate(n.lastScrapeAt) {
		appendRate(false, e.series[0].lastNewSampleAt)
	}
	if !hasRunningContainer(e.pod) {
		return pending
	}
	for i := range e.pod.Containers {
		c := &e.pod.Containers[i]
		if !c.IsRunning || e.findUsageSeries(c, n.lastScrapeAt) != nil {
			continue
		}
		switch s := e.findOwnedSeries(c); {
		case e.canUsePodSeries(n.lastScrapeAt):
			appendRate(false, e.podSeries.lastNewSampleAt)
		case s == nil || s.last.isZero() || s.isBaselineInvalid:
			appendRate(true, e.containerStartedAt)
		case s.start != 0 && s.last.at.Sub(s.start) < n.store.timing.targetWindow:
			appendRate(true, max(e.containerStartedAt, s.lastNewSampleAt))
		default:
			appendRate(false, s.lastNewSampleAt)
		}
	}
	return pending
}
