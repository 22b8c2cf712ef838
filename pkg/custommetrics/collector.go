// Package custommetrics collects the application metrics that horizontal autoscalers name: Pods and Object metrics
// from the pods' own endpoints, and External metrics from Prometheus.
//
// Invariants:
//   - only the pods and series that an autoscaler names are collected, once however many name them;
//   - an endpoint is scraped at most once in minScrapeGap;
//   - a failed, empty or stale sample is an error, never zero;
//   - readers are served from memory, and never wait for a scrape or a query.
//
// A Collector is safe for concurrent use.
package custommetrics

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	workerCount = 2
	// resyncPeriod is how often selectors, routing and the scrape budget are recomputed.
	resyncPeriod   = 15 * time.Second
	requestTimeout = 10 * time.Second
)

// Endpoint is one pod's metrics endpoint. *podscraper.Target implements it.
type Endpoint interface {
	Scrape(context.Context, []podscraper.Query) (podscraper.Response, error)
	DescribeMissing(podscraper.Query) string
	Close()
}

// Prometheus evaluates queries. *promquery.Client implements it.
type Prometheus interface {
	Query(ctx context.Context, namespace, query string, selector labels.Selector) ([]promquery.Sample, error)
}

// APIServices reports which groups another server provides. *APIServiceWatcher implements it.
type APIServices interface {
	DetectForeignAPIs(context.Context) ForeignAPIs
	AddHandler(func()) (remove func())
}

// Config holds the dependencies of a Collector.
type Config struct {
	Autoscalers *hpacache.Cache
	// IncludesHPAs and IncludesHorizontalAutoscalers select the kinds whose metrics are collected.
	IncludesHPAs, IncludesHorizontalAutoscalers bool

	Workloads *workload.Resolver
	Services  corev1client.ServicesGetter
	// Inventory must have pod endpoints.
	Inventory   *inventory.Inventory
	APIServices APIServices
	NewEndpoint func(namespace, url string) Endpoint
	// Prometheus is nil if the administrator has configured none.
	Prometheus Prometheus
	Recoverer  *controller.Recoverer
	Metrics    *Metrics
}

// Collector holds a subscription for each metric definition that an autoscaler has.
type Collector struct {
	config   Config
	targets  *targetRegistry
	groups   *groupIndex
	handlers listeners.List[func(hpacache.Key)]

	mu            sync.RWMutex
	autoscalers   map[hpacache.Key]*autoscalerMetrics
	subscriptions map[metricKey]map[definition]*subscription
}

// autoscalerMetrics holds the subscriptions of one version of an autoscaler. It is immutable.
type autoscalerMetrics struct {
	object *hpacache.Autoscaler
	// metrics and subscriptions have one element per entry of spec.metrics, which may be nil.
	metrics       []*resolvedMetric
	subscriptions []*subscription
}

// New returns a Collector that is idle until Run is called.
func New(config Config) *Collector {
	return &Collector{
		config: config, targets: newTargetRegistry(config.NewEndpoint, config.Recoverer, config.Metrics), groups: newGroupIndex(),
		autoscalers: map[hpacache.Key]*autoscalerMetrics{}, subscriptions: map[metricKey]map[definition]*subscription{},
	}
}

// AddHandler calls handler with an autoscaler whose metrics have changed. handler must not block.
func (c *Collector) AddHandler(handler func(hpacache.Key)) (remove func()) {
	return c.handlers.Add(handler)
}

// Run collects until ctx is canceled, and then discards all values. It may be called again after it has returned.
func (c *Collector) Run(ctx context.Context) {
	if !c.config.Autoscalers.WaitForSync(ctx) {
		return
	}
	recoverer := c.config.Recoverer
	queue := controller.NewQueue[hpacache.Key](ctx, "custom_metrics", resyncPeriod, recoverer)
	enqueueAll := func() {
		for _, a := range c.config.Autoscalers.List() {
			if c.isCollected(a) {
				queue.Add(a.Key)
			}
		}
	}
	defer c.config.Autoscalers.AddHandler(func(before, after *hpacache.Autoscaler) {
		if c.isCollected(before) && (after == nil || !before.HasSameConfiguration(after)) {
			queue.Add(before.Key)
		} else if c.isCollected(after) && !c.isCollected(before) {
			queue.Add(after.Key)
		}
	})()
	defer c.config.APIServices.AddHandler(enqueueAll)()
	defer c.config.Inventory.AddPodHandler(controller.WrapChangeHandler(recoverer, c.handlePodChange))()
	enqueueAll()

	var tasks sync.WaitGroup
	tasks.Go(func() { recoverer.RunPeriodically(ctx, resyncPeriod, c.distributeScrapeBudget) })
	queue.Run(ctx, workerCount, func(key hpacache.Key) string { return key.Namespace }, func(ctx context.Context, key hpacache.Key) error {
		if c.syncAutoscaler(ctx, key) {
			queue.AddAfter(key, 4*resyncPeriod) // An APIService that could not be read may be readable then.
		}
		return nil
	})
	tasks.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.autoscalers)
	clear(c.subscriptions)
}

