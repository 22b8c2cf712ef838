// Package scraper schedules the scrapes of each node, and passes their results to the store.
//
// Invariants:
//   - Each node is scraped once per resolution, at the same time on every replica.
//   - A node never has two scrapes in flight, and a slow node delays no connected node.
//   - All other scrapes, except a node's first, are subject to a per-node and a cluster-wide rate limit.
//   - A failing node is logged when it starts to fail, and when it recovers.
//
// All methods are safe for concurrent use.
package scraper

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/kubelet"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// autoscalerDemandTTL covers the usual maximum interval between a kubelet's samples of a container.
const autoscalerDemandTTL = 20 * time.Second

// Config sets how often nodes are scraped.
type Config struct {
	Resolution time.Duration
	// ExtraScrapes is how many more scrapes a node may get in each resolution.
	ExtraScrapes int
	// HasSynced reports whether all nodes and pods have been listed. Nothing is served until then, so extra scrapes for
	// second samples are deferred.
	HasSynced func() bool
}

// Target scrapes one node. Tests substitute a fake.
type Target interface {
	Scrape(context.Context, *inventory.Node, kubelet.IdentityCheck) (kubelet.Result, *kubelet.Error)
	Close()
}

// cause is why a node is scraped. It is the cause label of plimsoll_extra_scrapes_total.
type cause string

const (
	causeScheduled    cause = ""
	causeInitial      cause = "first_visit"
	causeRetry        cause = "retry"
	causeAutoscaler   cause = "autoscaler"
	causeMidpoint     cause = "midpoint"
	causeNewContainer cause = "new_container"
	causeSecondSample cause = "second_reading"
)

// isForAutoscaler reports whether the scrape only makes usage more recent.
func (c cause) isForAutoscaler() bool { return c == causeAutoscaler || c == causeMidpoint }

// scrapeRequest is a request for a scrape at a given time. The zero value means no request.
type scrapeRequest struct {
	at    time.Time
	cause cause
}

func (request scrapeRequest) pickEarlier(other scrapeRequest) scrapeRequest {
	if request.at.IsZero() || !other.at.IsZero() && other.at.Before(request.at) {
		return other
	}
	return request
}

// target is one node's scheduling state. Scraper.mu guards it, except for kubelet and the fields after it, which only
// the in-flight scrape uses.
type target struct {
	node                  *inventory.Node
	scheduleOffset        time.Duration
	nextScheduledAt       time.Time
	extraRequest          scrapeRequest
	midpointUntil         time.Time
	frequentUntil         time.Time
	lastStartedAt         time.Time
	limiter               *rate.Limiter
	requestStats          requestStats
	failureCount          int
	isInFlight, isDeleted bool

	kubelet      Target
	loggedErrors []reason.Code // the errors logged since the last success
	// isMissingStatistics is the last logged result of Store.IsMissingContainerStatistics.
	isMissingStatistics bool
}

// Scraper populates a store from the kubelets of an inventory's nodes.
type Scraper struct {
	config    Config
	store     *store.Store
	newTarget func() Target
	metrics   metrics
	wakeCh    chan struct{}

	mu                  sync.Mutex
	targets             map[string]*target
	clusterLimiter      *rate.Limiter
	midpointLimiter     *rate.Limiter
	wakeAt              time.Time // when Run next calls planBatch
	lastInitialScrapeAt time.Time // of the most recently added node
}

// New returns a scraper. Call it before inv has any node.
func New(config Config, inv *inventory.Inventory, st *store.Store, newTarget func() Target, registry prometheus.Registerer) *Scraper {
	s := &Scraper{
		config: config, store: st, newTarget: newTarget, metrics: newMetrics(registry),
		wakeCh: make(chan struct{}, 1), targets: map[string]*target{}, wakeAt: time.Now(),
		clusterLimiter: rate.NewLimiter(minClusterRate, minClusterRate), midpointLimiter: rate.NewLimiter(midpointRate, 2*midpointRate),
	}
	registry.MustRegister(newNodeCollector(s))
	inv.AddNodeHandler(s.handleNodeChange)
	inv.AddPodHandler(s.handlePodChange)
	return s
}

// RequestMidpointScrapes adds a scrape of node halfway between its scheduled ones, for the next 20 seconds.
func (s *Scraper) RequestMidpointScrapes(node string) {
	s.updateTarget(node, func(t *target) { t.midpointUntil = time.Now().Add(autoscalerDemandTTL) })
}

// RequestFrequentScrapes scrapes node as often as the rate limits allow, for the next 20 seconds.
func (s *Scraper) RequestFrequentScrapes(node string) {
	s.updateTarget(node, func(t *target) { t.frequentUntil = time.Now().Add(autoscalerDemandTTL) })
}

// CheckLiveness returns an error if the schedule has stalled. No kubelet can cause that.
func (s *Scraper) CheckLiveness() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delay := time.Since(s.wakeAt); delay > max(30*time.Second, s.config.Resolution*3/2) {
		return fmt.Errorf("scraping is %s behind its schedule", delay.Round(time.Second))
	}
	return nil
}

// Run scrapes until ctx is canceled, and returns once all in-flight scrapes have finished.
func (s *Scraper) Run(ctx context.Context) {
	var goroutines sync.WaitGroup
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.wakeCh:
		case <-timer.C:
			s.startBatch(ctx, &goroutines, s.planBatch(time.Now()))
		}
		s.mu.Lock()
		timer.Reset(time.Until(s.wakeAt))
		s.mu.Unlock()
	}
	goroutines.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.targets {
		t.kubelet.Close()
	}
}

