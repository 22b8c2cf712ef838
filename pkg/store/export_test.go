package store

// CountRetained returns the numbers of nodes and container series in memory.
func (s *Store) CountRetained() (nodes, series int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, n := range s.nodes {
		n.mu.Lock()
		for _, e := range n.pods {
			series += max(1, len(e.series))
		}
		n.mu.Unlock()
	}
	return len(s.nodes), series
}
