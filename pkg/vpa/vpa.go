// Package vpa reconciles VerticalPodAutoscaler objects, using the usage samples in the store.
//
// Every replica calls Run, which maintains the caches that the webhook needs. The leader also calls RunAsLeader, which
// collects history, writes recommendations and checkpoints, and updates pods. The subpackages make the decisions; this
// package builds their inputs and applies their results.
package vpa

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/constraints"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// refreshInterval is the maximum delay before a new node, or a custom target's selector, takes effect.
	refreshInterval = 15 * time.Second
	// readinessTimeout is how long after the inventory has synced CheckReadiness waits for the other caches.
	readinessTimeout = 30 * time.Second
)

// UsageStore is the part of the store that the controller reads.
type UsageStore interface {
	Pod(*inventory.Pod) *store.Usage
	Subscribe(func([]store.Change)) (stop func())
}

// Config holds the dependencies of a Controller.
type Config struct {
	Options Options
	// Client watches LimitRanges and ResourceQuotas.
	Client kubernetes.Interface
	// DynamicClient reads and writes VerticalPodAutoscalers and their checkpoints.
	DynamicClient dynamic.Interface
	Updater       *updater.Updater
	HPAs          *hpacache.Cache
	Workloads     *workload.Resolver
	// Inventory must cache the fields of package podinfo.
	Inventory  *inventory.Inventory
	Usage      UsageStore
	Events     record.EventRecorder
	Recoverer  *controller.Recoverer
	Registerer prometheus.Registerer
	// History is nil unless histories are imported from Prometheus.
	History *promhistory.Importer
	// PodUID is the UID of this server's own pod, or empty outside a pod.
	PodUID types.UID

	// summaries is set by New. The webhook and the reconciler share it.
	summaries *summaryCache
}

// Controller is the part of vertical autoscaling that runs on every replica.
type Controller struct {
	config      Config
	vpas        *vpacache.Cache
	constraints *constraints.Provider
	upstream    *upstreamDetector
	metrics     *selfMetrics
	hasSynced   atomic.Bool
}

// New returns a Controller. Call it before config.Inventory runs.
func New(config Config) *Controller {
	c := &Controller{
		config: config,
		vpas: vpacache.New(vpacache.Config{
			Client: config.DynamicClient, Inventory: config.Inventory, Resolver: config.Workloads, HPAs: config.HPAs, Recoverer: config.Recoverer,
			Defaults: config.Options.Defaults, Namespaces: config.Options.Namespaces,
		}),
		constraints: constraints.NewProvider(config.Client, config.Inventory, config.Recoverer),
		upstream:    newUpstreamDetector(config.Client),
		metrics:     newSelfMetrics(config.Registerer),
	}
	c.config.summaries = newSummaryCache(c.vpas, config.Workloads, config.Usage)
	config.Inventory.AddPodHandler(controller.WrapChangeHandler(config.Recoverer, c.upstream.handlePodChange))
	c.vpas.AddHandler(controller.WrapChangeHandler(config.Recoverer, c.upstream.handleAutoscalerChange))
	return c
}

// BuildWebhookHandlers returns the handlers by URL path. The caller must authenticate requests to them.
func (c *Controller) BuildWebhookHandlers() map[string]http.Handler {
	return map[string]http.Handler{
		admission.PodsPath:        c.metrics.instrumentHandler(admission.NewPodHandler(c.sizeNewPodOrSkip)),
		admission.AutoscalersPath: admission.NewVPAHandler(),
	}
}

// Run maintains the controller's caches until ctx is canceled.
func (c *Controller) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { c.vpas.Run(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), c.config.Inventory.HasSynced) {
		return
	}
	period := min(c.config.Options.Interval, refreshInterval)
	tasks.Go(func() { c.constraints.Run(ctx, period, c.config.Recoverer) })
	// All workload watches start here, so that no admission request can start one.
	c.config.Workloads.WatchAllKinds(ctx)
	if !c.config.HPAs.WaitForSync(ctx) || !cache.WaitForCacheSync(ctx.Done(), c.vpas.HasSynced, c.constraints.HasSynced) {
		return
	}
	c.hasSynced.Store(true)
	if c.config.Options.Mode == ModeApply {
		tasks.Go(func() { c.trackSummaryChanges(ctx) })
	}
	tasks.Go(func() {
		c.config.Recoverer.RunPeriodically(ctx, period, func(context.Context) { c.refreshSummaries() })
	})
	c.config.Recoverer.RunPeriodically(ctx, period, c.refreshTargets)
}

// CheckReadiness fails until the caches sync, since the webhook would admit pods unchanged. It succeeds after
// readinessTimeout regardless, so that a missing CustomResourceDefinition or RBAC permission does not block the Metrics
// API.
func (c *Controller) CheckReadiness(*http.Request) error {
	if syncedAt := c.config.Inventory.SyncedAt(); !c.hasSynced.Load() && (syncedAt.IsZero() || time.Since(syncedAt) < readinessTimeout) {
		return errors.New("VerticalPodAutoscalers and workloads have not been listed yet")
	}
	return nil
}

// refreshTargets updates the gauges and resolves custom-kind targets, so that non-leaders can match pods to them too.
func (c *Controller) refreshTargets(ctx context.Context) {
	autoscalers := c.vpas.List()
	c.metrics.autoscalers.Set(float64(len(autoscalers)))
	c.metrics.setSuspended(c.upstream.logTransition(ctx, time.Now()))
	for _, a := range autoscalers {
		if a.IsUsable && !c.config.Workloads.IsBuiltIn(a.Target) {
			_ = resolveTarget(ctx, c.vpas, a) // The leader reports target errors.
		}
	}
}

func resolveTarget(ctx context.Context, vpas *vpacache.Cache, a *vpacache.Autoscaler) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return vpas.Resolve(ctx, a)
}
