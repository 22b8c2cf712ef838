package scraper_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/kubelet"
	"github.com/plimsoll-k8s/plimsoll/pkg/scraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

const resolution = 15 * time.Second

type fault func(context.Context) *kubelet.Error

func respondForbidden(context.Context) *kubelet.Error {
	return &kubelet.Error{Code: reason.Forbidden, Cause: errors.New("status 403")}
}

func hangUntilTimeout(ctx context.Context) *kubelet.Error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	<-ctx.Done()
	return &kubelet.Error{Code: reason.Timeout, Cause: ctx.Err()}
}

// fixture is a running scraper, and the kubelets of its nodes.
type fixture struct {
	*testing.T
	inventory *inventory.Inventory
	store     *store.Store
	scraper   *scraper.Scraper
	registry  *prometheus.Registry
	isListing atomic.Bool

	mu              sync.Mutex
	scrapeTimes     map[string][]time.Time
	faults          map[string]fault
	processes       map[string][]*storetest.Process
	openTargetCount int
	log             []string
}

func formatNodeName(i int) string { return fmt.Sprint("node-", i) }

// newFixture returns after the initial scrapes.
func newFixture(t *testing.T, nodeCount, extraScrapeCount int) *fixture {
	f := &fixture{
		T: t, inventory: inventory.New(inventory.Options{}), registry: prometheus.NewRegistry(),
		scrapeTimes: map[string][]time.Time{}, faults: map[string]fault{}, processes: map[string][]*storetest.Process{},
	}
	f.store = store.New(f.inventory, resolution)
	newTarget := func() scraper.Target {
		f.withLock(func() { f.openTargetCount++ })
		return f
	}
	config := scraper.Config{Resolution: resolution, ExtraScrapes: extraScrapeCount, HasSynced: func() bool { return !f.isListing.Load() }}
	f.scraper = scraper.New(config, f.inventory, f.store, newTarget, f.registry)
	log := funcr.New(func(_, line string) { f.withLock(func() { f.log = append(f.log, line) }) }, funcr.Options{})
	var goroutines sync.WaitGroup
	goroutines.Go(func() { f.scraper.Run(klog.NewContext(t.Context(), log)) })
	t.Cleanup(goroutines.Wait)
	for i := range nodeCount {
		f.withLock(func() {
			f.processes[formatNodeName(i)] = []*storetest.Process{{Start: time.Now().Add(-time.Hour), Cores: 1, Memory: 1 << 30}}
		})
		f.inventory.SetNode(inventorytest.NewNode(formatNodeName(i)))
	}
	f.collectScrapes(time.Minute)
	return f
}

func (f *fixture) withLock(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action()
}

func (f *fixture) Close() { f.withLock(func() { f.openTargetCount-- }) }

func (f *fixture) Scrape(ctx context.Context, n *inventory.Node, _ kubelet.IdentityCheck) (kubelet.Result, *kubelet.Error) {
	f.mu.Lock()
	f.scrapeTimes[n.Name] = append(f.scrapeTimes[n.Name], time.Now())
	fail, result := f.faults[n.Name], storetest.NewScrapeResult(time.Now(), f.processes[n.Name]...)
	f.mu.Unlock()
	if fail != nil {
		return kubelet.Result{}, fail(ctx)
	}
	return kubelet.Result{ScrapeResult: result, Release: func() {}}, nil
}

// collectScrapes advances the clock by d, and returns each node's scrape times since the last call.
func (f *fixture) collectScrapes(d time.Duration) (scrapeTimes map[string][]time.Time) {
	time.Sleep(d)
	synctest.Wait()
	f.withLock(func() { scrapeTimes, f.scrapeTimes = f.scrapeTimes, map[string][]time.Time{} })
	return scrapeTimes
}

func (f *fixture) startPod(name, node string) {
	process := &storetest.Process{Namespace: "shop", Pod: name, Container: "app", Start: time.Now(), Cores: 0.01, Memory: 1 << 20}
	f.withLock(func() { f.processes[node] = append(f.processes[node], process) })
	f.inventory.SetPod(inventorytest.NewPod("shop", name, node, time.Now(), "app"))
}

func (f *fixture) setFault(node string, injected fault) {
	f.withLock(func() { f.faults[node] = injected })
}

func (f *fixture) expectOnlyScheduled(times []time.Time, expectedCount int) {
	f.Helper()
	for i := range times {
		if times[i].Sub(times[0]) != time.Duration(i)*resolution {
			f.Fatalf("a node was scraped at %v, not once in each resolution", times)
		}
	}
	if len(times) != expectedCount {
		f.Fatalf("a node was scraped %d times, expected %d", len(times), expectedCount)
	}
}