func (s *Scraper) handleNodeChange(before, after *inventory.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before != nil && after != nil && before.UID == after.UID {
		s.targets[after.Name].node = after
		return
	}
	if before != nil {
		t := s.targets[before.Name]
		delete(s.targets, before.Name)
		if t.isDeleted = true; !t.isInFlight {
			t.kubelet.Close()
		}
	}
	if after != nil {
		s.lastInitialScrapeAt = s.lastInitialScrapeAt.Add(initialScrapeSpacing)
		if now := time.Now(); s.lastInitialScrapeAt.Before(now) {
			s.lastInitialScrapeAt = now
		}
		t := &target{node: after, scheduleOffset: computeScheduleOffset(after.Name, s.config.Resolution), limiter: newNodeLimiter(s.config), kubelet: s.newTarget()}
		t.nextScheduledAt = alignTime(s.lastInitialScrapeAt, initialBatchInterval, 0)
		s.targets[after.Name] = t
		s.scheduleWake(t.nextScheduledAt)
	}
}

func (s *Scraper) handlePodChange(_, pod *inventory.Pod) {
	if pod == nil {
		return
	}
	if rescrape := planRescrape(s.store.ListPendingRates(pod)); !rescrape.at.IsZero() {
		s.updateTarget(pod.NodeName(), func(t *target) {
			// A failing node follows its retry backoff, regardless of pending pods.
			if t.failureCount == 0 {
				t.extraRequest = t.extraRequest.pickEarlier(rescrape)
			}
		})
	}
}

func (s *Scraper) updateTarget(node string, change func(*target)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.targets[node]; t != nil {
		change(t)
		s.scheduleWakeForTarget(t)
	}
}

func (s *Scraper) startBatch(ctx context.Context, goroutines *sync.WaitGroup, jobs []scrapeJob) {
	startTime := time.Now()
	var remainingCount atomic.Int64
	remainingCount.Store(int64(len(jobs)))
	for _, j := range jobs {
		goroutines.Go(func() {
			s.runJob(ctx, j)
			if remainingCount.Add(-1) == 0 {
				s.metrics.batchDuration.Observe(time.Since(startTime).Seconds())
			}
		})
	}
}

func (s *Scraper) runJob(ctx context.Context, j scrapeJob) {
	t, startTime := j.target, time.Now()
	var rescrape scrapeRequest
	result, err := t.kubelet.Scrape(ctx, j.node, s.store.ContainsBoundPod)
	if err == nil {
		rescrape = planRescrape(s.store.Ingest(j.node, result.ScrapeResult))
		result.Release()
	}
	if ctx.Err() != nil {
		return
	}
	s.recordResult(klog.FromContext(ctx), j, err)

	s.mu.Lock()
	defer s.mu.Unlock()
	if t.isInFlight = false; t.isDeleted {
		t.kubelet.Close()
		return
	}
	now := time.Now()
	t.requestStats.recordScrape(startTime, now)
	if j.cause == causeScheduled || j.cause == causeInitial {
		t.nextScheduledAt = alignTime(now.Add(batchInterval/2), s.config.Resolution, t.scheduleOffset)
	}
	if err == nil {
		t.failureCount, t.extraRequest = 0, t.extraRequest.pickEarlier(rescrape)
	} else {
		t.failureCount, t.extraRequest = t.failureCount+1, scrapeRequest{}
		if delay, shouldRetry := computeRetryDelay(t.failureCount); shouldRetry {
			t.extraRequest = scrapeRequest{now.Add(delay), causeRetry}
		}
	}
	s.scheduleWakeForTarget(t)
}

// recordResult records the outcome of a scrape in the store, the metrics and the log.
func (s *Scraper) recordResult(log klog.Logger, j scrapeJob, err *kubelet.Error) {
	if j.cause != causeScheduled {
		s.metrics.extraScrapes.WithLabelValues(string(j.cause)).Inc()
	}
	t := j.target
	if err == nil {
		s.metrics.succeeded.Inc()
		if t.loggedErrors != nil {
			log.Info("Scraping the node has recovered", "node", j.node.Name)
		}
		t.loggedErrors = nil
		s.logStatisticsChange(log, j)
		return
	}
	s.store.RecordScrapeFailure(j.node, err.Code)
	s.metrics.failed.Inc()
	s.metrics.failures.WithLabelValues(string(err.Code)).Inc()
	if !slices.Contains(t.loggedErrors, err.Code) {
		t.loggedErrors = append(t.loggedErrors, err.Code)
		log.Error(err, "Cannot scrape the node", "node", j.node.Name, "remedy", err.Code.Remedy())
	}
}

// logStatisticsChange logs when a node stops reporting container statistics, and when it resumes.
func (s *Scraper) logStatisticsChange(log klog.Logger, j scrapeJob) {
	isMissing := s.store.IsMissingContainerStatistics(j.node)
	switch wasMissing := j.target.isMissingStatistics; {
	case isMissing && !wasMissing:
		log.Error(nil, "The node reports no container statistics, so its pods have no usage",
			"node", j.node.Name, "remedy", reason.NoNodeContainerStatistics.Remedy())
	case wasMissing && !isMissing:
		log.Info("The node's container statistics are no longer missing", "node", j.node.Name)
	}
	j.target.isMissingStatistics = isMissing
}
