package updater

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// EvictionLimiter limits the cluster-wide eviction rate, and divides it equally among the namespaces that have pods to
// evict. It never blocks, and is safe for concurrent use. A nil EvictionLimiter allows every eviction.
type EvictionLimiter struct {
	// idleTimeout is the time without a request after which a namespace loses its share.
	idleTimeout time.Duration

	mu         sync.Mutex
	cluster    tokenBucket
	namespaces map[string]*tokenBucket
	prunedAt   time.Time
}

type tokenBucket struct {
	limiter *rate.Limiter
	// inFlightCount is the number of tokens held by unfinished requests.
	inFlightCount int
	lastRequestAt time.Time
}

func (b *tokenBucket) hasToken(now time.Time) bool {
	return b.limiter.TokensAt(now) >= float64(b.inFlightCount+1)
}

// NewEvictionLimiter returns a limiter for workloads that are reconciled every reconcileInterval, or nil if
// evictionsPerSecond is not positive.
func NewEvictionLimiter(evictionsPerSecond float64, burst int, reconcileInterval time.Duration) *EvictionLimiter {
	if evictionsPerSecond <= 0 {
		return nil
	}
	return &EvictionLimiter{
		idleTimeout: 2 * reconcileInterval,
		cluster:     tokenBucket{limiter: rate.NewLimiter(rate.Limit(evictionsPerSecond), burst)},
		namespaces:  map[string]*tokenBucket{},
	}
}

// tryAcquire holds a token for one eviction in namespace. If it succeeds, the caller must call release, with isUsed
// false if the API server refused the eviction.
func (l *EvictionLimiter) tryAcquire(namespace string) (release func(isUsed bool), isAcquired bool) {
	if l == nil {
		return func(bool) {}, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	share := l.updateShare(namespace, now)
	if !share.hasToken(now) || !l.cluster.hasToken(now) {
		return nil, false
	}
	share.inFlightCount++
	l.cluster.inFlightCount++
	return func(isUsed bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, bucket := range []*tokenBucket{share, &l.cluster} {
			bucket.inFlightCount--
			if isUsed {
				bucket.limiter.Reserve()
			}
		}
	}, true
}

// updateShare returns the bucket of namespace, set to an equal share of the cluster's rate and burst.
func (l *EvictionLimiter) updateShare(namespace string, now time.Time) *tokenBucket {
	if now.Sub(l.prunedAt) > l.idleTimeout {
		maps.DeleteFunc(l.namespaces, func(_ string, b *tokenBucket) bool { return now.Sub(b.lastRequestAt) > l.idleTimeout })
		l.prunedAt = now
	}
	limit, burst := l.cluster.limiter.Limit(), l.cluster.limiter.Burst()
	share := l.namespaces[namespace]
	if share == nil {
		share = &tokenBucket{limiter: rate.NewLimiter(limit, burst)}
		l.namespaces[namespace] = share
	}
	share.lastRequestAt = now
	share.limiter.SetLimitAt(now, limit/rate.Limit(len(l.namespaces)))
	share.limiter.SetBurstAt(now, max(burst/len(l.namespaces), 1))
	return share
}
