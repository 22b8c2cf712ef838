package store

import (
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// startTimeTolerance covers the truncation of a container status to seconds, and the difference between the start times
// that the runtime and the kubelet record.
const startTimeTolerance = 2 * time.Second

// staleInstanceTimeout is how long a kubelet may keep reporting a terminated instance under its successor's name.
const staleInstanceTimeout = time.Minute

// entry holds the series that one node reports for one pod name, or for itself. The node's lock guards it.
type entry struct {
	usage *inventory.UsageRef // nil until a record is bound
	key   *inventory.Key      // nil for the node itself
	// pod is nil while no pod of this name is bound to the node. The series are still tracked: the kubelet may report a pod
	// before the inventory has it, or after its deletion.
	pod    *inventory.Pod
	series []series
	// podSeries tracks the pod_* series. It is nil unless a running container lacks a valid sample.
	podSeries *series
	expiresAt monoTime
	// containerStartedAt is when the inventory last reported a newly running container.
	containerStartedAt monoTime
	// previousPodStart is the StartTime of the previous pod of this name.
	previousPodStart inventory.Time
}

func (e *entry) findSeries(name string) *series {
	for i := range e.series {
		if e.series[i].name.Value() == name {
			return &e.series[i]
		}
	}
	return nil
}

// bindPod makes pod, which may be nil, the entry's pod.
func (e *entry) bindPod(pod *inventory.Pod, now monoTime) {
	before := e.pod
	if before != nil && (pod == nil || pod.UID != before.UID) {
		e.markSeriesFromPreviousPod()
		before = nil
	}
	if e.pod = pod; pod == nil {
		return
	}
	e.key, e.usage = &pod.Key, pod.Usage
	if e.podSeries != nil && before != nil && !slices.EqualFunc(before.Containers, pod.Containers, isSameInstance) {
		e.podSeries.invalidateBaseline()
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		var previous *inventory.Container
		if before != nil {
			previous = before.Container(c.Name())
		}
		if !c.IsRunning || previous != nil && hasRunningContainer(before) && isSameInstance(*previous, *c) {
			continue
		}
		e.containerStartedAt = now
		s := e.findSeries(c.Name())
		if hasRestarted := previous != nil && previous.RestartCount != c.RestartCount; hasRestarted && s != nil && s.last.at < c.StartedAt {
			s.invalidateBaseline()
		}
	}
}

// markSeriesFromPreviousPod prevents the series of e.pod from being attributed to the next pod of the same name.
func (e *entry) markSeriesFromPreviousPod() {
	e.previousPodStart = e.pod.StartTime
	for i := range e.series {
		e.series[i].markFromPreviousPod()
	}
	if e.podSeries != nil {
		e.podSeries.markFromPreviousPod()
	}
}

func (s *series) markFromPreviousPod() {
	if s.isFromPreviousPod = true; s.start == 0 {
		s.invalidateBaseline()
	}
}

// isSameInstance reports whether two statuses of a container agree on its state and instance.
func isSameInstance(a, b inventory.Container) bool {
	return a.IsRunning == b.IsRunning && a.StartedAt == b.StartedAt && a.RestartCount == b.RestartCount
}

// hasRunningContainer reports whether pod, which may be nil, is Running with a running container, and so should have
// usage.
func hasRunningContainer(pod *inventory.Pod) bool {
	return pod != nil && pod.IsRunning && slices.ContainsFunc(pod.Containers, func(c inventory.Container) bool { return c.IsRunning })
}

// findOwnedSeries returns the series of c, or nil if there is none or it belongs to an earlier pod of the same name.
func (e *entry) findOwnedSeries(c *inventory.Container) *series {
	if s := e.findSeries(c.Name()); s != nil && !e.isFromPreviousPod(s, c) {
		return s
	}
	return nil
}

// isFromPreviousPod reports whether s, the series of c or of its pod, may be that of an earlier pod of the same name.
func (e *entry) isFromPreviousPod(s *series, c *inventory.Container) bool {
	switch {
	case e.pod.IsStatic: // A mirror pod is replaced while its containers keep running.
		return false
	case s.start == 0:
		return s.isFromPreviousPod && s.base.at.Sub(e.pod.StartTime) < staleInstanceTimeout
	case s.isFromPreviousPod:
		// The watch may lag the kubelet, so the new pod's instance may first have been recorded under the old pod.
		return e.pod.StartTime <= e.previousPodStart || s.start < e.pod.StartTime && !e.hasPodCreationTime(s)
	case s.start < min(e.pod.StartTime, c.StartedAt) && !e.hasPodCreationTime(s):
		// s predates the pod. Unless it started during an earlier pod's lifetime, the runtime may have reported a wrong start
		// time, which must not exclude the container permanently.
		return e.previousPodStart != 0 && s.start >= e.previousPodStart || s.last.at.Sub(c.StartedAt) < staleInstanceTimeout
	}
	return false
}

// hasPodCreationTime reports whether the start time of s is the pod's creation time, which Azure virtual
// nodes report for every container. It identifies the pod, but not the container's instance.
func (e *entry) hasPodCreationTime(s *series) bool { return s.start == e.pod.CreatedAt }

// findSeriesWithRate returns the series of c, a running container, if it has a rate as of the scrape at scrapeAt.
func (e *entry) findSeriesWithRate(c *inventory.Container, scrapeAt monoTime) *series {
	s := e.findOwnedSeries(c)
	if s == nil || !s.hasCurrentRate(scrapeAt) {
		return nil
	}
	isStartAmbiguous := s.start == 0 || e.hasPodCreationTime(s) && s.start != c.StartedAt
	switch {
	case s.isBaseAtStart:
		// cAdvisor may assign an old container a new start time, as when the kubelet restarts, and a virtual kubelet an early
		// one. The counter was not zero at that time, so c.StartedAt must match.
		if isStartAmbiguous || c.StartedAt != 0 && s.start.Sub(c.StartedAt).Abs() > startTimeTolerance {
			return nil
		}
	case isStartAmbiguous && (c.RestartCount > 0 || e.previousPodStart != 0) && !s.isMeasuredAfterStart(c):
		return nil // The window may include the previous instance.
	}
	return s
}

// isMeasuredAfterStart reports whether the window of s begins after c.StartedAt, which is truncated to seconds.
func (s *series) isMeasuredAfterStart(c *inventory.Container) bool {
	return s.base.at.Sub(c.StartedAt) >= time.Second
}

func (s *series) hasCurrentRate(scrapeAt monoTime) bool {
	_, ok := s.computeRate()
	return ok && s.isValidAt(scrapeAt)
}

// containerSeries pairs a container's name with the series that provides its usage.
type containerSeries struct {
	name string
	*series
}

// collectRunningSeries appends the series of all running containers to buffer. It returns nil if any has none, because
// partial usage must never be served as the pod's.
func (e *entry) collectRunningSeries(buffer []containerSeries, scrapeAt monoTime) []containerSeries {
	for i := range e.pod.Containers {
		if c := &e.pod.Containers[i]; c.IsRunning {
			s := e.findUsageSeries(c, scrapeAt)
			if s == nil {
				return nil
			}
			buffer = append(buffer, containerSeries{c.Name(), s})
		}
	}
	return buffer
}

// expireSeries deletes the series whose lastReportedAt is not after since.
func (e *entry) expireSeries(since monoTime) {
	e.series = slices.DeleteFunc(e.series, func(s series) bool { return s.lastReportedAt <= since })
	if e.podSeries != nil && e.podSeries.lastReportedAt <= since {
		e.podSeries = nil
	}
}

func (e *entry) hasSeries() bool { return len(e.series) > 0 || e.podSeries != nil }
