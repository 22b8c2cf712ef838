package store

import (
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// minCoalesceLength is the queue length (24 bytes a change) up to which a subscriber receives every change.
const minCoalesceLength = 1 << 16

// Subscribe calls handler with all later changes, in version order and one batch at a time. handler runs on
// its own goroutine with no lock held, so it cannot delay a scrape or a request. A panic in handler is not recovered.
//
// If handler falls more than 65,536 changes behind, consecutive value updates of one object are merged into
// the latest. Removals of usage and label changes are always delivered.
// A call that is in progress may continue after stop returns.
func (s *Store) Subscribe(handler func([]Change)) (stop func()) {
	return s.addSubscription(&subscription{handler: handler})
}

// SubscribeSynchronized is Subscribe, but Version waits for handler, which must not block or call Version.
// Only the changes that filter accepts are queued, which saves a goroutine wake-up for each scrape while it accepts none.
// filter runs under the store's locks after the change is visible, so it must not take a lock.
func (s *Store) SubscribeSynchronized(filter func(Change) bool, handler func([]Change)) (stop func()) {
	return s.addSubscription(&subscription{handler: handler, filter: filter, isSynchronized: true})
}

func (s *Store) addSubscription(sub *subscription) (stop func()) {
	remove := s.subscriptions.Add(sub)
	return func() {
		remove()
		sub.mu.Lock()
		defer sub.mu.Unlock()
		sub.isStopped, sub.pending, sub.flushing = true, nil, nil
	}
}

// Version returns a version such that every change up to it is visible and has been delivered to all
// synchronized subscribers. None of their batches contains both a change up to that version and a later one.
func (s *Store) Version() Version {
	s.flushSemaphore <- struct{}{}
	defer func() { <-s.flushSemaphore }()
	var flushes sync.WaitGroup
	s.publishMu.Lock()
	version := s.versions.issue(time.Now())
	for sub := range s.subscriptions.All() {
		sub.startFlush(&flushes)
	}
	s.publishMu.Unlock()
	flushes.Wait()
	return version
}

// subscription is one subscriber's queue. Its goroutine exists only while there is something to deliver.
type subscription struct {
	handler        func([]Change)
	filter         func(Change) bool // nil accepts every change
	isSynchronized bool

	mu      sync.Mutex
	pending []Change
	// coalescedLength is len(pending) after it was last coalesced.
	coalescedLength int
	// flushing precedes pending. Version waits on flushes, if it is not nil, until flushing is delivered.
	flushing                []Change
	flushes                 *sync.WaitGroup
	isDelivering, isStopped bool
}

func (s *subscription) enqueue(changes []Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStopped {
		return
	}
	if s.filter == nil {
		s.pending = append(s.pending, changes...)
	} else {
		for _, change := range changes {
			if s.filter(change) {
				s.pending = append(s.pending, change)
			}
		}
	}
	if len(s.pending) > max(minCoalesceLength, 2*s.coalescedLength) {
		s.pending = coalesceChanges(s.pending)
		s.coalescedLength = len(s.pending)
	}
	if !s.isDelivering && len(s.pending) > 0 {
		s.isDelivering = true
		go s.deliverBatches()
	}
}

// startFlush ends the current batch, and adds its delivery to flushes. Only one flush may be in progress.
func (s *subscription) startFlush(flushes *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isSynchronized && s.isDelivering {
		flushes.Add(1)
		s.flushing, s.flushes, s.pending, s.coalescedLength = s.pending, flushes, nil, 0
	}
}

func (s *subscription) deliverBatches() {
	for {
		batch, flushes := s.dequeueBatch()
		if len(batch) > 0 {
			s.handler(batch)
		}
		if flushes != nil {
			flushes.Done()
		} else if len(batch) == 0 {
			return
		}
	}
}

// dequeueBatch returns the next batch and the flush that waits for it, if any. It clears isDelivering if there is neither.
func (s *subscription) dequeueBatch() (batch []Change, flushes *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flushes != nil {
		batch, flushes, s.flushing, s.flushes = s.flushing, s.flushes, nil, nil
		return batch, flushes
	}
	batch, s.pending, s.coalescedLength = s.pending, nil, 0
	s.isDelivering = len(batch) > 0
	return batch, nil
}

// coalesceChanges merges, in place, each object's consecutive changes that neither remove its usage nor change its labels.
func coalesceChanges(changes []Change) []Change {
	mergeableIndex := map[inventory.Key]int{}
	for i, change := range changes {
		key := change.Object().Key
		if change.IsRemovalOrRelabel() {
			delete(mergeableIndex, key)
			continue
		}
		if previous, found := mergeableIndex[key]; found {
			changes[i].Before, changes[previous] = changes[previous].Before, Change{}
		}
		mergeableIndex[key] = i
	}
	return slices.DeleteFunc(changes, func(change Change) bool { return change == Change{} })
}

// IsRemovalOrRelabel reports whether the object lost its usage, or its labels changed.
func (c Change) IsRemovalOrRelabel() bool {
	return c.Before != nil && (c.After == nil || c.After.Object != c.Before.Object && c.After.Object.Labels != c.Before.Object.Labels)
}
