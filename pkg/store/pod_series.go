package store

import "github.com/plimsoll-k8s/plimsoll/pkg/inventory"

// findUsageSeries returns the series that gives the usage of c, a running container, or nil. That is its
// own series or, if it is the only running container and has no valid sample, the pod's.
func (e *entry) findUsageSeries(c *inventory.Container, scrapeAt monoTime) *series {
	if s := e.findSeriesWithRate(c, scrapeAt); s != nil || !e.canUsePodSeries(scrapeAt) {
		return s
	}
	// The pod's counter includes init containers and earlier instances, so the window must begin after them.
	if s := e.podSeries; s.hasCurrentRate(scrapeAt) && s.isMeasuredAfterStart(c) && !e.isFromPreviousPod(s, c) {
		return s
	}
	return nil
}

// canUsePodSeries reports whether the scrape at scrapeAt had a valid pod_* sample, and the pod has exactly one running
// container.
func (e *entry) canUsePodSeries(scrapeAt monoTime) bool {
	return e.hasValidPodSample(scrapeAt) && countRunningContainers(e.pod) == 1
}

func (e *entry) hasValidPodSample(scrapeAt monoTime) bool {
	return e.podSeries.isValidAt(scrapeAt)
}

// hasValidSample reports whether the scrape at scrapeAt had an accepted sample with the name of c.
func (e *entry) hasValidSample(c *inventory.Container, scrapeAt monoTime) bool {
	return e.findSeries(c.Name()).isValidAt(scrapeAt)
}

// isMissingContainerSample reports whether the scrape at scrapeAt had no accepted sample for some running container.
func (e *entry) isMissingContainerSample(scrapeAt monoTime) bool {
	if e.pod == nil || !e.pod.IsRunning {
		return false
	}
	for i := range e.pod.Containers {
		if c := &e.pod.Containers[i]; c.IsRunning && !e.hasValidSample(c, scrapeAt) {
			return true
		}
	}
	return false
}

func countRunningContainers(pod *inventory.Pod) (count int) {
	for i := range pod.Containers {
		if pod.Containers[i].IsRunning {
			count++
		}
	}
	return count
}

// IsMissingContainerStatistics reports whether the node's kubelet has been responding without any valid
// container sample, and so leaving a running pod without usage, for 30 s or two resolutions, whichever is longer.
func (s *Store) IsMissingContainerStatistics(record *inventory.Node) (isMissing bool) {
	s.withNode(record, func(n *node) { isMissing = n.isMissingContainerStatistics() })
	return isMissing
}

func (n *node) isMissingContainerStatistics() bool {
	return n.scrapeError == "" && n.statisticsMissingSince != 0 && n.lastScrapeAt.sub(n.statisticsMissingSince) >= n.store.timing.statisticsTimeout
}
