package scraper

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

const (
	// minClusterRate is the extra scrapes per second that any cluster may have. It costs the server about 1% of a core.
	minClusterRate = 50
	// clusterBurstPerNode lets every node get its second sample at start-up.
	clusterBurstPerNode = 3
	// midpointRate is the scrapes per second that steady load may add. It costs all nodes together about a quarter of a core.
	midpointRate = 10
)

// newNodeLimiter allows one node config.ExtraScrapes extra scrapes per resolution.
func newNodeLimiter(config Config) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(float64(config.ExtraScrapes)/config.Resolution.Seconds()), config.ExtraScrapes)
}

// resizeClusterLimiter returns a limiter under which extra scrapes at most double the work of a large cluster of nodeCount nodes.
// It carries over the tokens that limiter has spent. SetBurst would not make the tokens of new nodes available at start-up.
func resizeClusterLimiter(limiter *rate.Limiter, nodeCount int, resolution time.Duration, now time.Time) *rate.Limiter {
	burst := max(minClusterRate, clusterBurstPerNode*nodeCount)
	if burst == limiter.Burst() {
		return limiter
	}
	resized := rate.NewLimiter(rate.Limit(max(minClusterRate, float64(nodeCount)/resolution.Seconds())), burst)
	resized.ReserveN(now, min(burst, limiter.Burst()-int(math.Round(limiter.TokensAt(now)))))
	return resized
}

// hasToken reports whether limiter allows one more scrape. Autoscaler demand is continuous and would drain
// the bucket, so it must leave half of the burst for new containers and retries.
func hasToken(limiter *rate.Limiter, cause cause, now time.Time) bool {
	required := 1.0
	if cause.isForAutoscaler() {
		burst := float64(limiter.Burst())
		required = min(burst, burst/2+1)
	}
	// The tolerance keeps rounding errors from rejecting a scrape that is exactly on time.
	return limiter.TokensAt(now) >= required-1e-6
}
