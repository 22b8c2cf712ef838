package server

import (
	"context"
	"errors"
	"time"

	cliflag "k8s.io/component-base/cli/flag"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/source"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
)

// horizontalFeature runs horizontal autoscalers.
type horizontalFeature struct {
	options    hpa.Options
	prometheus *prometheusProvider
	// series is bound to flags, and validated, by the vertical feature.
	series      *podseries.Options
	metricsFlag autoscalerMetricsFlag
}

func (h *horizontalFeature) addFlags(sections *cliflag.NamedFlagSets) {
	h.options.AddFlags(sections.FlagSet("horizontal autoscaling"))
	h.metricsFlag.addTo(sections)
}

func (h *horizontalFeature) validate() []error { return h.options.Validate() }

func (h *horizontalFeature) getEnablingFlag() string {
	if h.options.Mode == hpa.ModeOff {
		return ""
	}
	return "--horizontal-autoscaling=" + string(h.options.Mode)
}

func (*horizontalFeature) configureInventory(*inventory.Options) {}

func (h *horizontalFeature) reconcilePeriod() time.Duration { return h.options.SyncPeriod }

func (h *horizontalFeature) register(ctx context.Context, c *components) error {
	shared := c.autoscaling
	recoverer := controller.NewRecoverer("horizontal", shared.panicCounter)
	adapters, err := source.NewForConfig(c.restConfig, source.Discovery{
		Client: shared.client.Discovery(), Mapper: shared.mapper, ResetMapper: shared.workloads.ResetMapper, MinResetInterval: h.options.SyncPeriod,
	}, recoverer)
	if err != nil {
		return err
	}
	config := hpa.Config{
		Options:     h.options,
		Autoscalers: shared.hpas,
		Statuses:    shared.hpaClient,
		Checkpoints: shared.hpaClient,
		Workloads:   shared.workloads,
		Inventory:   c.inventory,
		Usage:       c.store,
		Scraper:     c.scraper,
		Adapters:    adapters,
		Collector:   c.metricCollector,
		Events: hpa.EventRecorders{
			HPAs:                  controller.NewEventRecorder(ctx, shared.client.CoreV1(), "horizontal-pod-autoscaler"),
			HorizontalAutoscalers: controller.NewEventRecorder(ctx, shared.client.CoreV1(), "plimsoll-horizontal-autoscaler"),
		},
		Recoverer: recoverer,
		Metrics:   hpa.NewMetrics(),
	}
	if config.PastDemand, err = h.prometheus.newPastDemandSource(*h.series, c); err != nil {
		return err
	}
	c.leaderTasks = append(c.leaderTasks, func(ctx context.Context) {
		config.Resizes = shared.resizePlanner // The vertical feature is registered later.
		hpa.Run(ctx, config)
	})
	return errors.Join(c.registry.Register(config.Metrics), h.metricsFlag.registerIfEnabled(c.registry, config.Metrics.NewAutoscalerCollector()))
}
