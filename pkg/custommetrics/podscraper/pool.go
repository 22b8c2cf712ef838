package podscraper

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// poolIndex identifies a pool of scrape slots. The outcome of a target's last scrape selects the pool of its next.
type poolIndex uint8

const (
	// unverifiedPool is for a first scrape, and follows a failure that was quick and cheap, such as a refused connection.
	unverifiedPool poolIndex = iota
	// healthyPool follows a success.
	healthyPool
	// failingPool follows a failure that was slow or exceeded maxBodyBytes.
	failingPool
	// slowPool receives the running scrapes of the first two pools at slowScrapeThreshold.
	slowPool
	poolCount
)

var poolSizes = [poolCount]int64{
	unverifiedPool: maxUnverifiedScrapes, healthyPool: maxHealthyScrapes, failingPool: maxFailingScrapes, slowPool: maxSlowScrapes,
}

// A scrape in slowPool keeps the read rate limiter of the pool in which it started.
var poolBytesPerSecond = [poolCount]rate.Limit{
	unverifiedPool: maxUnverifiedBytesPerSecond, healthyPool: maxHealthyBytesPerSecond, failingPool: maxFailingBytesPerSecond,
}

// poolQuota is one namespace's share of one pool.
type poolQuota struct {
	namespaceSlots, poolSlots *semaphore.Weighted
	readRate                  *rate.Limiter
}

// namespaceQuota is shared by the targets of one namespace.
type namespaceQuota struct {
	pools [poolCount]poolQuota
	// targetCount is guarded by Client.mutex.
	targetCount int
}

func newNamespaceQuota(poolSlots [poolCount]*semaphore.Weighted) *namespaceQuota {
	quota := &namespaceQuota{}
	for index, size := range poolSizes {
		quota.pools[index] = poolQuota{semaphore.NewWeighted(size / 2), poolSlots[index], rate.NewLimiter(poolBytesPerSecond[index], maxBodyBytes)}
	}
	return quota
}

func (q *poolQuota) tryAcquireSlot() bool {
	if !q.namespaceSlots.TryAcquire(1) {
		return false
	}
	if !q.poolSlots.TryAcquire(1) {
		q.namespaceSlots.Release(1)
		return false
	}
	return true
}

// acquireSlot waits at most maxQueueTime, and reports whether it obtained a slot.
func (q *poolQuota) acquireSlot(ctx context.Context) bool {
	if q.tryAcquireSlot() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	if q.namespaceSlots.Acquire(ctx, 1) != nil {
		return false
	}
	if q.poolSlots.Acquire(ctx, 1) != nil {
		q.namespaceSlots.Release(1)
		return false
	}
	return true
}

func (q *poolQuota) releaseSlot() {
	q.poolSlots.Release(1)
	q.namespaceSlots.Release(1)
}

// runInPool calls scrape with a slot of the given pool, or returns errQueueTimeout. At slowScrapeThreshold the scrape
// moves to slowPool, or is canceled if that is full, so that hanging endpoints cannot retain the slots of healthy ones.
func (q *namespaceQuota) runInPool(ctx context.Context, index poolIndex, scrape func(context.Context) error) error {
	pool := &q.pools[index]
	if !pool.acquireSlot(ctx) {
		return errQueueTimeout
	}
	defer func() { pool.releaseSlot() }()
	if index == failingPool {
		return scrape(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timerDone := make(chan struct{})
	timer := time.AfterFunc(slowScrapeThreshold, func() {
		defer close(timerDone)
		if slow := &q.pools[slowPool]; slow.tryAcquireSlot() {
			pool.releaseSlot()
			pool = slow
		} else {
			cancel(errSlowPoolFull)
		}
	})
	err := scrape(ctx)
	if !timer.Stop() {
		<-timerDone
	}
	return err
}
