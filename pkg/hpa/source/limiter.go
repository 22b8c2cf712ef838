package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
)

// An open request holds a seat of the server's priority level in kube-apiserver, which has about 100 by default.
// The Metrics API needs that level to authorize its callers, so both adapters together take at most 56.
const (
	maxOpenRequests             = 24
	maxOpenRequestsPerNamespace = 8
	// maxOpenRetries is for metrics whose last request timed out, so that they delay no others.
	maxOpenRetries             = 4
	maxOpenRetriesPerNamespace = 2

	initialBackoff, maxBackoff = 15 * time.Second, time.Minute
	// backoffTTL removes the backoff of a metric that is no longer requested.
	backoffTTL = 10 * time.Minute
)

// limiter bounds the open requests to one adapter.
type limiter struct {
	requests, retries *semaphore.Weighted
	// backoffs maps the namespace and name of a metric whose last request timed out to its backoff.
	backoffs *cache.Expiring

	mu         sync.Mutex
	namespaces map[string]*namespaceSlots
}

type backoff struct {
	delay    time.Duration
	failedAt time.Time
}

type namespaceSlots struct {
	requests, retries *semaphore.Weighted
	refCount          int
}

func newLimiter() *limiter {
	return &limiter{
		requests: semaphore.NewWeighted(maxOpenRequests), retries: semaphore.NewWeighted(maxOpenRetries),
		backoffs: cache.NewExpiring(), namespaces: map[string]*namespaceSlots{},
	}
}

// runRequest calls send once the limits allow another request for metric.
func (l *limiter) runRequest(ctx context.Context, metric types.NamespacedName, send func() error) error {
	entry, hasTimedOut := l.backoffs.Get(metric)
	last, _ := entry.(backoff)
	if time.Since(last.failedAt) < last.delay {
		return errors.New("the last request timed out, and is retried within a minute")
	}
	namespace := l.referenceNamespace(metric.Namespace, 1)
	defer l.referenceNamespace(metric.Namespace, -1)
	semaphores := []*semaphore.Weighted{namespace.requests, l.requests}
	if hasTimedOut {
		semaphores = []*semaphore.Weighted{namespace.retries, l.retries}
	}
	// Under overload, a slot that is granted just before the deadline would be wasted on a request that times out.
	waitCtx, cancel := context.WithTimeout(ctx, fetchTimeout/2)
	defer cancel()
	for _, s := range semaphores {
		if err := s.Acquire(waitCtx, 1); err != nil {
			return fmt.Errorf("waiting for earlier requests to the adapter: %w", err)
		}
		defer s.Release(1)
	}
	err := send()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
		l.backoffs.Set(metric, backoff{delay: min(max(2*last.delay, initialBackoff), maxBackoff), failedAt: time.Now()}, backoffTTL)
	} else if ctx.Err() == nil {
		l.backoffs.Delete(metric)
	}
	return err
}

// referenceNamespace adds delta to the reference count of namespace's semaphores, and returns them.
func (l *limiter) referenceNamespace(namespace string, delta int) *namespaceSlots {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.namespaces[namespace]
	if n == nil {
		n = &namespaceSlots{requests: semaphore.NewWeighted(maxOpenRequestsPerNamespace), retries: semaphore.NewWeighted(maxOpenRetriesPerNamespace)}
		l.namespaces[namespace] = n
	}
	if n.refCount += delta; n.refCount == 0 {
		delete(l.namespaces, namespace)
	}
	return n
}
