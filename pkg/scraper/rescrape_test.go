package scraper

import (
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func TestPlanRescrapeStopsAfterFiveAttempts(t *testing.T) {
	for expectedCause, expected := range map[cause][]float64{causeNewContainer: {2, 3.5, 6, 12, 20}, causeSecondSample: {10, 19, 22, 26, 30}} {
		pending := []store.PendingRate{{IsNewContainer: expectedCause == causeNewContainer, Since: time.Now()}}
		var actual []float64
		for request := planRescrape(pending); request.cause == expectedCause && len(actual) < 100; request = planRescrape(pending) {
			actual, pending[0].LastScrapeAt = append(actual, request.at.Sub(pending[0].Since).Seconds()), request.at
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: scrapes are planned after %v s, expected %v", expectedCause, actual, expected)
		}
	}
}

func TestPlanRescrapeSkipsTheFirstAttemptAfterARepeatedSample(t *testing.T) {
	since := time.Now()
	for isNewContainer, expected := range map[bool]time.Duration{false: 19 * time.Second, true: 2 * time.Second} {
		request := planRescrape([]store.PendingRate{{IsNewContainer: isNewContainer, Since: since, LastScrapeAt: since.Add(time.Second)}})
		if actual := request.at.Sub(since); actual != expected {
			t.Errorf("IsNewContainer=%v: the scrape is planned after %v, expected %v", isNewContainer, actual, expected)
		}
	}
}
