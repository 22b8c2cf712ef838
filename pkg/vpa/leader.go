package vpa

import (
	"context"
	"hash/fnv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/constraints"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

const (
	workerCount    = 8
	requestTimeout = 30 * time.Second
	// statusPropagationDelay lets the other replicas' watches receive a new recommendation before pods are updated.
	statusPropagationDelay = time.Second
)

// leaderController reconciles autoscalers during one leadership. It saves their checkpoints when that ends.
type leaderController struct {
	config      *Config
	vpas        *vpacache.Cache
	constraints *constraints.Provider
	upstream    *upstreamDetector
	metrics     *selfMetrics

	queue       *controller.Queue[types.NamespacedName]
	states      *stateStore
	checkpoints *checkpointer
	// imports is nil without Config.History.
	imports *historyImporter
}

// RunAsLeader reconciles autoscalers until ctx is canceled. Run must be running.
func (c *Controller) RunAsLeader(ctx context.Context) {
	if !cache.WaitForCacheSync(ctx.Done(), c.hasSynced.Load) {
		return
	}
	c.config.Recoverer.RunWithRestart(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		c.newLeaderController(ctx).run(ctx)
	})
}

func (c *Controller) newLeaderController(ctx context.Context) *leaderController {
	states := &stateStore{byKey: map[types.NamespacedName]*autoscalerState{}}
	leader := &leaderController{
		config: &c.config, vpas: c.vpas, constraints: c.constraints, upstream: c.upstream, metrics: c.metrics, states: states,
		queue: controller.NewQueue[types.NamespacedName](ctx, "vertical", c.config.Options.Interval, c.config.Recoverer),
		checkpoints: &checkpointer{
			client: checkpoint.New(c.config.DynamicClient), states: states, metrics: c.metrics,
			queue: controller.NewQueue[checkpoint.Key](ctx, "vertical_checkpoints", checkpointPeriod, c.config.Recoverer),
		},
	}
	if c.config.History != nil {
		leader.imports = newHistoryImporter(ctx, c.config.History, leader)
	}
	return leader
}

func (c *leaderController) run(ctx context.Context) {
	recoverer := c.config.Recoverer
	defer c.metrics.markRunning()()
	defer c.vpas.AddHandler(controller.WrapChangeHandler(recoverer, c.handleAutoscalerChange))()
	defer c.config.HPAs.AddHandler(controller.WrapChangeHandler(recoverer, c.handleHorizontalChange))()
	c.upstream.verifyCandidates(ctx, time.Now())
	recommended := c.enqueueAll()
	collector := &collector{
		usage: c.config.Usage, inventory: c.config.Inventory, vpas: c.vpas, upstream: c.upstream,
		states: c.states, enqueue: c.queue.Add, recoverer: recoverer,
	}

	// Canceling a write in progress would leave its outcome unknown, so writes outlive ctx.
	writeCtx, cancelWrites := controller.WithCancelDelay(ctx, finalSaveTimeout)
	defer cancelWrites()
	var tasks sync.WaitGroup
	tasks.Go(func() { recoverer.RunWithRestart(ctx, collector.run) })
	if c.config.Options.Mode == ModeApply {
		tasks.Go(func() { recoverer.RunWithRestart(ctx, c.runUnbooster) })
	}
	// After a panic, as after an error, each reconcile loads its own checkpoints.
	_ = recoverer.Call(func() { c.checkpoints.restoreAll(ctx, recommended) })
	tasks.Go(func() { c.queue.Run(ctx, workerCount, getNamespace, c.reconcile) })
	tasks.Go(func() { c.checkpoints.runWriter(ctx, writeCtx) })
	if c.imports != nil {
		tasks.Go(func() { c.imports.run(ctx) })
	}
	tasks.Go(func() {
		recoverer.RunWithRestart(ctx, func(ctx context.Context) {
			c.checkpoints.runGarbageCollector(ctx, func(key types.NamespacedName) bool {
				// The checkpoints of other namespaces may belong to another recommender.
				return c.vpas.Get(key) != nil || !c.config.Options.Namespaces.Includes(key.Namespace)
			})
		})
	})
	recoverer.RunPeriodically(ctx, time.Second, func(context.Context) {
		c.metrics.oldestReconcileAge.Set(c.states.computeOldestReconcileAge().Seconds())
	})
	c.metrics.oldestReconcileAge.Set(0)
	tasks.Wait()
	c.checkpoints.saveAll(writeCtx, recoverer)
}

func getNamespace(key types.NamespacedName) string { return key.Namespace }

// enqueueAll enqueues every autoscaler, and returns those for which this server is the recommender.
func (c *leaderController) enqueueAll() (recommended []*vpacache.Autoscaler) {
	for _, a := range c.vpas.List() {
		c.queue.Add(a.NamespacedName)
		if isRecommenderFor(a, c.upstream.detectComponents(time.Now(), a.Namespace)) {
			recommended = append(recommended, a)
		}
	}
	return recommended
}

func (c *leaderController) handleAutoscalerChange(before, after *vpacache.Autoscaler) {
	switch {
	case after == nil:
		c.queue.Add(before.NamespacedName)
	case before == nil || before.UID != after.UID || before.Generation != after.Generation || !before.PausedUntil.Equal(after.PausedUntil):
		c.queue.Add(after.NamespacedName)
	case c.config.Options.Mode == ModeApply && !before.Status.Recommendation.HasSameTargets(after.Status.Recommendation):
		c.queue.AddAfter(after.NamespacedName, statusPropagationDelay)
	}
}

// handleHorizontalChange reports a pause without waiting for the next interval.
func (c *leaderController) handleHorizontalChange(before, after *hpacache.Autoscaler) {
	if before == nil || after == nil || before.Annotations[v1alpha1.PauseAnnotation] == after.Annotations[v1alpha1.PauseAnnotation] {
		return
	}
	for _, a := range c.vpas.ListByTarget(after.Target) {
		c.queue.Add(a.NamespacedName)
	}
}

// computeRequeueDelay spreads the autoscalers over interval by a hash of key. Bursts of reconciles would delay admission.
func computeRequeueDelay(key types.NamespacedName, interval time.Duration, now time.Time) time.Duration {
	hash := fnv.New64a()
	hash.Write([]byte(key.String()))
	offset := time.Duration(hash.Sum64() % uint64(interval))
	return interval - time.Duration(now.Add(-offset).UnixNano())%interval
}

// isRecommenderFor reports whether this server computes the recommendation of a.
func isRecommenderFor(a *vpacache.Autoscaler, upstream upstreamComponents) bool {
	return a.Policy.Recommender == policy.OwnRecommender || a.Policy.Recommender == policy.DefaultRecommender && upstream.recommender == ""
}
