package controller

import "sync"

// namespaceLimiter bounds the keys of one namespace that are reconciled at once. The others wait outside the queue,
// and return to its end one at a time. So a namespace can neither occupy every worker nor fill the queue.
type namespaceLimiter[K comparable] struct {
	getNamespace func(K) string
	limit        int

	mu         sync.Mutex
	namespaces map[string]*namespaceSlots[K]
	// hasSlot maps each waiting key to whether a slot has been reserved for it.
	hasSlot map[K]bool
}

type namespaceSlots[K comparable] struct {
	usedCount int
	waiting   []K
}

func newNamespaceLimiter[K comparable](getNamespace func(K) string, limit int) *namespaceLimiter[K] {
	return &namespaceLimiter[K]{getNamespace: getNamespace, limit: limit, namespaces: map[string]*namespaceSlots[K]{}, hasSlot: map[K]bool{}}
}

// tryAcquire takes a slot for key. If there is none, it returns false, and a later release returns key.
func (l *namespaceLimiter[K]) tryAcquire(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if hasSlot, isWaiting := l.hasSlot[key]; isWaiting {
		if hasSlot {
			delete(l.hasSlot, key)
		}
		return hasSlot
	}
	namespace := l.getNamespace(key)
	if l.namespaces[namespace] == nil {
		l.namespaces[namespace] = &namespaceSlots[K]{}
	}
	slots := l.namespaces[namespace]
	if slots.usedCount == l.limit {
		slots.waiting, l.hasSlot[key] = append(slots.waiting, key), false
		return false
	}
	slots.usedCount++
	return true
}

// release frees the slot of key, or reserves it for the next waiting key, which the caller must enqueue.
func (l *namespaceLimiter[K]) release(key K) (next K, hasNext bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	namespace := l.getNamespace(key)
	slots := l.namespaces[namespace]
	if len(slots.waiting) > 0 {
		next, slots.waiting = slots.waiting[0], slots.waiting[1:]
		l.hasSlot[next] = true
		return next, true
	}
	if slots.usedCount--; slots.usedCount == 0 {
		delete(l.namespaces, namespace)
	}
	return next, false
}