func TestScraperFollowsSchedule(t *testing.T) {
	for name, run := range map[string]func(*testing.T){
		"an idle cluster gets one scrape in each resolution, in even batches": func(t *testing.T) {
			f := newFixture(t, 600, 4)
			scrapeTimes, batchSizes := f.collectScrapes(4*resolution), map[int64]int{}
			for i := range 600 {
				f.expectOnlyScheduled(scrapeTimes[formatNodeName(i)], 4)
				batchSizes[scrapeTimes[formatNodeName(i)][0].UnixMilli()]++
			}
			for _, size := range batchSizes {
				if len(batchSizes) != 15 || size > 60 {
					t.Fatalf("the batches have %v nodes, expected 15 batches of about 40", batchSizes)
				}
			}
		},
		"extra scrapes for second samples wait until the pods are listed": func(t *testing.T) {
			f := newFixture(t, 1, 4)
			f.isListing.Store(true)
			time.Sleep(time.Until(f.collectScrapes(resolution)[formatNodeName(0)][0].Add(resolution - time.Second)))
			// The node is recreated just before its scheduled scrape, which is then too early to yield a rate.
			f.inventory.DeleteNode(formatNodeName(0))
			f.inventory.SetNode(inventorytest.NewNode(formatNodeName(0)))
			if scrapeTimes := f.collectScrapes(13 * time.Second)[formatNodeName(0)]; len(scrapeTimes) != 2 {
				t.Fatalf("the node was scraped at %v, expected only the initial and the scheduled scrape", scrapeTimes)
			}
			f.isListing.Store(false)
			if scrapeTimes := f.collectScrapes(time.Second)[formatNodeName(0)]; len(scrapeTimes) != 1 {
				t.Fatalf("once the pods were listed it was scraped at %v, expected once", scrapeTimes)
			}
		},
		"replicas scrape at the same times": func(t *testing.T) {
			first := newFixture(t, 20, 4)
			time.Sleep(3217 * time.Millisecond)
			second := newFixture(t, 20, 4)
			first.collectScrapes(0)
			secondTimes := second.collectScrapes(resolution)
			for name, times := range first.collectScrapes(0) {
				if !slices.EqualFunc(times, secondTimes[name], time.Time.Equal) {
					t.Fatalf("%s was scraped at %v and at %v", name, times, secondTimes[name])
				}
			}
		},
		"hung kubelets delay no other, even when half hang": func(t *testing.T) {
			f := newFixture(t, 200, 4)
			for i := range 100 {
				f.setFault(formatNodeName(i), hangUntilTimeout)
			}
			scrapeTimes := f.collectScrapes(8 * resolution)
			for i := 100; i < 200; i++ {
				f.expectOnlyScheduled(scrapeTimes[formatNodeName(i)], 8)
			}
			if err := f.scraper.CheckLiveness(); err != nil {
				t.Error(err)
			}
		},
		"a failure is retried early, three times": func(t *testing.T) {
			f := newFixture(t, 1, 4)
			f.setFault(formatNodeName(0), respondForbidden)
			if times := f.collectScrapes(2 * resolution)[formatNodeName(0)]; times[1].Sub(times[0]) != 2*time.Second {
				t.Errorf("scraped at %v, expected a retry after 2 s", times)
			}
			f.expectOnlyScheduled(f.collectScrapes(4 * resolution)[formatNodeName(0)], 4)
		},
		"a new pod has usage within 3 s": func(t *testing.T) {
			f := newFixture(t, 10, 4)
			for i := range 50 {
				f.startPod(fmt.Sprint("web-", i), formatNodeName(i%10))
				f.collectScrapes(3 * time.Second)
				if pod := f.inventory.Pod("shop", fmt.Sprint("web-", i)); f.store.Pod(pod) == nil {
					t.Fatalf("%s: %s", pod.Name, f.store.DiagnosePod(pod))
				}
			}
		},
		"frequent scrapes are spaced evenly, and then expire": func(t *testing.T) {
			f := newFixture(t, 2, 4)
			f.scraper.RequestFrequentScrapes(formatNodeName(0))
			scrapeTimes := f.collectScrapes(resolution)
			f.expectOnlyScheduled(scrapeTimes[formatNodeName(1)], 1)
			if times := scrapeTimes[formatNodeName(0)]; len(times) < 5 || len(times) > 6 {
				t.Errorf("scraped at %v, expected every 3 s", times)
			}
			f.collectScrapes(resolution)
			f.expectOnlyScheduled(f.collectScrapes(2 * resolution)[formatNodeName(0)], 2)
		},
		"midpoint scrapes double the rate, up to a limit for the cluster": func(t *testing.T) {
			for nodeCount, expected := range map[int]int{20: 20, 1000: 150} {
				f := newFixture(t, nodeCount, 4)
				for i := range nodeCount {
					f.scraper.RequestMidpointScrapes(formatNodeName(i))
				}
				addedCount := -nodeCount
				for _, times := range f.collectScrapes(resolution) {
					addedCount += len(times)
				}
				if addedCount < expected*9/10 || addedCount > expected*12/10 {
					t.Errorf("%d nodes got %d extra scrapes in a resolution, expected about %d", nodeCount, addedCount, expected)
				}
				f.collectScrapes(resolution)
				f.expectOnlyScheduled(f.collectScrapes(2 * resolution)[formatNodeName(0)], 2)
			}
		},
		"with no extra scrapes allowed, there are none": func(t *testing.T) {
			f := newFixture(t, 2, 0)
			f.scraper.RequestFrequentScrapes(formatNodeName(0))
			f.startPod("web", formatNodeName(0))
			f.setFault(formatNodeName(1), respondForbidden)
			for _, times := range f.collectScrapes(4 * resolution) {
				f.expectOnlyScheduled(times, 4)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { inventorytest.RunInVirtualTime(t, run) })
	}
}

func TestScraperRespectsRateLimitsDuringRollout(t *testing.T) {
	for name, test := range map[string]struct{ nodes, maxPerNode, maxTotal int }{
		"node limit":    {nodes: 5, maxPerNode: 4 + 4 + 4*4, maxTotal: 5 * 24},
		"cluster limit": {nodes: 900, maxPerNode: 24, maxTotal: 900 * (4 + 3 + 4)},
	} {
		t.Run(name, func(t *testing.T) {
			inventorytest.RunInVirtualTime(t, func(t *testing.T) {
				f := newFixture(t, test.nodes, 4)
				for i := range 6000 {
					f.startPod(fmt.Sprint("web-", i), formatNodeName(i%test.nodes))
					f.scraper.RequestFrequentScrapes(formatNodeName(i * 7 % test.nodes))
					time.Sleep(4 * resolution / 6000)
				}
				total := 0
				for name, times := range f.collectScrapes(0) {
					if total += len(times); len(times) > test.maxPerNode {
						t.Errorf("%s was scraped %d times in four resolutions", name, len(times))
					}
				}
				if total > test.maxTotal || total < test.maxTotal/2 {
					t.Errorf("there were %d scrapes, expected nearly the %d that are allowed", total, test.maxTotal)
				}
				if f.collectScrapes(resolution + 2*time.Second); f.store.CollectStats().PodsServed != 6000 {
					t.Errorf("a resolution later, the store has %+v", f.store.CollectStats())
				}
			})
		})
	}
}

func TestScraperLogsFailureAndRecoveryOnce(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := newFixture(t, 1, 4)
		f.setFault(formatNodeName(0), respondForbidden)
		f.collectScrapes(10 * resolution)
		f.setFault(formatNodeName(0), nil)
		f.collectScrapes(3 * resolution)
		if len(f.log) != 2 || !strings.Contains(f.log[0], reason.Forbidden.Remedy()) || !strings.Contains(f.log[1], "has recovered") {
			t.Errorf("the log has %q", f.log)
		}
	})
}

