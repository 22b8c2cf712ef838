package store

import (
	"maps"
	"slices"
)

// CountReachableNodes returns the number of nodes whose last scrape succeeded, and the number of all nodes.
// Unlike CollectStats, it does not iterate over pods.
func (s *Store) CountReachableNodes() (reachable, total int) {
	s.mu.RLock()
	nodes := slices.AppendSeq(make([]*node, 0, len(s.nodes)), maps.Values(s.nodes))
	s.mu.RUnlock()
	for _, n := range nodes {
		n.mu.Lock()
		if n.record != nil {
			total++
			if n.lastScrapeAt != 0 && n.scrapeError == "" {
				reachable++
			}
		}
		n.mu.Unlock()
	}
	return reachable, total
}
