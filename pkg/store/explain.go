package store

import (
	"fmt"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// Diagnosis explains to an API client why a pod or node has no usage.
type Diagnosis struct {
	Code    reason.Code
	Message string
}

func newDiagnosis(code reason.Code, format string, args ...any) Diagnosis {
	return Diagnosis{code, fmt.Sprintf(format, args...)}
}

// DiagnosePod explains why pod has no usage.
func (s *Store) DiagnosePod(pod *inventory.Pod) Diagnosis {
	switch {
	case !pod.IsRunning:
		return newDiagnosis(reason.NotRunning, "the pod is not running (phase %s)", pod.Phase())
	case !hasRunningContainer(pod):
		return newDiagnosis(reason.NotRunning, "the pod's containers are not running")
	}
	return s.diagnoseEntry(pod.NodeName(), func(n *node) (Diagnosis, bool) {
		e := n.findPodEntry(pod)
		for i := range pod.Containers {
			if c := &pod.Containers[i]; c.IsRunning && e != nil && e.findUsageSeries(c, n.lastScrapeAt) == nil {
				return n.diagnoseContainer(e, c), true
			}
		}
		return Diagnosis{}, false
	})
}

// DiagnoseNode explains why the node has no usage.
func (s *Store) DiagnoseNode(record *inventory.Node) Diagnosis {
	return s.diagnoseEntry(record.Name, func(n *node) (Diagnosis, bool) {
		s := n.self.findSeries("")
		return n.diagnoseMissingRate(s, "the node"), s == nil || !s.hasCurrentRate(n.lastScrapeAt)
	})
}

// diagnoseEntry checks the node's scrape state, and then calls diagnoseSeries under the node's lock.
// diagnoseSeries returns false if every series has a rate.
func (s *Store) diagnoseEntry(nodeName string, diagnoseSeries func(*node) (Diagnosis, bool)) Diagnosis {
	n := s.findNode(nodeName)
	if n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
	}
	switch {
	case n == nil || n.record == nil:
		return newDiagnosis(reason.NodeNotScraped, "node %q is not scraped: it does not exist, or does not match --node-selector", nodeName)
	case n.scrapeError != "":
		return newDiagnosis(n.scrapeError, "node %q cannot be scraped: %s", nodeName, n.scrapeError.Summary())
	case n.lastScrapeAt == 0:
		return newDiagnosis(reason.Waiting, "waiting for the first scrape of node %q", nodeName)
	}
	if diagnosis, found := diagnoseSeries(n); found {
		return diagnosis
	}
	return newDiagnosis(reason.Stale, "the usage has expired: node %q has returned no new sample", nodeName)
}

// diagnoseContainer explains why c, a running container of e, has no usage.
func (n *node) diagnoseContainer(e *entry, c *inventory.Container) Diagnosis {
	s, subject := e.findOwnedSeries(c), fmt.Sprintf("container %q", c.Name())
	switch {
	case e.hasValidSample(c, n.lastScrapeAt):
	case e.canUsePodSeries(n.lastScrapeAt):
		return newDiagnosis(reason.Waiting, "waiting for a second sample of the pod")
	case e.hasValidPodSample(n.lastScrapeAt):
		return newDiagnosis(reason.NoContainerStatistics,
			"the kubelet reports no statistics for %s, and the pod's total cannot be divided among its %d running containers",
			subject, countRunningContainers(e.pod))
	case n.isMissingContainerStatistics():
		return newDiagnosis(reason.NoNodeContainerStatistics, "node %q reports no container statistics", e.pod.NodeName())
	case n.lastScrapeAt.sub(e.containerStartedAt) >= n.store.timing.statisticsTimeout && (s == nil || s.lastReportedAt != n.lastScrapeAt):
		return newDiagnosis(reason.NoContainerStatistics, "the kubelet reports no statistics for %s", subject)
	}
	return n.diagnoseMissingRate(s, subject)
}

// diagnoseMissingRate explains why s, which may be nil, has no rate.
func (n *node) diagnoseMissingRate(s *series, subject string) Diagnosis {
	switch {
	case s == nil || s.lastReportedAt != n.lastScrapeAt:
		return newDiagnosis(reason.Waiting, "waiting for the kubelet to report %s", subject)
	case !s.isLastSampleValid:
		return newDiagnosis(reason.InvalidSample, "the kubelet's last sample of %s was not usable", subject)
	}
	return newDiagnosis(reason.Waiting, "waiting for a second sample of %s", subject)
}
