package store

import (
	"iter"
	"maps"
	"slices"
	"time"
)

// Stats summarizes the store's contents.
type Stats struct {
	// Nodes counts all nodes. NodesScraped have had a successful scrape, NodesFailing failed their last one, and NodesServed
	// have usage.
	Nodes, NodesScraped, NodesFailing, NodesServed int
	// NodesWithoutContainerStatistics counts the nodes for which IsMissingContainerStatistics is true.
	NodesWithoutContainerStatistics int
	// PodsMissing counts the running pods on those nodes that have no usage.
	PodsServed, PodsMissing, ContainersServed int
	// OldestNewSampleAt is the earliest LastNewSampleAt of any usage, or zero.
	OldestNewSampleAt time.Time
}

// CollectStats iterates over all nodes and pods.
func (s *Store) CollectStats() Stats {
	s.mu.RLock()
	nodes := slices.Collect(maps.Values(s.nodes))
	s.mu.RUnlock()
	var stats Stats
	for _, n := range nodes {
		n.addStats(&stats)
	}
	return stats
}

func (n *node) addStats(stats *Stats) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.record == nil {
		return
	}
	stats.Nodes++
	if n.lastScrapeAt != 0 {
		stats.NodesScraped++
	}
	if n.scrapeError != "" {
		stats.NodesFailing++
	}
	if n.isMissingContainerStatistics() {
		stats.NodesWithoutContainerStatistics++
	}
	for e := range n.entries {
		usage := e.usage.Load()
		switch {
		case usage == nil && hasRunningContainer(e.pod):
			stats.PodsMissing++
		case usage != nil && e == &n.self:
			stats.NodesServed++
		case usage != nil:
			stats.PodsServed++
			stats.ContainersServed += len(usage.Containers)
		}
		if usage != nil && (stats.OldestNewSampleAt.IsZero() || usage.LastNewSampleAt.Before(stats.OldestNewSampleAt)) {
			stats.OldestNewSampleAt = usage.LastNewSampleAt
		}
	}
}

// DroppedSamples yields the number of dropped samples for each reason.
func (s *Store) DroppedSamples() iter.Seq2[DropReason, int64] {
	return func(yield func(DropReason, int64) bool) {
		for reason := accepted + 1; reason < dropReasonCount; reason++ {
			if !yield(reason, s.dropCounts[reason].Load()) {
				return
			}
		}
	}
}
