package custommetrics

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// minScrapeGap is the time from the end of one scrape of an endpoint to the start of the next.
	minScrapeGap = 2 * time.Second
	// Under steady load, one pod of a group is scraped every groupScrapeInterval, within the bounds on each pod's interval.
	// Load is shared, so any pod reveals a rise.
	groupScrapeInterval                  = 1500 * time.Millisecond
	minScrapeInterval, maxScrapeInterval = 3 * time.Second, 15 * time.Second
	// scheduleGranularity batches scrapes, because waking the process costs about as much as one.
	scheduleGranularity = 250 * time.Millisecond
	// scrapeBudget is the number of scrapes per second above which intervals are lengthened, up to maxScrapeInterval.
	scrapeBudget = 150.0

	// After a rise, all pods of a group are scraped as often as allowed for fastPeriod. A group gets fastPeriodBurst
	// such periods, and one more every fastPeriodInterval. So even a noisy large group averages one scrape in over 10 s.
	fastPeriod         = 10 * time.Second
	fastPeriodBurst    = 3
	fastPeriodInterval = 3 * time.Minute
)

// computeScrapeInterval returns each pod's interval under steady load. slowdown is at least 1.
func computeScrapeInterval(podCount int, slowdown float64) time.Duration {
	interval := max(time.Duration(podCount)*groupScrapeInterval, minScrapeInterval)
	return min(time.Duration(float64(interval)*slowdown), maxScrapeInterval).Truncate(scheduleGranularity)
}

// findNextScheduledTime returns the first time after earliest that is offset past a multiple of interval.
func findNextScheduledTime(earliest time.Time, interval, offset time.Duration) time.Time {
	return earliest.Add(interval - time.Duration(earliest.Add(-offset.Truncate(scheduleGranularity)).UnixNano())%interval)
}

// distributeScrapeBudget slows down only the namespaces that need more than an equal share of scrapeBudget.
func (c *Collector) distributeScrapeBudget(context.Context) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	demands := map[string]float64{}
	for key, subscriptions := range c.subscriptions {
		for _, s := range subscriptions {
			if s.pods != nil {
				podCount := int(s.pods.podCount.Load())
				demands[key.namespace] += float64(podCount) / computeScrapeInterval(podCount, 1).Seconds()
			}
		}
	}
	share := computeFairShare(slices.Sorted(maps.Values(demands)), scrapeBudget)
	for key, subscriptions := range c.subscriptions {
		for _, s := range subscriptions {
			if s.pods != nil {
				s.pods.slowdownPercent.Store(int32(100 * max(demands[key.namespace]/share, 1)))
			}
		}
	}
}

// computeFairShare returns the highest limit on each of sortedDemands at which their sum is within budget.
func computeFairShare(sortedDemands []float64, budget float64) float64 {
	remaining := budget
	for i, demand := range sortedDemands {
		if share := remaining / float64(len(sortedDemands)-i); demand > share {
			return share
		}
		remaining -= demand
	}
	return budget
}
