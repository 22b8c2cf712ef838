package scraper

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// rescrapeDelaysMillis lists, by cause, the times after PendingRate.Since at which a scrape is likely to yield a rate.
// The lists are finite, so that no container causes extra scrapes indefinitely.
var rescrapeDelaysMillis = map[cause][]int{
	// A kubelet reads a new container's statistics on demand, so only the store's minimum window of 2 s must pass.
	causeNewContainer: {2000, 3500, 6000, 12_000, 20_000},
	// It refreshes other samples every 10 to 25 s, nearly all within 19 s of any given time.
	causeSecondSample: {10_000, 19_000, 22_000, 26_000, 30_000},
}

// planRescrape returns the earliest extra scrape that any of pendingRates needs, or the zero value.
func planRescrape(pendingRates []store.PendingRate) (earliest scrapeRequest) {
	for _, pending := range pendingRates {
		request := scrapeRequest{cause: causeSecondSample}
		if pending.IsNewContainer {
			request.cause = causeNewContainer
		}
		delays := rescrapeDelaysMillis[request.cause]
		if !pending.IsNewContainer && pending.LastScrapeAt.After(pending.Since) {
			// The kubelet has repeated the sample, so it does not read it on demand. The first delay would yield too few rates.
			delays = delays[1:]
		}
		for _, delay := range delays {
			if request.at = pending.Since.Add(time.Duration(delay) * time.Millisecond); request.at.After(pending.LastScrapeAt) {
				earliest = earliest.pickEarlier(request)
				break
			}
		}
	}
	return earliest
}
