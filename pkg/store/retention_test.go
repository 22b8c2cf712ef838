package store_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

func TestStoreRetainsUsageAfterScrapeFailures(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"usage remains for a minute with its original timestamp": func(f *fixture) {
			f.store.RecordScrapeFailure(f.inventory.Node("a"), reason.Timeout)
			f.advanceClock(59 * time.Second)
			f.expectUsage(completeUsage)
			f.expectTimes(59*time.Second, resolution)
			f.advanceClock(time.Second)
			f.expectDiagnosis(reason.Timeout, `node "a" cannot be scraped: the kubelet timed out`)
			if node := f.store.Node(f.inventory.Node("a")); node != nil {
				f.Fatal("the node's usage has not expired")
			}
		},
		"usage returns with the first scrape after an outage": func(f *fixture) {
			f.scrapeAfter(5 * time.Minute)
			f.expectUsage(completeUsage)
			f.expectTimes(0, 5*time.Minute)
		},
		"the node's usage returns after responses that omit it": func(f *fixture) {
			for range 6 {
				f.scrape(func(result *store.ScrapeResult) { result.Node = store.Sample{} })
			}
			f.scrape()
			f.scrape()
			if f.store.Node(f.inventory.Node("a")) == nil {
				f.Fatal("the node has no usage")
			}
		},
		"a repeated sample is served for ten minutes": func(f *fixture) {
			first := time.Now()
			repeat := func(result *store.ScrapeResult) { result.Containers[0] = f.app.TakeSample(first) }
			for time.Since(first) < 10*time.Minute-resolution {
				f.scrape(repeat)
				f.expectUsage(completeUsage)
			}
			f.scrape(repeat)
			f.expectDiagnosis(reason.Stale, "no new sample")
			f.scrape()
			f.expectUsage(completeUsage)
		},
	})
}

func TestStoreExpiresUsageAfterThreeLongResolutions(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := newFixture(t, time.Minute)
		f.scrapeAfter(time.Minute)
		f.scrapeAfter(time.Minute)
		f.advanceClock(3*time.Minute - time.Second)
		f.expectUsage(completeUsage)
		f.advanceClock(time.Second)
		f.expectUsage(noUsage)
	})
}

func TestStoreBoundsRateWindows(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a new container's window begins at its start, is never under 2s, and grows to two thirds of the resolution": func(f *fixture) {
			f.createPod("a", time.Now())
			f.scrapeAfter(time.Second)
			f.expectDiagnosis(reason.Waiting, "second sample")
			for age := 2 * time.Second; age <= 10*time.Second; age += time.Second {
				f.scrapeAfter(time.Second)
				f.expectUsage(completeUsage)
				f.expectTimes(0, age)
			}
		},
		"extra scrapes never shrink an established window": func(f *fixture) {
			for range 40 {
				f.scrapeAfter(3 * time.Second)
				f.expectUsage(completeUsage)
				if w := f.usage().Window; w < 10*time.Second || w > 25*time.Second {
					f.Fatalf("the window is %s, expected 10s to 25s", w)
				}
			}
		},
		"a pod's window spans its earliest baseline to its oldest sample": func(f *fixture) {
			f.scrape(func(result *store.ScrapeResult) {
				result.Containers[1] = f.proxy.TakeSample(time.Now().Add(-4 * time.Second))
			})
			f.expectTimes(4*time.Second, 11*time.Second)
			f.scrape(func(result *store.ScrapeResult) {
				result.Containers[0] = f.app.TakeSample(time.Now().Add(-time.Second))
			})
			f.expectUsage(completeUsage)
			f.expectTimes(time.Second, 18*time.Second)
		},
	})
}

func TestStoreListsPendingRates(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a steady node has none": func(f *fixture) {
			if actual := f.scrape(); actual != nil {
				f.Fatalf("the pending rates are %v, expected none", actual)
			}
		},
		"a container that is never reported is pending since its restart": func(f *fixture) {
			f.advanceClock(time.Second)
			f.restartProxy(0.1)
			restartedAt := time.Now()
			expectPending := func(actual []store.PendingRate, scrapeAge time.Duration) {
				f.Helper()
				if len(actual) != 1 || !actual[0].IsNewContainer || !actual[0].Since.Equal(restartedAt) || time.Since(actual[0].LastScrapeAt) != scrapeAge {
					f.Fatalf("the pending rates are %v, expected one new container since %s, scraped %s ago", actual, restartedAt, scrapeAge)
				}
			}
			expectPending(f.store.ListPendingRates(f.podRecord()), time.Second)
			for range 5 {
				expectPending(f.scrape(keepOnlyApp), 0)
			}
		},
	})
}

func TestStoreReleasesUnusedSeries(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"of a deleted pod and node": func(f *fixture) {
			var removedNames []string
			f.store.SubscribeSynchronized(nil, func(changes []store.Change) {
				for _, c := range changes {
					if c.After == nil {
						removedNames = append(removedNames, c.Object().Name)
					}
				}
			})
			f.inventory.DeletePod("shop", "web")
			f.advanceClock(time.Minute - time.Second)
			f.ingestFrom("a", f.node)
			f.advanceClock(2 * time.Second)
			f.ingestFrom("a", f.node)
			if nodes, series := f.store.CountRetained(); nodes != 2 || series != 0 {
				f.Fatalf("the store holds %d nodes and %d series of containers, expected 2 and 0", nodes, series)
			}
			f.inventory.DeleteNode("a")
			f.inventory.DeleteNode("b")
			f.store.Version() // waits for delivery
			if nodes, _ := f.store.CountRetained(); nodes != 0 || f.store.CollectStats() != (store.Stats{}) || !slices.Equal(removedNames, []string{"web", "a"}) {
				f.Fatalf("the store holds %d nodes and %+v, and published the removal of %v", nodes, f.store.CollectStats(), removedNames)
			}
		},
		"of unknown pods that a kubelet reports": func(f *fixture) {
			for round := range 3 {
				f.scrape(func(result *store.ScrapeResult) {
					for i := range 5000 {
						unknown := storetest.Process{Namespace: "x", Pod: fmt.Sprintf("%d-%04d", round, i), Container: "c", Start: time.Now(), Offset: 1, Memory: 1}
						result.Containers = append(result.Containers, unknown.TakeSample(time.Now()))
					}
				})
				f.expectTimes(0, resolution)
			}
			if _, series := f.store.CountRetained(); series != 4002 {
				f.Fatalf("the store holds %d series, expected the pod's and 4,000 more", series)
			}
			f.advanceClock(2 * time.Minute)
			if _, series := f.store.CountRetained(); series != 2 {
				f.Fatalf("the store still holds %d series, expected 2", series)
			}
		},
	})
}
