// Package hpa is the horizontal reconciler: it builds the input for package decision, and applies the
// result to the target's /scale and the autoscaler's status.
//
// Invariants:
//   - an autoscaler is reconciled shortly after its pods' usage changes, and at least once per sync period;
//   - no reconcile blocks on another autoscaler's adapter request or status write, and no namespace occupies all workers;
//   - spec.replicas is written only if it still has the value that the decision was computed from;
//   - a target or status that another controller manages is never written.
//
// Only one process per cluster may call Run at a time.
package hpa

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// workerCount is sized for blocking /scale requests; a decision takes only microseconds.
	workerCount = 24
	// debounceDelay lets all scrapes of one batch complete before a reconcile.
	debounceDelay = 100 * time.Millisecond
	// minReconcileInterval prevents a target with many pods from being rescaled on every pod's sample.
	minReconcileInterval = time.Second
	// requestTimeout bounds the API requests of one reconcile, and each status write.
	requestTimeout = 10 * time.Second
	// maxBackoff caps the retry delay of an autoscaler whose reconcile keeps panicking.
	maxBackoff = 5 * time.Minute
)

// UsageStore is the subset of store.Store that the controller reads.
type UsageStore interface {
	Pod(*inventory.Pod) *store.Usage
	Subscribe(func([]store.Change)) (stop func())
}

// ExtraScrapeRequester requests scrapes of node in addition to the scheduled ones. They may be rate limited.
type ExtraScrapeRequester interface {
	RequestMidpointScrapes(node string)
	RequestFrequentScrapes(node string)
}

// StatusPatcher replaces an autoscaler's status, provided that its metadata.uid equals uid.
type StatusPatcher interface {
	PatchStatus(ctx context.Context, key hpacache.Key, uid types.UID, status *v1alpha1.HorizontalAutoscalerStatus) error
}

// AdapterClient fetches custom and external metrics. Fetch returns one result per element of metrics.
type AdapterClient interface {
	Fetch(ctx context.Context, metrics []autoscalingv2.MetricSpec, target *workload.Workload) []decision.AdapterResult
}

// ResizePlanner returns the fields of the decision.ResizePlan for the pods of one target.
type ResizePlanner interface {
	PlanResize(pods []*inventory.Pod) (requests map[string]resources.Amounts, needsSpareReplica bool)
}

// Config holds the dependencies of Run, all of which outlive one leadership.
type Config struct {
	Options     Options
	Autoscalers *hpacache.Cache
	Statuses    StatusPatcher
	Checkpoints CheckpointClient
	Workloads   *workload.Resolver
	Inventory   *inventory.Inventory
	Usage       UsageStore
	Scraper     ExtraScrapeRequester
	Adapters    AdapterClient
	// Collector, PastDemand and Resizes may be nil.
	PastDemand PastDemandSource
	Collector  MetricCollector
	Resizes    ResizePlanner
	Events     EventRecorders
	Recoverer  *controller.Recoverer
	Metrics    *Metrics
}

// leaderController reconciles autoscalers during one leadership. Its states are then discarded, because
// another replica may scale before the next leadership.
type leaderController struct {
	options     Options
	autoscalers *hpacache.Cache
	workloads   *workload.Resolver
	inventory   *inventory.Inventory
	usage       UsageStore
	scraper     ExtraScrapeRequester
	adapters    AdapterClient
	collector   MetricCollector
	resizes     ResizePlanner
	events      EventRecorders
	recoverer   *controller.Recoverer
	metrics     *Metrics

	startTime time.Time
	statuses  *statusWriter
	forecasts *forecastStore
	pods      podIndex
	queue     *controller.Queue[hpacache.Key]

	mu     sync.Mutex
	states map[hpacache.Key]*autoscalerState
}

// Run reconciles autoscalers until ctx is canceled, and returns after its last write of a scale or a status.
// config.Inventory must have synced.
func Run(ctx context.Context, config Config) {
	if !config.Autoscalers.WaitForSync(ctx) {
		return
	}
	klog.FromContext(ctx).Info("Horizontal autoscaling started", "mode", config.Options.Mode)
	config.Recoverer.RunWithRestart(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		newLeaderController(ctx, config).run(ctx)
	})
	klog.FromContext(ctx).Info("Horizontal autoscaling stopped")
}

func newLeaderController(ctx context.Context, config Config) *leaderController {
	c := &leaderController{
		options: config.Options, autoscalers: config.Autoscalers, workloads: config.Workloads, inventory: config.Inventory,
		usage: config.Usage, scraper: config.Scraper, adapters: config.Adapters, collector: config.Collector, resizes: config.Resizes,
		events: config.Events, recoverer: config.Recoverer, metrics: config.Metrics,
		startTime: time.Now(),
		statuses:  newStatusWriter(ctx, config),
		queue:     controller.NewQueue[hpacache.Key](ctx, "horizontal", maxBackoff, config.Recoverer),
		states:    map[hpacache.Key]*autoscalerState{},
	}
	c.forecasts = newForecastStore(ctx, config, c.enqueueKeyDebounced)
	return c
}

