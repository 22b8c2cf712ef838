package availability

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	nodeCount = 100
	podsPath  = groupPath + "v1beta1/pods"
)

// TestMain makes the property tests deterministic. Command-line flags override these values.
func TestMain(m *testing.M) {
	utilruntime.Must(errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "30"), flag.Set("rapid.nofailfile", "true")))
	m.Run()
}

// testingT is implemented by testing.T and rapid.T.
type testingT interface {
	rapid.TB
	Context() context.Context
}

// fakeCluster simulates kube-apiserver and the Service. Like kube-apiserver, it reuses its connection to a replica,
// ready or not, until the replica closes it.
type fakeCluster struct {
	t testingT

	mu        sync.Mutex
	random    *rand.Rand
	replicas  []*fakeReplica
	connected *fakeReplica
	// hasAggregatorRouting selects a replica for each request.
	hasAggregatorRouting bool
	// probeStatusCode, if set, is kube-apiserver's own response to all requests. A negative one is a network error.
	probeStatusCode int
}

type fakeReplica struct {
	monitor        *Monitor
	handler        http.Handler
	stop           context.CancelFunc
	reachableNodes atomic.Int64
	stats          atomic.Pointer[store.Stats]
	statsCallCount atomic.Int64
	isReady        atomic.Bool
	isCandidate    atomic.Bool
}

func (r *fakeReplica) CountReachableNodes() (reachable, total int) {
	if r.isCandidate.Load() {
		r.monitor.RecordLeaseAccess()
	}
	return int(r.reachableNodes.Load()), nodeCount
}

func (r *fakeReplica) CollectStats() store.Stats {
	r.statsCallCount.Add(1)
	if stats := r.stats.Load(); stats != nil {
		return *stats
	}
	return store.Stats{Nodes: nodeCount, NodesServed: int(r.reachableNodes.Load())}
}

func runInCluster(t *testing.T, name string, test func(*testing.T, *fakeCluster)) {
	for _, hasAggregatorRouting := range []bool{false, true} {
		t.Run(fmt.Sprintf("%s/aggregatorRouting=%t", name, hasAggregatorRouting), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, &fakeCluster{t: t, random: rand.New(rand.NewPCG(1, 2)), hasAggregatorRouting: hasAggregatorRouting})
			})
		})
	}
}

func (c *fakeCluster) startReplica(reachableNodes int64) *fakeReplica {
	prober, err := NewProber(&rest.Config{Host: "http://127.0.0.1", Transport: c})
	if err != nil {
		c.t.Fatal(err)
	}
	ctx, stop := context.WithCancel(c.t.Context())
	r := &fakeReplica{stop: stop}
	r.reachableNodes.Store(reachableNodes)
	r.isCandidate.Store(true)
	r.monitor = NewMonitor(Config{
		Store: r, HasSynced: func() bool { return true }, Prober: prober, Lease: "kube-system/lease", OnReadinessChange: r.isReady.Store,
	})
	r.handler = r.monitor.WrapHandler(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Query().Has("watch") {
			<-request.Context().Done()
		}
	}), scheme.Codecs.WithoutConversion())
	c.runLocked(func() { c.replicas = append(c.replicas, r) })
	go r.monitor.Run(ctx)
	return r
}

// startUpstream adds a ready replica that sets no status headers.
func (c *fakeCluster) startUpstream() {
	r := &fakeReplica{handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	r.isReady.Store(true)
	c.runLocked(func() { c.replicas = append(c.replicas, r) })
}

func (c *fakeCluster) killReplica(r *fakeReplica) {
	r.stop()
	c.runLocked(func() {
		c.replicas, c.connected = slices.DeleteFunc(c.replicas, func(other *fakeReplica) bool { return other == r }), nil
	})
}

func (c *fakeCluster) runLocked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *fakeCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.probeStatusCode < 0 {
		return nil, errors.New("connection refused")
	}
	endpoints := slices.DeleteFunc(slices.Clone(c.replicas), func(r *fakeReplica) bool { return !r.isReady.Load() })
	if c.probeStatusCode != 0 {
		return &http.Response{StatusCode: c.probeStatusCode, Body: http.NoBody}, nil
	}
	if len(endpoints) == 0 {
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
	}
	if c.connected == nil || c.hasAggregatorRouting {
		c.connected = endpoints[c.random.IntN(len(endpoints))]
	}
	response := c.connected.serveRequest(r.URL.Path)
	if response.Header().Get("Connection") == "close" {
		c.connected = nil
	}
	return response.Result(), nil
}