func TestScraperReleasesDeletedNodes(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := newFixture(t, 50, 4)
		for i := range 25 {
			f.setFault(formatNodeName(i), hangUntilTimeout)
		}
		f.collectScrapes(resolution)
		for i := range 50 {
			f.inventory.DeleteNode(formatNodeName(i))
		}
		if scrapeTimes := f.collectScrapes(4 * resolution); len(scrapeTimes) > 0 || f.openTargetCount != 0 {
			t.Errorf("%d nodes were still scraped, and %d connections are open", len(scrapeTimes), f.openTargetCount)
		}
		if families, err := f.registry.Gather(); err != nil || strings.Contains(fmt.Sprint(families), "node-") {
			t.Errorf("the self-metrics are %v, with error %v", families, err)
		}
	})
}

func TestScraperLogsMissingContainerStatisticsOnce(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := newFixture(t, 1, 4)
		f.inventory.SetPod(inventorytest.NewPod("shop", "web", formatNodeName(0), time.Now(), "app"))
		process := &storetest.Process{Namespace: "shop", Pod: "web", Container: "app", Start: time.Now(), Cores: 0.01, Memory: 1 << 20}
		f.collectScrapes(20 * resolution)
		f.withLock(func() { f.processes[formatNodeName(0)] = append(f.processes[formatNodeName(0)], process) })
		f.collectScrapes(3 * resolution)
		if len(f.log) != 2 || !strings.Contains(f.log[0], reason.NoNodeContainerStatistics.Remedy()) || !strings.Contains(f.log[1], "no longer missing") {
			t.Errorf("the log has %q", f.log)
		}
	})
}
