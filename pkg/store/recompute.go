package store

import (
	"math"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

const never monoTime = math.MaxInt64

// recomputeAll updates every entry's usage, and deletes expired usage and series.
func (n *node) recomputeAll(now monoTime) {
	updateBuffer := n.store.updateBuffers.Get().(*[]usageUpdate)
	defer n.store.updateBuffers.Put(updateBuffer)
	updates, recomputeAt := (*updateBuffer)[:0], never
	n.unknownSeriesCount = 0
	for e := range n.entries {
		updates = n.recomputeUsage(updates, e, now)
		if e.expiresAt != 0 {
			recomputeAt = min(recomputeAt, e.expiresAt)
		}
		// A bound pod's series survive a scrape outage, because they record which instances belong to the previous pod.
		if e.pod != nil || e == &n.self {
			e.expireSeries(n.lastScrapeAt.add(-n.store.timing.usageTTL))
		} else if e.expireSeries(now.add(-n.store.timing.usageTTL)); e.hasSeries() {
			recomputeAt = min(recomputeAt, now.add(n.store.timing.usageTTL))
		}
		if e.pod != nil {
			n.unknownSeriesCount += max(0, len(e.series)-len(e.pod.Containers))
		} else if e != &n.self {
			n.unknownSeriesCount += len(e.series)
		}
	}
	n.pods = slices.DeleteFunc(n.pods, func(e *entry) bool { return e.pod == nil && !e.hasSeries() })
	n.store.publish(updates)
	clear(updates)
	*updateBuffer = updates
	n.scheduleRecompute(recomputeAt, now)
}

// recomputeEntry is recomputeAll for one entry whose pod or node has changed.
func (n *node) recomputeEntry(e *entry, now monoTime) {
	n.store.publish(n.recomputeUsage(nil, e, now))
	recomputeAt := e.expiresAt
	if e.pod == nil && e != &n.self {
		recomputeAt = now.add(n.store.timing.usageTTL)
	}
	if recomputeAt != 0 && recomputeAt < n.recomputeAt {
		n.scheduleRecompute(recomputeAt, now)
	}
}

// scheduleRecompute sets the timer that calls recomputeAll at the given time. Each scrape of a healthy node postpones
// it, so expiry causes no wake-ups.
func (n *node) scheduleRecompute(at, now monoTime) {
	n.recomputeAt = at
	switch {
	case at == never && n.timer != nil:
		n.timer.Stop()
	case at == never:
	case n.timer != nil:
		n.timer.Reset(at.sub(now))
	default:
		n.timer = time.AfterFunc(at.sub(now), func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.recomputeAll(n.store.toMonoTime(time.Now()))
		})
	}
}

// recomputeUsage appends the update that an entry needs, if any.
func (n *node) recomputeUsage(updates []usageUpdate, e *entry, now monoTime) []usageUpdate {
	current := e.usage.Load()
	usage := n.computeUsage(e, current)
	if usage == nil || e.expiresAt <= now {
		usage, e.expiresAt = nil, 0
	}
	if usage == current {
		return updates
	}
	return append(updates, usageUpdate{e, usage})
}

// computeUsage returns the usage that e should have, which is current if there are no newer complete values. It updates
// e.expiresAt.
func (n *node) computeUsage(e *entry, current *Usage) *Usage {
	var buffer [8]containerSeries
	var seriesList []containerSeries
	var object *inventory.Meta
	switch {
	case n.record == nil:
		return nil
	case e == &n.self:
		object = &n.record.Meta
		if len(e.series) > 0 && e.series[0].hasCurrentRate(n.lastScrapeAt) {
			seriesList = append(buffer[:0], containerSeries{series: &e.series[0]})
		}
	case hasRunningContainer(e.pod):
		object, seriesList = &e.pod.Meta, e.collectRunningSeries(buffer[:0], n.lastScrapeAt)
	default:
		return nil
	}
	usage := current
	if seriesList != nil {
		var containers [len(buffer)]ContainerUsage
		computed, lastNewSampleAt := combineSeries(seriesList, containers[:0])
		e.expiresAt = min(n.lastScrapeAt.add(n.store.timing.usageTTL), lastNewSampleAt.add(n.store.timing.repeatedSampleTTL))
		if current == nil || !hasSameValues(current, &computed) {
			return newUsage(object, &computed, n.store.toTime(lastNewSampleAt))
		}
	}
	if usage != nil && usage.Object.Labels != object.Labels {
		relabeled := *usage
		relabeled.Object = object
		return &relabeled
	}
	return usage
}

// combineSeries returns the values of a pod's containers, which it appends to buffer, and their oldest lastNewSampleAt.
func combineSeries(seriesList []containerSeries, buffer []ContainerUsage) (Usage, monoTime) {
	usage := Usage{Timestamp: math.MaxInt64, Containers: buffer}
	baseline, lastNewSampleAt := inventory.Time(math.MaxInt64), never
	for _, s := range seriesList {
		cpu, _ := s.computeRate()
		usage.Containers = append(usage.Containers, ContainerUsage{Name: s.name, CPU: cpu, Memory: s.memory, Swap: s.swap})
		usage.Timestamp, baseline, lastNewSampleAt = min(usage.Timestamp, s.last.at), min(baseline, s.base.at), min(lastNewSampleAt, s.lastNewSampleAt)
	}
	usage.Window = usage.Timestamp.Sub(baseline)
	return usage, lastNewSampleAt
}
