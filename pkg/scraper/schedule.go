package scraper

import (
	"hash/fnv"
	"time"
)

const (
	// batchInterval is the granularity of the schedule. Waking the process costs more CPU than a scrape, so nodes are
	// scraped in batches.
	batchInterval = 500 * time.Millisecond
	// scheduledBatchInterval is longer, because scheduled scrapes are the only wake-ups in an idle cluster.
	scheduledBatchInterval = 2 * batchInterval
	// Initial scrapes are spaced by initialScrapeSpacing, about the CPU time of a handshake, and then batched.
	initialScrapeSpacing = time.Millisecond
	initialBatchInterval = 100 * time.Millisecond
)

// computeScheduleOffset returns the node's scrape time within each resolution. It depends only on the name, so replicas
// agree.
func computeScheduleOffset(node string, resolution time.Duration) time.Duration {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(node))
	// The low bits of FNV mix poorly, so fold in the high ones.
	sum := hash.Sum64()
	return time.Duration((sum^sum>>32)%uint64(max(1, resolution/scheduledBatchInterval))) * scheduledBatchInterval
}

// alignTime returns the earliest time at or after t whose wall clock value modulo period is offset.
func alignTime(t time.Time, period, offset time.Duration) time.Time {
	return t.Add((offset - time.Duration(t.UnixNano())%period + period) % period)
}

// computeRetryDelay returns the backoff after failureCount consecutive failures. From the fourth, it returns false and
// the node waits for its scheduled scrape.
func computeRetryDelay(failureCount int) (time.Duration, bool) {
	if failureCount > 3 {
		return 0, false
	}
	return time.Second << failureCount, true
}
