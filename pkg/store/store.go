// Package store computes usage from kubelet samples, keeps only the latest, and notifies subscribers of changes. It
// holds every rule about which values may be served, so all readers agree.
//
// Invariants:
//   - Only samples from a pod's own node, and of that pod's own container instances, are used.
//   - A rate never spans two instances, a counter reset or a step of the node's clock.
//   - A zero is served only if the rest of its response confirms it.
//   - A pod's usage covers all its running containers. While one has no rate, the last complete usage remains, with its original timestamp, until it expires by the local clock.
//   - Reading a usage takes no lock, and nodes are ingested independently.
//
// All methods are safe for concurrent use.
package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
)

// Store holds the latest usage of the pods and nodes of one inventory.
type Store struct {
	timing timing
	epoch  time.Time

	mu    sync.RWMutex
	nodes map[string]*node

	publishMu     sync.Mutex
	versions      versionIssuer
	subscriptions listeners.List[*subscription]
	// flushSemaphore serializes calls of Version.
	flushSemaphore chan struct{}
	changeBuffer   []Change
	updateBuffers  sync.Pool

	dropCounts [dropReasonCount]atomic.Int64
}

// New returns a store that tracks inv's pods and nodes. Call it before inv has any record.
func New(inv *inventory.Inventory, resolution time.Duration) *Store {
	s := &Store{
		timing:         newTiming(resolution),
		epoch:          time.Now().Add(-time.Nanosecond),
		nodes:          map[string]*node{},
		flushSemaphore: make(chan struct{}, 1),
		updateBuffers:  sync.Pool{New: func() any { return new([]usageUpdate) }},
	}
	inv.AddPodHandler(s.handlePodChange)
	inv.AddNodeHandler(s.handleNodeChange)
	return s
}

// Pod returns a pod's usage, or nil.
func (s *Store) Pod(pod *inventory.Pod) *Usage { return pod.Usage.Load() }

// Node returns a node's usage, or nil.
func (s *Store) Node(node *inventory.Node) *Usage { return node.Usage.Load() }

// Ingest applies a node's scrape result, and returns the rates on that node that need another sample.
func (s *Store) Ingest(record *inventory.Node, result *ScrapeResult) (pending []PendingRate) {
	s.withNode(record, func(n *node) {
		n.ingest(result, time.Now())
		for e := range n.entries {
			pending = n.appendPendingRates(pending, e)
		}
	})
	return pending
}

// RecordScrapeFailure records that the node's last scrape failed with code. Its usage remains until it expires.
func (s *Store) RecordScrapeFailure(record *inventory.Node, code reason.Code) {
	s.withNode(record, func(n *node) { n.scrapeError = code })
}

// ContainsBoundPod reports whether result names a pod that is bound to the node.
func (s *Store) ContainsBoundPod(record *inventory.Node, result *ScrapeResult) (found bool) {
	s.withNode(record, func(n *node) {
		isBound := func(sample ContainerSample) bool {
			index, ok := n.searchSample(&sample)
			return ok && n.pods[index].pod != nil
		}
		found = slices.ContainsFunc(result.Containers, isBound) || result.DecodePods != nil && slices.ContainsFunc(result.DecodePods(), isBound)
	})
	return found
}

// withNode calls action under the node's lock, unless record has been deleted or replaced.
func (s *Store) withNode(record *inventory.Node, action func(*node)) {
	if n := s.findNode(record.Name); n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.record != nil && n.record.UID == record.UID {
			action(n)
		}
	}
}

func (s *Store) findNode(name string) *node {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.nodes[name]
}

// updateNode calls action under the lock of the named node, which exists while it has a record or a pod. Only inventory
// handlers call it, and they never run concurrently.
func (s *Store) updateNode(name string, action func(n *node, now monoTime)) {
	n := s.findNode(name)
	if n == nil {
		n = &node{store: s, recomputeAt: never}
		s.mu.Lock()
		s.nodes[name] = n
		s.mu.Unlock()
	}
	n.mu.Lock()
	now := s.toMonoTime(time.Now())
	action(n, now)
	isUnused := n.record == nil && !slices.ContainsFunc(n.pods, func(e *entry) bool { return e.pod != nil })
	if isUnused {
		n.scheduleRecompute(never, now)
	}
	n.mu.Unlock()
	if isUnused {
		s.mu.Lock()
		delete(s.nodes, name)
		s.mu.Unlock()
	}
}

func (s *Store) handlePodChange(before, after *inventory.Pod) {
	isReplaced := before != nil && (after == nil || after.UID != before.UID || after.NodeName() != before.NodeName())
	if isReplaced && before.NodeName() != "" {
		s.updateNode(before.NodeName(), func(n *node, now monoTime) {
			index, _ := n.searchKey(before.Key)
			old := n.pods[index]
			old.bindPod(nil, now)
			n.recomputeEntry(old, now)
			old.usage, old.containerStartedAt = nil, 0
		})
	}
	if after != nil && after.NodeName() != "" {
		s.updateNode(after.NodeName(), func(n *node, now monoTime) {
			index, found := n.searchKey(after.Key)
			if !found {
				n.pods = slices.Insert(n.pods, index, &entry{})
			}
			e := n.pods[index]
			e.bindPod(after, now)
			n.recomputeEntry(e, now)
		})
	}
}

func (s *Store) handleNodeChange(before, after *inventory.Node) {
	if before != nil && (after == nil || after.UID != before.UID) {
		s.updateNode(before.Name, func(n *node, now monoTime) {
			n.record, n.scrapeError, n.lastScrapeAt, n.minClockOffset, n.maxClockOffset = nil, "", 0, 0, 0
			n.statisticsMissingSince = 0
			for e := range n.entries {
				e.series, e.podSeries = nil, nil
			}
			n.recomputeAll(now)
		})
	}
	if after != nil {
		s.updateNode(after.Name, func(n *node, now monoTime) {
			n.record, n.self.usage = after, after.Usage
			n.recomputeEntry(&n.self, now)
		})
	}
}

// usageUpdate assigns entry a usage that is not yet published, or nil.
type usageUpdate struct {
	entry *entry
	usage *Usage
}

func (s *Store) publish(updates []usageUpdate) {
	if len(updates) == 0 {
		return
	}
	s.publishMu.Lock()
	defer s.publishMu.Unlock()
	now, changes := time.Now(), s.changeBuffer[:0]
	for _, u := range updates {
		version := s.versions.issue(now)
		if u.usage != nil {
			u.usage.Version = version
		}
		changes = append(changes, Change{Before: u.entry.usage.Swap(u.usage), After: u.usage, Version: version})
	}
	for sub := range s.subscriptions.All() {
		sub.enqueue(changes)
	}
	clear(changes)
	s.changeBuffer = changes
}

func (s *Store) toMonoTime(t time.Time) monoTime { return monoTime(t.Sub(s.epoch)) }
func (s *Store) toTime(t monoTime) time.Time     { return s.epoch.Add(time.Duration(t)) }
