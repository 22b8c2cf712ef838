// Package listeners provides a copy-on-write list of listeners, for frequent reads and rare writes.
// It is safe for concurrent use, and reading it takes no lock.
package listeners

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// List holds listeners in the order in which they were added. The zero value is empty.
type List[F any] struct {
	mu        sync.Mutex
	listeners atomic.Pointer[[]*F]
}

// Add appends a listener. An iteration in progress may still yield it after remove returns.
func (l *List[F]) Add(listener F) (remove func()) {
	l.update(func(entries []*F) []*F { return append(entries, &listener) })
	return func() {
		l.update(func(entries []*F) []*F {
			return slices.DeleteFunc(entries, func(entry *F) bool { return entry == &listener })
		})
	}
}

// All yields the listeners.
func (l *List[F]) All() iter.Seq[F] {
	return func(yield func(F) bool) {
		for _, entry := range l.load() {
			if !yield(*entry) {
				return
			}
		}
	}
}

func (l *List[F]) load() []*F {
	if entries := l.listeners.Load(); entries != nil {
		return *entries
	}
	return nil
}

func (l *List[F]) update(mutate func([]*F) []*F) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := mutate(slices.Clone(l.load()))
	l.listeners.Store(&entries)
}
