package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// initialBackoff is the delay after a key's first failure. It doubles with each consecutive failure.
const initialBackoff = time.Second

// Queue is a named work queue whose workers retry a failed key with exponential backoff.
type Queue[K comparable] struct {
	name      string
	keys      workqueue.TypedDelayingInterface[K]
	backoff   workqueue.TypedRateLimiter[K]
	recoverer *Recoverer
	// panicRetryTimes maps a key whose reconcile panicked to the end of its backoff.
	panicRetryTimes *cache.Expiring
}

// NewQueue returns a queue that shuts down, dropping its keys, when ctx is canceled. name labels its
// log entries and workqueue_* metrics.
func NewQueue[K comparable](ctx context.Context, name string, maxBackoff time.Duration, recoverer *Recoverer) *Queue[K] {
	q := &Queue[K]{
		name:            name,
		keys:            workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Name: name}),
		backoff:         workqueue.NewTypedItemExponentialFailureRateLimiter[K](initialBackoff, maxBackoff),
		recoverer:       recoverer,
		panicRetryTimes: cache.NewExpiring(),
	}
	context.AfterFunc(ctx, q.keys.ShutDown)
	return q
}

// Add enqueues key, unless it is already queued.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// AddAfter enqueues key after delay. Of several pending delays for one key, the earliest applies.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) { q.keys.AddAfter(key, delay) }

// Run reconciles keys on workerCount goroutines, and returns when they have exited. ctx must be the
// context passed to NewQueue. After an error, Add may retry a key before its backoff expires; after a
// panic it may not. The keys of one namespace occupy at most half of the workers.
func (q *Queue[K]) Run(ctx context.Context, workerCount int, getNamespace func(K) string, reconcile func(context.Context, K) error) {
	limiter := newNamespaceLimiter(getNamespace, max(workerCount/2, 1))
	var workers sync.WaitGroup
	for range workerCount {
		workers.Go(func() {
			for {
				key, isShutDown := q.keys.Get()
				if isShutDown || ctx.Err() != nil {
					return
				}
				if limiter.tryAcquire(key) {
					q.processKey(ctx, key, reconcile)
					if next, hasNext := limiter.release(key); hasNext {
						q.keys.Add(next)
					}
				}
				q.keys.Done(key)
			}
		})
	}
	workers.Wait()
}

// processKey reconciles key once. It logs the first of consecutive failures, and the recovery.
func (q *Queue[K]) processKey(ctx context.Context, key K, reconcile func(context.Context, K) error) {
	if retryTime, isBackingOff := q.panicRetryTimes.Get(key); isBackingOff {
		q.keys.AddAfter(key, time.Until(retryTime.(time.Time)))
		return
	}
	hasFailedBefore := q.backoff.NumRequeues(key) > 0
	var err error
	panicErr := q.recoverer.Call(func() { err = reconcile(ctx, key) })
	if err == nil && panicErr == nil {
		if hasFailedBefore {
			q.backoff.Forget(key)
			klog.FromContext(ctx).Info("Reconcile succeeded after earlier failures", "queue", q.name, "object", key)
		}
		return
	}
	delay := q.backoff.When(key)
	if panicErr != nil {
		err = panicErr
		q.panicRetryTimes.Set(key, time.Now().Add(delay), delay)
	}
	q.keys.AddAfter(key, delay)
	if !hasFailedBefore && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Reconcile failed; retrying with backoff", "queue", q.name, "object", key)
	}
}