func (c *leaderController) run(ctx context.Context) {
	defer c.metrics.setController(c)()
	defer c.autoscalers.AddHandler(controller.WrapChangeHandler(c.recoverer, c.handleAutoscalerChange))()
	defer c.workloads.AddHandler(controller.WrapHandler(c.recoverer, c.enqueueForTarget))()
	defer c.inventory.AddPodHandler(controller.WrapChangeHandler(c.recoverer, c.handlePodChange))()
	defer c.usage.Subscribe(controller.WrapHandler(c.recoverer, c.handleUsageChanges))()
	if c.collector != nil {
		defer c.collector.AddHandler(controller.WrapHandler(c.recoverer, c.enqueueKeyDebounced))()
	}
	for _, a := range c.autoscalers.List() {
		c.enqueue(a.Key)
	}

	saveCtx, cancelSave := controller.WithCancelDelay(ctx, finalSaveTimeout)
	defer cancelSave()
	var tasks sync.WaitGroup
	tasks.Go(func() { c.forecasts.run(ctx) })
	tasks.Go(func() { c.statuses.run(ctx) })
	tasks.Go(func() { c.recoverer.RunPeriodically(ctx, extraScrapeRequestPeriod, c.requestMidpointScrapes) })
	c.queue.Run(ctx, workerCount, func(key hpacache.Key) string { return key.Namespace }, func(ctx context.Context, key hpacache.Key) error {
		c.reconcile(ctx, key) // It reports failures in the status, and schedules its own retry.
		return nil
	})
	tasks.Wait()
	c.forecasts.saveAll(saveCtx, c.listForecastStates())
}

func (c *leaderController) listForecastStates() (states []*forecastState) {
	for _, s := range c.listStates() {
		if f := s.forecast.Load(); f != nil {
			states = append(states, f)
		}
	}
	return states
}

func (c *leaderController) enqueue(key hpacache.Key) {
	if !key.IsHPA || c.options.Mode == ModeAll {
		c.queue.Add(key)
	}
}

// enqueueDebounced enqueues s after a delay, coalescing frequent events into one reconcile.
func (c *leaderController) enqueueDebounced(s *autoscalerState) {
	if s.isEnqueued.CompareAndSwap(false, true) {
		c.queue.AddAfter(s.key, max(debounceDelay, minReconcileInterval-time.Since(s.lastReconcileTime())))
	}
}

func (c *leaderController) enqueueForTarget(target workload.Ref) {
	for _, a := range c.autoscalers.ListByTarget(target) {
		c.enqueueKeyDebounced(a.Key)
	}
}

func (c *leaderController) handleAutoscalerChange(before, after *hpacache.Autoscaler) {
	if before != nil && after != nil && before.HasSameConfiguration(after) {
		return
	}
	for _, a := range []*hpacache.Autoscaler{before, after} {
		if a != nil {
			c.enqueue(a.Key)
			c.enqueueForTarget(a.Target) // A conflict on the target may have been created or resolved.
		}
	}
}

func (c *leaderController) handlePodChange(before, after *inventory.Pod) {
	if before != nil && (after == nil || before.Ready() != after.Ready() || before.Phase() != after.Phase()) {
		c.pods.forEachUsageSubscriber(before.Key, c.enqueueDebounced)
	}
}

func (c *leaderController) handleUsageChanges(changes []store.Change) {
	for _, change := range changes {
		c.pods.forEachUsageSubscriber(change.Object().Key, c.enqueueDebounced)
	}
}

// getOrCreateState returns the state of the autoscaler with key, or nil if the autoscaler was deleted.
func (c *leaderController) getOrCreateState(key hpacache.Key) *autoscalerState {
	object, s := c.autoscalers.Get(key), c.findState(key)
	// The history is valid for one UID and one target, so a change of either discards the state.
	if s != nil && object != nil && s.object.UID == object.UID && s.object.Target == object.Target {
		s.setObject(object, c.options.Settings)
		return s
	}
	if s != nil {
		s.isDeleted.Store(true)
		s.stopForecast()
		c.clearTransientState(s)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.states, key) // Before newAutoscalerState, so that a panic in it cannot leave the deleted state in use.
	if object == nil {
		return nil
	}
	c.states[key] = newAutoscalerState(object, c.options.Settings)
	return c.states[key]
}

// findState returns nil until the first reconcile of key.
func (c *leaderController) findState(key hpacache.Key) *autoscalerState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[key]
}

func (c *leaderController) listStates() []*autoscalerState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.AppendSeq(make([]*autoscalerState, 0, len(c.states)), maps.Values(c.states))
}