func (r *fakeReplica) serveRequest(target string) *httptest.ResponseRecorder {
	httpRequest := httptest.NewRequest(http.MethodGet, target, nil)
	info, _ := (&request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}).NewRequestInfo(httpRequest)
	response := httptest.NewRecorder()
	r.handler.ServeHTTP(response, httpRequest.WithContext(request.WithRequestInfo(context.Background(), info)))
	return response
}

func (r *fakeReplica) expectState(t *testing.T, isReady, canLead bool) {
	t.Helper()
	if r.isReady.Load() != isReady || r.monitor.CanLead() != canLead {
		t.Fatalf("isReady is %t and canLead %t, expected %t and %t", r.isReady.Load(), r.monitor.CanLead(), isReady, canLead)
	}
}

func (r *fakeReplica) expectStableState(t *testing.T, duration time.Duration, isReady, canLead bool) {
	t.Helper()
	for range duration / minUpdateInterval {
		r.expectState(t, isReady, canLead)
		time.Sleep(minUpdateInterval)
	}
}

// startPair returns two ready replicas. kube-apiserver is connected to the first.
func (c *fakeCluster) startPair() (first, second *fakeReplica) {
	first, second = c.startReplica(nodeCount), c.startReplica(nodeCount)
	time.Sleep(time.Second)
	c.runLocked(func() { c.connected = first })
	return first, second
}

func TestMonitorWaitsForNodesAndPodsUntilTheTimeout(t *testing.T) {
	for name, test := range map[string]struct {
		stats      store.Stats
		isDeferred bool
	}{
		"99% of both":         {store.Stats{Nodes: 100, NodesServed: 99, PodsServed: 99, PodsMissing: 1}, false},
		"too few pods":        {store.Stats{Nodes: 100, NodesServed: 100, PodsServed: 98, PodsMissing: 1}, true},
		"too few nodes":       {store.Stats{Nodes: 100, NodesServed: 98, PodsServed: 100}, true},
		"no node has a usage": {store.Stats{Nodes: 100, PodsServed: 100}, true},
	} {
		runInCluster(t, name, func(t *testing.T, c *fakeCluster) {
			c.startUpstream()
			r := c.startReplica(0)
			r.stats.Store(&test.stats)
			// The timeout starts with the first successful scrape, not at startup.
			r.expectStableState(t, 2*warmUpTimeout, false, false)
			r.reachableNodes.Store(nodeCount)
			time.Sleep(2 * updateInterval)
			r.expectStableState(t, warmUpTimeout-3*updateInterval, !test.isDeferred, true)
			time.Sleep(3 * updateInterval)
			r.expectState(t, true, true)
		})
	}
}

func TestMonitorCollectsStatsLessOftenWhileManyPodsAreMissing(t *testing.T) {
	const podCount, period = 30_000, 10 * time.Second
	for name, test := range map[string]struct {
		missingPodCount  int
		expectedInterval time.Duration
	}{
		"all pods missing": {podCount, updateInterval},
		"2% missing":       {podCount / 50, minUpdateInterval},
	} {
		runInCluster(t, name, func(t *testing.T, c *fakeCluster) {
			r := c.startReplica(0)
			stats := store.Stats{Nodes: 100, NodesServed: 100, PodsServed: podCount - test.missingPodCount, PodsMissing: test.missingPodCount}
			r.stats.Store(&stats)
			r.reachableNodes.Store(nodeCount)
			time.Sleep(updateInterval + time.Millisecond)
			r.statsCallCount.Store(0)
			time.Sleep(period)
			if actual, expected := r.statsCallCount.Load(), int64(period/test.expectedInterval); actual != expected {
				t.Errorf("CollectStats was called %d times in %s, expected %d", actual, period, expected)
			}
			r.stats.Store(&store.Stats{Nodes: 100, NodesServed: 100, PodsServed: podCount})
			time.Sleep(test.expectedInterval)
			r.expectState(t, true, true)
		})
	}
}

func TestMonitorFailsOverToABetterPeerAndRecovers(t *testing.T) {
	for name, reachableNodes := range map[string]int64{"no node is reachable": 0, "only its own node is reachable": 1} {
		runInCluster(t, name, func(t *testing.T, c *fakeCluster) {
			first, second := c.startPair()
			watchDone := make(chan struct{})
			go func() {
				first.serveRequest(podsPath + "?watch=true")
				close(watchDone)
			}()
			first.reachableNodes.Store(reachableNodes)
			second.expectStableState(t, 30*time.Second, true, true)
			first.expectStableState(t, 5*time.Minute, false, false)
			select {
			case <-watchDone:
			default:
				t.Error("the watch on the degraded replica is still open")
			}
			response := first.serveRequest(podsPath)
			if header := response.Header(); response.Code != http.StatusServiceUnavailable || header.Get("Retry-After") != "1" || header.Get("Connection") != "close" {
				t.Errorf("a list returned status %d with headers %v, expected 503, Retry-After and Connection: close", response.Code, header)
			}

			first.reachableNodes.Store(nodeCount)
			time.Sleep(2 * updateInterval)
			first.expectState(t, true, true)
			if response := first.serveRequest(podsPath); response.Code != http.StatusOK {
				t.Errorf("a list after the recovery returned status %d", response.Code)
			}
		})
	}
}