func (c *Collector) isCollected(a *hpacache.Autoscaler) bool {
	return a != nil && (a.IsHPA && c.config.IncludesHPAs || !a.IsHPA && c.config.IncludesHorizontalAutoscalers) && hasApplicationMetric(a)
}

// syncAutoscaler replaces the subscriptions of the autoscaler with key, and reports whether it is still collected.
func (c *Collector) syncAutoscaler(ctx context.Context, key hpacache.Key) bool {
	var desired *autoscalerMetrics
	if a := c.config.Autoscalers.Get(key); c.isCollected(a) {
		detectCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		desired = &autoscalerMetrics{object: a, metrics: resolveMetrics(a, c.config.APIServices.DetectForeignAPIs(detectCtx))}
	}
	c.replaceSubscriptions(ctx, key, desired)
	c.notifyHandlers(key)
	return desired != nil
}

// replaceSubscriptions subscribes before it unsubscribes, so that an unchanged metric keeps its history.
func (c *Collector) replaceSubscriptions(ctx context.Context, key hpacache.Key, desired *autoscalerMetrics) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.autoscalers[key]
	delete(c.autoscalers, key)
	var retained []*subscription
	if desired != nil {
		retained = make([]*subscription, len(desired.metrics))
		for i, m := range desired.metrics {
			if m != nil && m.err == nil {
				retained[i] = c.getOrStartSubscription(ctx, m)
				retained[i].autoscalers.Insert(key)
			}
		}
		desired.subscriptions, c.autoscalers[key] = retained, desired
	}
	if previous == nil {
		return
	}
	for _, s := range previous.subscriptions {
		if s != nil && !slices.Contains(retained, s) && s.autoscalers.Delete(key).Len() == 0 {
			s.cancel()
			if delete(c.subscriptions[s.metricKey], s.definition); len(c.subscriptions[s.metricKey]) == 0 {
				delete(c.subscriptions, s.metricKey)
			}
		}
	}
}

func (c *Collector) getOrStartSubscription(ctx context.Context, m *resolvedMetric) *subscription {
	if s := c.subscriptions[m.metricKey][m.definition]; s != nil {
		return s
	}
	if c.subscriptions[m.metricKey] == nil {
		c.subscriptions[m.metricKey] = map[definition]*subscription{}
	}
	ctx, cancel := context.WithCancel(ctx)
	s := newSubscription(m, cancel, c.notifySubscribers)
	c.subscriptions[m.metricKey][m.definition] = s
	collect := func(ctx context.Context) { runQuery(ctx, c.config.Prometheus, s, c.config.Metrics) }
	if m.query == "" {
		s.pods = newPodGroup(s, &c.config, c.targets, c.groups)
		collect = s.pods.run
	}
	go c.config.Recoverer.RunWithRestart(ctx, collect)
	return s
}

func (c *Collector) notifySubscribers(s *subscription) {
	c.mu.RLock()
	keys := s.autoscalers.UnsortedList()
	c.mu.RUnlock()
	for _, key := range keys {
		c.notifyHandlers(key)
	}
}

func (c *Collector) notifyHandlers(key hpacache.Key) {
	for handler := range c.handlers.All() {
		handler(key)
	}
}

// handlePodChange runs under the inventory's lock, so it only wakes the groups that select the pod.
func (c *Collector) handlePodChange(before, after *inventory.Pod) {
	for _, pod := range [...]*inventory.Pod{before, after} {
		if pod == nil || !isScrapable(pod) {
			continue
		}
		for _, g := range c.groups.findGroups(pod) {
			g.hasPodChange.Store(true)
			g.wake()
		}
	}
}
