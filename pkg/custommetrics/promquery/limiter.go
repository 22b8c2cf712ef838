package promquery

import (
	"context"
	"fmt"
	"sync"
)

// limiter bounds the open queries, in total and for each namespace. A query waits for its namespace's slot first, so
// a namespace has at most namespaceLimit queries that hold or wait for a shared slot.
type limiter struct {
	slots          chan struct{}
	namespaceLimit int

	mu         sync.Mutex
	namespaces map[string]*namespaceSlots
}

type namespaceSlots struct {
	slots          chan struct{}
	referenceCount int
}

func newLimiter(totalLimit, namespaceLimit int) *limiter {
	return &limiter{slots: make(chan struct{}, totalLimit), namespaceLimit: namespaceLimit, namespaces: map[string]*namespaceSlots{}}
}

// runWithSlot calls run while it holds a slot. It returns an error if ctx is done before a slot is free.
func (l *limiter) runWithSlot(ctx context.Context, namespace string, run func()) error {
	own := l.addReference(namespace, 1)
	defer l.addReference(namespace, -1)
	select {
	case own <- struct{}{}:
		defer func() { <-own }()
	case <-ctx.Done():
		return fmt.Errorf("the namespace is at its limit of %d open Prometheus queries: %w", l.namespaceLimit, context.Cause(ctx))
	}
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-ctx.Done():
		return fmt.Errorf("the server is at its limit of %d open Prometheus queries: %w", cap(l.slots), context.Cause(ctx))
	}
	run()
	return nil
}

// addReference adds delta to the reference count of the namespace's semaphore, which it returns.
func (l *limiter) addReference(namespace string, delta int) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := l.namespaces[namespace]
	if entry == nil {
		entry = &namespaceSlots{slots: make(chan struct{}, l.namespaceLimit)}
		l.namespaces[namespace] = entry
	}
	if entry.referenceCount += delta; entry.referenceCount == 0 {
		delete(l.namespaces, namespace)
	}
	return entry.slots
}