func TestMonitorStaysAvailableWithoutABetterPeer(t *testing.T) {
	runInCluster(t, "all replicas lose all nodes", func(t *testing.T, c *fakeCluster) {
		first, second := c.startPair()
		first.reachableNodes.Store(0)
		first.expectStableState(t, probeDelay/2, true, true)
		second.reachableNodes.Store(0)
		first.expectStableState(t, time.Minute, true, true)
		second.expectStableState(t, time.Minute, true, true)
	})
	runInCluster(t, "the peer loses all nodes later", func(t *testing.T, c *fakeCluster) {
		first, second := c.startPair()
		first.reachableNodes.Store(0)
		time.Sleep(time.Minute)
		second.reachableNodes.Store(0)
		second.expectStableState(t, time.Minute, true, true)
		first.expectState(t, true, true)
	})
	runInCluster(t, "the peer exits", func(t *testing.T, c *fakeCluster) {
		first, second := c.startPair()
		first.reachableNodes.Store(0)
		time.Sleep(time.Minute)
		c.killReplica(second)
		time.Sleep(2 * updateInterval)
		first.expectStableState(t, time.Minute, true, true)
	})
	runInCluster(t, "all replicas start without nodes", func(t *testing.T, c *fakeCluster) {
		first, second := c.startReplica(0), c.startReplica(0)
		time.Sleep(35 * time.Second)
		first.expectStableState(t, time.Minute, true, true)
		second.expectState(t, true, true)
	})
	runInCluster(t, "most nodes are down during a migration", func(t *testing.T, c *fakeCluster) {
		c.startUpstream()
		r := c.startReplica(10)
		time.Sleep(35 * time.Second)
		r.expectStableState(t, time.Minute, true, true)
	})
}

func TestMonitorKeepsLeaseIfPeerIsNotCandidate(t *testing.T) {
	runInCluster(t, "no Lease access", func(t *testing.T, c *fakeCluster) {
		first, second := c.startPair()
		second.isCandidate.Store(false)
		time.Sleep(leaseAccessTTL)
		first.reachableNodes.Store(0)
		time.Sleep(30 * time.Second)
		first.expectStableState(t, time.Minute, false, true)
	})
}

func TestMonitorBlocksARolloutThatReachesNoNode(t *testing.T) {
	for name, startOldReplica := range map[string]func(*fakeCluster){
		"upgrade":   func(c *fakeCluster) { c.startReplica(nodeCount) },
		"migration": (*fakeCluster).startUpstream,
	} {
		runInCluster(t, name, func(t *testing.T, c *fakeCluster) {
			startOldReplica(c)
			r := c.startReplica(0)
			for statusCode, duration := range map[int]time.Duration{
				-1: time.Minute, http.StatusForbidden: time.Minute, http.StatusServiceUnavailable: 15 * time.Second,
			} {
				c.runLocked(func() { c.probeStatusCode = statusCode })
				r.expectStableState(t, duration, false, false)
				c.runLocked(func() { c.probeStatusCode = 0 })
				r.expectStableState(t, time.Minute, false, false)
			}
		})
	}
}

func TestMonitorKeepsOneReplicaReadyUnderRandomOutages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			c := &fakeCluster{t: t, random: rand.New(rand.NewPCG(1, 2)), hasAggregatorRouting: rapid.Bool().Draw(t, "hasAggregatorRouting")}
			first, second := c.startPair()
			replicas := []*fakeReplica{first, second}
			if rapid.Bool().Draw(t, "hasThirdReplica") {
				replicas = append(replicas, c.startReplica(nodeCount))
			}
			for range 100 {
				replica := replicas[rapid.IntRange(0, len(replicas)-1).Draw(t, "replica")]
				replica.reachableNodes.Store(rapid.SampledFrom([]int64{0, nodeCount, 1, 30}).Draw(t, "reachableNodes"))
				for range rapid.IntRange(0, 39).Draw(t, "seconds") {
					time.Sleep(time.Second)
					synctest.Wait()
					if !slices.ContainsFunc(replicas, func(r *fakeReplica) bool { return r.isReady.Load() && r.monitor.CanLead() }) {
						t.Fatal("no replica is ready and can lead")
					}
				}
			}
		})
	})
}
