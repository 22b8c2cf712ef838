package podscraper

import "time"

// Timeout bounds one scrape, from the dial to the last byte. It excludes the wait for a slot, which maxQueueTime bounds.
const Timeout = 5 * time.Second

// The limits of one scrape.
const (
	// connectTimeout allows one SYN retransmission.
	connectTimeout = 2500 * time.Millisecond
	maxHeaderBytes = 32 << 10
	// maxBodyBytes applies before and after decompression.
	maxBodyBytes = 16 << 20
	// maxLineBytes is the size of the read buffer. A longer line is an error only if its metric is requested.
	maxLineBytes = 32 << 10
	// maxSeriesPerQuery bounds the series that match a query's selector.
	maxSeriesPerQuery = 1000
	// maxSeriesPerMetric bounds the series of a requested metric, which are all parsed, whether or not they match.
	maxSeriesPerMetric = 20_000
	// maxNameListBytes bounds the metric names among which the nearest are searched.
	maxNameListBytes = 16 << 10
	// maxQuotedBytes bounds each text from a pod in an error message, before escaping.
	maxQuotedBytes = 160
)

// The limits of all scrapes. A scrape has buffers only while it holds a slot: about 100 KiB with gzip, and twice that
// with the longest lines and header. So the 480 slots bound buffer memory. One namespace may hold half of each pool.
const (
	maxHealthyScrapes    = 128
	maxUnverifiedScrapes = 64
	maxFailingScrapes    = 32
	maxSlowScrapes       = 256
	// slowScrapeThreshold is how long a scrape may hold a slot of the healthy or the unverified pool.
	slowScrapeThreshold = 500 * time.Millisecond
	maxQueueTime        = 2 * time.Second

	// The read rates of one namespace. The first allows 2,000 pods with 128 KiB each every 2 s.
	maxHealthyBytesPerSecond    = 128 << 20
	maxUnverifiedBytesPerSecond = 64 << 20
	maxFailingBytesPerSecond    = 8 << 20
)
